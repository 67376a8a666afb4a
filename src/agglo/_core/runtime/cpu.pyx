"""Which x86-64 levels this CPU and its operating system can run."""

cdef extern from *:
    """
    #ifdef __x86_64__
    #define HAS(feature) __builtin_cpu_supports(#feature)
    #else
    #define HAS(feature) 0
    #endif
    """
    bint HAS_V3 "(HAS(avx2) && HAS(fma) && HAS(bmi) && HAS(bmi2))"
    bint HAS_V4 "(HAS(avx512bw) && HAS(avx512cd) && HAS(avx512dq) && HAS(avx512vl))"


def supported_levels():
    """List the levels that can run, lowest first."""
    if not HAS_V3:
        return ["baseline"]
    return ["baseline", "v3", "v4"] if HAS_V4 else ["baseline", "v3"]
