"""Compute a mixed table's scaled values, coordinates and Gower's distances (1971)."""

import numpy as np

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from cython cimport floating
from libc.math cimport INFINITY, M_LN2, M_SQRT1_2, NAN, fabs, sqrt
from libc.stdint cimport int32_t, int64_t, uintptr_t
from libc.string cimport strcmp

from agglo._core.runtime.simd cimport (
    LANES, bits_of, doubles, from_bits, lane, larger, load, spread
)
from agglo._core.runtime.threads cimport Team

cdef enum:
    # Pairs whose sums stay in the first-level cache.
    TILE = 512
    ROWS_PER_BLOCK = 8
    # Rows that are projected together, so that no sum waits for the one before.
    ABREAST = 8
    # The series of the logarithm. Each term is at most 3% of the one before.
    LOG_TERMS = 11
    FRACTION_BITS = 52

cpdef enum:
    # The transforms of a number.
    IDENTITY
    LOG
    SQRT

# `project` reads whole vectors, so a row of loadings is padded to a multiple of this.
PADDING = 8


cdef void logs(double* values, Py_ssize_t n) noexcept nogil:
    """Replace each value by its natural logarithm, to within 3 units in the last place.

    A value is m 2ᵉ, with m from √½ to √2. Then log m = 2 artanh((m - 1) / (m + 1)).
    """
    cdef Py_ssize_t i
    cdef int j
    cdef int64_t bits, exponent, lowest = bits_of(M_SQRT1_2)
    cdef double x, m, s, series, shift, found
    # Subnormal values are first multiplied by 2⁶⁴.
    cdef double tiny = 2.0 ** -1000, boost = 2.0 ** 64
    for i in range(n):
        x = values[i]
        shift = 64 if x < tiny else 0
        bits = bits_of(x * boost if x < tiny else x)
        exponent = (bits - lowest) >> FRACTION_BITS
        m = from_bits(bits - exponent * (<int64_t>1 << FRACTION_BITS))
        s, series = (m - 1) / (m + 1), 0
        for j in range(LOG_TERMS - 1, 0, -1):
            series = (series + 2.0 / (2 * j + 1)) * (s * s)
        found = (<int32_t>exponent - shift) * M_LN2 + (2 * s + series * s)
        found = found if x < INFINITY else x
        values[i] = found if x > 0 else -INFINITY if x == 0 else NAN


cdef inline void transform(double* values, Py_ssize_t n, int kind) noexcept nogil:
    cdef Py_ssize_t i
    if kind == LOG:
        logs(values, n)
    elif kind == SQRT:
        for i in range(n):
            values[i] = sqrt(values[i])


def apply_transform(double[::1] values, int kind):
    """Transform values in place. NumPy's logarithm has other last bits on each CPU."""
    if values.shape[0]:
        with nogil:
            transform(&values[0], values.shape[0], kind)


cdef list find_starts(list columns, Py_ssize_t first, Py_ssize_t n, uintptr_t[::1] out):
    """Write the address of n float64 values of each column. Return their owners."""
    # A memoryview takes several times longer to open, which a wide table would notice.
    cdef Py_buffer view
    cdef list owners = []
    cdef Py_ssize_t j, offset
    for j, values in enumerate(columns):
        PyObject_GetBuffer(values, &view, PyBUF_RECORDS_RO)
        offset = first
        if strcmp(view.format, b"d") or view.strides[0] != sizeof(double):
            PyBuffer_Release(&view)
            values, offset = np.array(values[first : first + n], np.float64), 0
            PyObject_GetBuffer(values, &view, PyBUF_RECORDS_RO)
        out[j] = <uintptr_t>(<double*>view.buf + offset)
        PyBuffer_Release(&view)
        owners.append(values)
    return owners


