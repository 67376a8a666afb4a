"""Distances that follow from sums over the columns that two rows both have.

One row meets a panel of others, with a pair in each lane. Each pair adds up its
columns in order, so the width of the vectors changes no result.
"""

from libc.math cimport NAN, fabs, frexp, isnan, ldexp, sqrt
from libc.stdint cimport uint64_t

from agglo._core.distance.metrics cimport AbsoluteDifferences, Products, Squares
from agglo._core.runtime.simd cimport (
    LANES,
    abs_doubles,
    doubles,
    if_less,
    larger,
    load,
    lowest_bit,
    multiply_add_doubles,
    root,
    smaller,
    spread,
)

cdef enum:
    # The sums of a pair. Those of differences are kept in XY.
    COUNT, XY, XX, YY, X, Y, SUMS

# Products about the means of the shared columns, for correlation.
cdef struct CentredProducts:
    char unused

ctypedef fused SharedStep:
    Squares
    AbsoluteDifferences
    Products
    CentredProducts


cdef inline void add_shared(
    SharedStep* step, doubles* sums, bint is_first, uint64_t columns, const double* own,
    const double* values, const double* present, Py_ssize_t apart,
) noexcept nogil:
    """Add the `columns`, of 64, that one row has to its sums with two groups of rows.

    A missing value is 0 in `values` and in `present`. The groups lie `apart`.
    """
    cdef doubles[2 * SUMS] kept
    cdef doubles x, square, y, has, difference
    cdef doubles* s
    cdef Py_ssize_t at
    cdef int k, half
    cdef int used = 6 if SharedStep is CentredProducts else (
        4 if SharedStep is Products else 2
    )
    for half in range(2):
        for k in range(used):
            kept[half * SUMS + k] = spread(0) if is_first else sums[half * SUMS + k]
    while columns:
        at = lowest_bit(columns) * LANES
        columns &= columns - 1
        x = spread(own[at])
        # Compilers make x * x a scalar product, which then has to be spread too.
        square = multiply_add_doubles(x, x, spread(0))
        for half in range(2):
            s = &kept[half * SUMS]
            y, has = load(values + half * apart + at), load(present + half * apart + at)
            s[<int>COUNT] = s[<int>COUNT] + has
            # A product with 0 or 1 is exact, so fusing it changes no bit.
            if SharedStep is Squares:
                difference = multiply_add_doubles(-x, has, y)
                s[<int>XY] = s[<int>XY] + difference * difference
            elif SharedStep is AbsoluteDifferences:
                s[<int>XY] = s[<int>XY] + abs_doubles(multiply_add_doubles(-x, has, y))
            else:
                s[<int>XY] = s[<int>XY] + x * y
                s[<int>XX] = multiply_add_doubles(square, has, s[<int>XX])
                s[<int>YY] = s[<int>YY] + y * y
                if SharedStep is CentredProducts:
                    s[<int>X] = multiply_add_doubles(x, has, s[<int>X])
                    s[<int>Y] = s[<int>Y] + y
    for half in range(2):
        for k in range(used):
            sums[half * SUMS + k] = kept[half * SUMS + k]


cdef inline doubles one_minus_cosine(doubles xy, doubles xx, doubles yy) noexcept nogil:
    """Keep the distance from 0 to 2. It is NaN if a row has no length."""
    cdef doubles lengths = root(xx * yy)
    cdef doubles cosine = larger(smaller(xy / lengths, spread(1)), spread(-1))
    return if_less(spread(0), lengths, spread(1) - cosine, spread(NAN))


cdef inline doubles finish_shared(
    SharedStep* step, const doubles* sums, Py_ssize_t d
) noexcept nogil:
    """Return the distances, squared for Squares. NaN asks for `measure_shared`."""
    cdef doubles count = sums[<int>COUNT], xy = sums[<int>XY], xx, yy, x, y
    # Rows are scaled to a largest value near 1. A smaller sum may have underflowed.
    cdef doubles least = spread(1e-120), zero = spread(0)
    # A variance that is a smaller share of the mean square has lost three digits.
    cdef doubles share = spread(1e-3)
    if SharedStep is Squares or SharedStep is AbsoluteDifferences:
        return xy / (count / spread(d))
    else:
        xx, yy = sums[<int>XX], sums[<int>YY]
        if SharedStep is CentredProducts:
            x, y = sums[<int>X], sums[<int>Y]
            xy, xx, yy = count * xy - x * y, count * xx, count * yy
            xx = if_less(share * xx, xx - x * x, xx - x * x, zero)
            yy = if_less(share * yy, yy - y * y, yy - y * y, zero)
        return one_minus_cosine(xy, if_less(least, smaller(xx, yy), xx, zero), yy)


cdef inline double scale_to_one(double largest) noexcept nogil:
    """Return the power of two that brings a magnitude near 1, as far as it can."""
    cdef int exponent
    frexp(largest, &exponent)
    return ldexp(1, min(-exponent, 1000))


cdef inline double measure_shared(
    SharedStep* step, const double* x, const double* y, Py_ssize_t d
) noexcept nogil:
    """Measure one pair of rows with NaN, in passes that lose no digits."""
    cdef double count = 0, xy = 0, xx = 0, yy = 0, a, b
    cdef double x_scale = 0, y_scale = 0, x_first = 0, y_first = 0
    cdef double x_mean = 0, y_mean = 0
    cdef Py_ssize_t k
    for k in range(d):
        if isnan(x[k]) or isnan(y[k]):
            continue
        if SharedStep is Squares:
            xy += (x[k] - y[k]) * (x[k] - y[k])
        elif SharedStep is AbsoluteDifferences:
            xy += fabs(x[k] - y[k])
        else:
            x_scale, y_scale = max(x_scale, fabs(x[k])), max(y_scale, fabs(y[k]))
            if SharedStep is CentredProducts and count == 0:
                x_first, y_first = x[k], y[k]
        count += 1
    if SharedStep is Squares or SharedStep is AbsoluteDifferences:
        return xy / (count / d)
    else:
        x_scale, y_scale = scale_to_one(x_scale), scale_to_one(y_scale)
        # Measured from its first value, a constant row is exactly 0.
        x_first, y_first = x_first * x_scale, y_first * y_scale
        for k in range(d if SharedStep is CentredProducts else 0):
            if not (isnan(x[k]) or isnan(y[k])):
                x_mean += x[k] * x_scale - x_first
                y_mean += y[k] * y_scale - y_first
        x_mean, y_mean = x_mean / count, y_mean / count
        for k in range(d):
            if not (isnan(x[k]) or isnan(y[k])):
                a = x[k] * x_scale - x_first - x_mean
                b = y[k] * y_scale - y_first - y_mean
                xy, xx, yy = xy + a * b, xx + a * a, yy + b * b
        return 1 - max(min(xy / sqrt(xx * yy), 1.0), -1.0) if xx * yy > 0 else NAN
