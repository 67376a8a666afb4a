"""The Lance-Williams formulas: the distance from the union of a and b to cluster k.

Rounding decides ties, so each keeps SciPy's order of operations.
"""

from libc.math cimport sqrt

# In the order of METHODS in builders/methods.py.
cdef enum Method:
    SINGLE, COMPLETE, AVERAGE, WEIGHTED, WARD, CENTROID, MEDIAN


cdef struct Union:
    double size_a, size_b, d_ab


cdef inline double merged(
    Method method, Union u, double d_ak, double d_bk, double size_k
) noexcept nogil:
    """Apply a formula. Call it with a constant method in a loop that must vectorise."""
    cdef double share, size = u.size_a + u.size_b
    if method == COMPLETE:
        return max(d_ak, d_bk)
    if method == AVERAGE:
        return (u.size_a * d_ak + u.size_b * d_bk) / size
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
            (
                u.size_a * d_ak * d_ak + u.size_b * d_bk * d_bk
                - u.size_a * u.size_b * u.d_ab * u.d_ab / size
            ) / size
        )
    if method == MEDIAN:
        return sqrt(0.5 * (d_ak * d_ak + d_bk * d_bk) - 0.25 * u.d_ab * u.d_ab)
    return min(d_ak, d_bk)


cdef inline double ward_factor(double size_a, double size_b) noexcept nogil:
    """Ward's distance over the distance between the centroids."""
    return sqrt(2 * size_a * size_b / (size_a + size_b))
