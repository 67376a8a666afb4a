"""The Lance-Williams formulas: the distance from the union of a and b to cluster k.

They are from Lance and Williams, Computer Journal 9 (1967). Rounding decides ties,
so each keeps SciPy's order of operations.
"""

from libc.math cimport sqrt

from agglo._core.runtime.simd cimport bits_of


cpdef enum:
    SINGLE, COMPLETE, AVERAGE, WEIGHTED, WARD, CENTROID, MEDIAN, FLEXIBLE

ctypedef int Formula


cdef struct Method:
    # The fields that kernels need from a record in builders/methods.py. That file
    # explains each field.
    Formula formula
    double parameter
    bint reducible, euclidean, uses_sizes, spanning, grows_with_size, takes_maximum


cdef struct Union:
    double size_a, size_b, d_ab
    double parameter  # the method's


cdef inline Method read_method(record) except *:
    return Method(
        record.formula, record.parameter_value, record.reducible, record.euclidean,
        record.uses_sizes, record.spanning, record.grows_with_size,
        record.takes_maximum,
    )


cdef inline double over(double value, double size) noexcept nogil:
    """Return value / size.

    Sizes are often powers of two. Multiplying by the inverse then rounds the same, and
    is faster.
    """
    if <unsigned long long>bits_of(size) << 12 == 0:
        return value * (1 / size)
    return value / size


cdef inline double merged(
    Formula formula, Union u, double d_ak, double d_bk, double size_k
) noexcept nogil:
    """Apply a formula."""
    cdef double share, size = u.size_a + u.size_b
    if formula == COMPLETE:
        return max(d_ak, d_bk)
    if formula == AVERAGE:
        return over(u.size_a * d_ak + u.size_b * d_bk, size)
    if formula == WEIGHTED:
        return 0.5 * (d_ak + d_bk)
    if formula == WARD:
        share = 1.0 / (size + size_k)
        return sqrt(
            (size_k + u.size_a) * share * d_ak * d_ak
            + (size_k + u.size_b) * share * d_bk * d_bk
            - size_k * share * u.d_ab * u.d_ab
        )
    if formula == CENTROID:
        return sqrt(
            over(
                u.size_a * d_ak * d_ak + u.size_b * d_bk * d_bk
                - u.size_a * u.size_b * u.d_ab * u.d_ab / size,
                size,
            )
        )
    if formula == MEDIAN:
        return sqrt(0.5 * (d_ak * d_ak + d_bk * d_bk) - 0.25 * u.d_ab * u.d_ab)
    if formula == FLEXIBLE:
        # The result is at least d_ab. Rounding must not make an inversion of a tie.
        return max(
            (1 - u.parameter) / 2 * (d_ak + d_bk) + u.parameter * u.d_ab, u.d_ab
        )
    return min(d_ak, d_bk)


cdef inline void update_by(
    Formula formula, Union u, const double* a, double* b, const double* size,
    Py_ssize_t count,
) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(count):
        b[c] = merged(formula, u, a[c], b[c], size[c])


cdef inline void update_row(
    Formula formula, Union u, const double* a, double* b, const double* size,
    Py_ssize_t count,
) noexcept nogil:
    """Overwrite row b with the union's."""
    # A constant gives each formula its own vectorised loop.
    if formula == COMPLETE:
        update_by(COMPLETE, u, a, b, size, count)
    elif formula == AVERAGE:
        update_by(AVERAGE, u, a, b, size, count)
    elif formula == WEIGHTED:
        update_by(WEIGHTED, u, a, b, size, count)
    elif formula == WARD:
        update_by(WARD, u, a, b, size, count)
    elif formula == CENTROID:
        update_by(CENTROID, u, a, b, size, count)
    elif formula == MEDIAN:
        update_by(MEDIAN, u, a, b, size, count)
    else:
        update_by(FLEXIBLE, u, a, b, size, count)


cdef inline void weigh_row(
    double own, double* row, const double* size, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Turn distances between weighted points into Ward's."""
    cdef Py_ssize_t c
    for c in range(start, stop):
        row[c] *= sqrt(2 * own * size[c] / (own + size[c]))
