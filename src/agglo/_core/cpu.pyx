"""Which x86-64 levels this CPU and its operating system can run."""

cdef extern from *:
    """
    #ifdef __x86_64__
    #define cpu_has(feature) __builtin_cpu_supports(feature)
    #else
    #define cpu_has(feature) 0
    #endif
    """
    bint cpu_has(const char* feature)


def supported_levels():
    """List the levels that can run, lowest first."""
    levels = ["baseline"]
    if cpu_has("avx2") and cpu_has("fma") and cpu_has("bmi") and cpu_has("bmi2"):
        levels.append("v3")
        if (
            cpu_has("avx512f") and cpu_has("avx512bw") and cpu_has("avx512cd")
            and cpu_has("avx512dq") and cpu_has("avx512vl")
        ):
            levels.append("v4")
    return levels
