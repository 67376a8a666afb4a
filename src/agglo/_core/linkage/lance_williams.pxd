"""The Lance-Williams formulas: the distance from the union of a and b to cluster k.

Rounding decides ties, so each keeps SciPy's order of operations.
"""

from libc.math cimport sqrt

from agglo._core.runtime.simd cimport bits_of

# In the order of METHODS in builders/methods.py.
cdef enum Method:
    SINGLE, COMPLETE, AVERAGE, WEIGHTED, WARD, CENTROID, MEDIAN


cdef struct Union:
    double size_a, size_b, d_ab


cdef inline double over(double value, double size) noexcept nogil:
    """Divide. By a power of two, as sizes often are, multiplying rounds the same."""
    if <unsigned long long>bits_of(size) << 12 == 0:
        return value * (1 / size)
    return value / size


cdef inline double merged(
    Method method, Union u, double d_ak, double d_bk, double size_k
) noexcept nogil:
    """Apply a formula."""
    cdef double share, size = u.size_a + u.size_b
    if method == COMPLETE:
        return max(d_ak, d_bk)
    if method == AVERAGE:
        return over(u.size_a * d_ak + u.size_b * d_bk, size)
    if method == WEIGHTED:
        return 0.5 * (d_ak + d_bk)
    if method == WARD:
        share = 1.0 / (size + size_k)
        return sqrt(
            (size_k + u.size_a) * share * d_ak * d_ak
            + (size_k + u.size_b) * share * d_bk * d_bk
            - size_k * share * u.d_ab * u.d_ab
        )
    if method == CENTROID:
        return sqrt(
            over(
                u.size_a * d_ak * d_ak + u.size_b * d_bk * d_bk
                - u.size_a * u.size_b * u.d_ab * u.d_ab / size,
                size,
            )
        )
    if method == MEDIAN:
        return sqrt(0.5 * (d_ak * d_ak + d_bk * d_bk) - 0.25 * u.d_ab * u.d_ab)
    return min(d_ak, d_bk)


cdef inline void update_by(
    Method method, Union u, const double* a, double* b, const double* size,
    Py_ssize_t count,
) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(count):
        b[c] = merged(method, u, a[c], b[c], size[c])


cdef inline void update_row(
    Method method, Union u, const double* a, double* b, const double* size,
    Py_ssize_t count,
) noexcept nogil:
    """Overwrite row b with the union's."""
    # A constant method gives each formula its own vectorised loop.
    if method == COMPLETE:
        update_by(COMPLETE, u, a, b, size, count)
    elif method == AVERAGE:
        update_by(AVERAGE, u, a, b, size, count)
    elif method == WEIGHTED:
        update_by(WEIGHTED, u, a, b, size, count)
    elif method == WARD:
        update_by(WARD, u, a, b, size, count)
    elif method == CENTROID:
        update_by(CENTROID, u, a, b, size, count)
    else:
        update_by(MEDIAN, u, a, b, size, count)


cdef inline void weigh_row(
    double own, double* row, const double* size, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Turn distances between weighted points into Ward's."""
    cdef Py_ssize_t c
    for c in range(start, stop):
        row[c] *= sqrt(2 * own * size[c] / (own + size[c]))
