"""One pass over an array, to find its scale or its first bad value."""

from cython cimport floating
from libc.math cimport fabs, isfinite


def largest_magnitude(const floating[::1] values):
    """Return (largest |value|, -1), or (0, index of the first that is not finite)."""
    cdef Py_ssize_t i, k, n = values.shape[0], whole = n - n % 16
    cdef floating size
    # Independent lanes let the loop vectorise. x - x is NaN unless x is finite.
    cdef floating[16] largest, residue
    with nogil:
        for k in range(16):
            largest[k] = residue[k] = 0
        for i in range(0, whole, 16):
            for k in range(16):
                size = <floating>fabs(values[i + k])
                largest[k] = max(largest[k], size)
                residue[k] += size - size
        for i in range(whole, n):
            largest[0] = max(largest[0], <floating>fabs(values[i]))
            residue[0] += values[i] - values[i]
        for k in range(1, 16):
            largest[0] = max(largest[0], largest[k])
            residue[0] += residue[k]
        i = -1
        if residue[0] != 0:
            largest[0] = i = 0
            while i < n - 1 and isfinite(values[i]):
                i += 1
    return largest[0], i
