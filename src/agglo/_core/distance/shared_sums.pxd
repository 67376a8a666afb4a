"""Distances that follow from sums over the columns that two rows both have.

One row is compared with a panel of other rows, with one pair in each lane. Each pair
adds up its columns in order, so the width of the vectors changes no result.
"""

from libc.math cimport NAN, fabs, frexp, isnan, ldexp
from libc.stdint cimport uint64_t

from agglo._core.distance.metrics cimport AbsoluteDifferences, Products, Squares
from agglo._core.runtime.simd cimport (
    LANES,
    abs_doubles,
    doubles,
    if_less,
    lane,
    larger,
    least_lane,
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

cdef enum:
    # One pair alone is added up in this many parts, however wide the vectors are.
    PARTS = 8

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

    A missing value is 0 in `values` and in `present`. The second group starts `apart`
    values after the first.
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


cdef inline double distance_from_sums(double xy, double xx, double yy) noexcept nogil:
    return lane(one_minus_cosine(spread(xy), spread(xx), spread(yy)), 0)


cdef inline doubles finish_shared(
    SharedStep* step, const doubles* sums, Py_ssize_t d
) noexcept nogil:
    """Return the distances, squared for Squares.

    NaN means that the caller must use `measure_angle`.
    """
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


cdef inline doubles load_padded(
    const double* row, Py_ssize_t at, Py_ssize_t d
) noexcept nogil:
    """Load values of a row, with NaN for those past its end."""
    cdef double[PARTS] padded
    cdef int k
    if at + LANES <= d:
        return load(row + at)
    for k in range(LANES):
        padded[k] = row[at + k] if at + k < d else NAN
    return load(padded)


cdef inline doubles if_shared(doubles x, doubles y, doubles value) noexcept nogil:
    return if_less(spread(-1), abs_doubles(x + y), value, spread(0))


cdef inline double add_parts(const doubles* parts) noexcept nogil:
    cdef double total = 0
    cdef int k
    for k in range(PARTS):
        total += lane(parts[k // LANES], k % LANES)
    return total


cdef inline double measure_angle(
    const double* first, const double* second, Py_ssize_t d, bint is_centred
) noexcept nogil:
    """Return the cosine or correlation distance, in passes that lose no digits."""
    cdef doubles[PARTS] count, x_sum, y_sum, xy, xx, yy
    cdef doubles x, y, a, b, x_scale = spread(0), y_scale = spread(0)
    cdef doubles x_start = spread(0), y_start = spread(0)
    cdef doubles x_mean = spread(0), y_mean = spread(0)
    cdef Py_ssize_t at, start = 0
    cdef int part
    while start < d and isnan(first[start] + second[start]):
        start += 1
    if start == d:
        return NAN
    for at from start <= at < d by LANES:
        x, y = load_padded(first, at, d), load_padded(second, at, d)
        x_scale = larger(x_scale, if_shared(x, y, abs_doubles(x)))
        y_scale = larger(y_scale, if_shared(x, y, abs_doubles(y)))
    x_scale = spread(scale_to_one(-least_lane(-x_scale)))
    y_scale = spread(scale_to_one(-least_lane(-y_scale)))
    for part in range(PARTS // LANES):
        count[part] = x_sum[part] = y_sum[part] = spread(0)
        xy[part] = xx[part] = yy[part] = spread(0)
    if is_centred:
        # Measured from its first shared value, a constant row is exactly 0.
        x_start = spread(first[start]) * x_scale
        y_start = spread(second[start]) * y_scale
        for at from start <= at < d by PARTS:
            for part in range(PARTS // LANES):
                x = load_padded(first, at + part * LANES, d)
                y = load_padded(second, at + part * LANES, d)
                count[part] = count[part] + if_shared(x, y, spread(1))
                x_sum[part] = x_sum[part] + if_shared(x, y, x * x_scale - x_start)
                y_sum[part] = y_sum[part] + if_shared(x, y, y * y_scale - y_start)
        x_mean = spread(add_parts(x_sum) / add_parts(count))
        y_mean = spread(add_parts(y_sum) / add_parts(count))
    for at from start <= at < d by PARTS:
        for part in range(PARTS // LANES):
            x = load_padded(first, at + part * LANES, d)
            y = load_padded(second, at + part * LANES, d)
            a = if_shared(x, y, x * x_scale - x_start - x_mean)
            b = if_shared(x, y, y * y_scale - y_start - y_mean)
            xy[part] = xy[part] + a * b
            xx[part], yy[part] = xx[part] + a * a, yy[part] + b * b
    return distance_from_sums(add_parts(xy), add_parts(xx), add_parts(yy))


cdef inline double measure_differences(
    const double* x, const double* y, Py_ssize_t d, bint are_squared
) noexcept nogil:
    """Return what `finish_shared` does, for one pair of rows with NaN."""
    cdef double count = 0, total = 0, difference
    cdef Py_ssize_t k
    for k in range(d):
        difference = fabs(x[k] - y[k])
        if not isnan(difference):
            total += difference * difference if are_squared else difference
            count += 1
    return total / (count / d)