def measure_columns(list columns, Py_ssize_t n):
    """Return each column's sum of squares and its count of NaN, in the first n rows.

    The last bits of the sums depend on the CPU, so use them only for rough tests.
    """
    result = np.zeros((2, len(columns)))
    if not n:
        return result
    cdef double[:, ::1] found = result
    cdef uintptr_t[::1] starts = np.empty(len(columns), np.uintp)
    cdef const double* values
    cdef doubles squares, some
    cdef Py_ssize_t i, j, missing
    cdef int k
    owners = find_starts(columns, 0, n, starts)
    with nogil:
        for j in range(starts.shape[0]):
            values, squares = <const double*>starts[j], spread(0)
            for i in range(n // LANES):
                some = load(values + i * LANES)
                squares = squares + larger(some * some, spread(0))
            for k in range(LANES):
                found[0, j] += lane(squares, k)
            for i in range(n - n % LANES, n):
                found[0, j] += values[i] * values[i] if values[i] == values[i] else 0
            missing = 0
            for i in range(n):
                missing += values[i] != values[i]
            found[1, j] = missing
    del owners
    return result


def standardise(
    list columns, Py_ssize_t first, const double[:, ::1] figures, double[:, ::1] out
):
    """Fill a line of `out` from each column, starting at the row `first`.

    A line of `figures` has low, high, f, origin, mean and scale. A value x becomes
    (f(clip(x, low, high) - origin) - mean) / scale, and NaN becomes 0.
    """
    cdef Py_ssize_t i, j, n = out.shape[1]
    if not n:
        return
    cdef uintptr_t[::1] starts = np.empty(len(columns), np.uintp)
    cdef const double* values
    cdef double* line
    cdef double value, low, high, origin, mean, scale
    owners = find_starts(columns, first, n, starts)
    with nogil:
        for j in range(out.shape[0]):
            values, line = <const double*>starts[j], &out[j, 0]
            low, high = figures[j, 0], figures[j, 1]
            origin, mean, scale = figures[j, 3], figures[j, 4], figures[j, 5]
            for i in range(n):
                value = low if values[i] < low else values[i]
                line[i] = (high if value > high else value) - origin
            transform(line, n, <int>figures[j, 2])
            for i in range(n):
                value = (line[i] - mean) / scale
                line[i] = value if value == value else 0
    del owners


def project(
    const double[:, ::1] numbers,
    const int32_t[:, ::1] levels,
    const double[:, ::1] loadings,
    floating[:, ::1] out,
):
    """Write each row's coordinates to `out`.

    `numbers` and `levels` have a line for each variable. Number j multiplies
    loadings[j], and a level names the loadings to add. Unlike BLAS, this gives a
    row the same bits wherever it stands, so equal rows always share a segment.
    """
    cdef Py_ssize_t first = 0, axis, j, row, n = out.shape[0], axes = out.shape[1]
    cdef Py_ssize_t[ABREAST] rows
    cdef doubles[ABREAST] totals
    cdef doubles line
    with nogil:
        while first < n:
            for row in range(ABREAST):
                rows[row] = min(first + row, n - 1)
            axis = 0
            while axis < axes:
                for row in range(ABREAST):
                    totals[row] = spread(0)
                for j in range(numbers.shape[0]):
                    line = load(&loadings[j, axis])
                    for row in range(ABREAST):
                        totals[row] = totals[row] + spread(numbers[j, rows[row]]) * line
                for j in range(levels.shape[0]):
                    for row in range(ABREAST):
                        line = load(&loadings[levels[j, rows[row]], axis])
                        totals[row] = totals[row] + line
                for row in range(ABREAST):
                    for j in range(min(<Py_ssize_t>LANES, axes - axis)):
                        out[rows[row], axis + j] = <floating>lane(totals[row], <int>j)
                axis += LANES
            first += ABREAST


cdef struct Gower:
    const double* values
    const double* weights
    const double* floors
    double* out
    Py_ssize_t n, columns, complete, split, first_row


cdef inline void gower_tile(
    Gower* job, Py_ssize_t row, Py_ssize_t start, Py_ssize_t count, double* out
) noexcept nogil:
    cdef double[TILE] apart, usable
    cdef Py_ssize_t column, j
    cdef const double* others
    cdef double own, weight, floor, delta, always = 0
    cdef bint counts
    for j in range(count):
        apart[j] = usable[j] = 0
    for column in range(job.columns):
        others = job.values + column * job.n + start
        own, weight = job.values[column * job.n + row], job.weights[column]
        if column < job.complete:
            always += weight
            for j in range(count):
                delta = fabs(others[j] - own)
                apart[j] += weight * (delta if delta < 1 else 1)
        elif own == own:
            floor = job.floors[column]
            for j in range(count):
                delta = fabs(others[j] - own)
                counts = others[j] + own > floor
                apart[j] += weight * (delta if delta < 1 else 1) if counts else 0
                usable[j] += weight if counts else 0
    for j in range(count):
        out[j] = apart[j] / (always + usable[j])


cdef void gower_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Gower* job = <Gower*>context
    cdef Py_ssize_t n = job.n, first = job.first_row + block * ROWS_PER_BLOCK
    cdef Py_ssize_t row, start, tile
    cdef double* line
    for tile in range(max(first, job.split) // TILE, (n + TILE - 1) // TILE):
        for row in range(first, min(first + ROWS_PER_BLOCK, job.split or n)):
            # line[j] is the pair (row, j).
            line = job.out + row * n - (row + 1) * (row + 2) // 2
            if job.split:
                line = job.out + row * (n - job.split) - job.split
            start = max(tile * TILE, row + 1, job.split)
            gower_tile(job, row, start, min((tile + 1) * TILE, n) - start, line + start)


def gower(
    const double[:, ::1] values,
    const double[::1] weights,
    const double[::1] floors,
    Py_ssize_t complete,
    Py_ssize_t split,
    double[::1] out,
    Team team,
):
    """Write the condensed Gower distances to `out`.

    `values` has a line for each column, holding numbers from 0 to 1 or whole
    codes, so that min(|a - b|, 1) serves every type. A column counts for a pair
    if a + b is above its floor, which NaN never is. The first `complete` columns
    count for every pair. With a `split`, `out` is instead the rectangle of the rows
    before it and the rest.
    """
    cdef Py_ssize_t n = values.shape[1], blocks, stride = 64 * team.size
    cdef Gower job = Gower(
        &values[0, 0], &weights[0], &floors[0], &out[0], n, values.shape[0], complete,
        split, 0,
    )
    cdef Py_ssize_t rows = split or n
    with nogil:
        while job.first_row < rows:
            blocks = min(stride, (rows - job.first_row - 1) // ROWS_PER_BLOCK + 1)
            team.run(gower_block, &job, blocks)
            job.first_row += blocks * ROWS_PER_BLOCK
            team.done = 1 - (1 - <double>job.first_row / rows) ** (1 if split else 2)
