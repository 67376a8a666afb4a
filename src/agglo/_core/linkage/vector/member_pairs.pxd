"""Sum, or take the longest of, the distances between two ranges of members.

Sums run in eight lanes on every CPU, so that they round the same on all.
"""

from cython cimport floating
from libc.math cimport sqrt

from agglo._core.distance.rows cimport CHUNK, Rows, values_of
from agglo._core.runtime.simd cimport (
    LANES,
    counting,
    doubles,
    if_less,
    larger,
    load,
    prefetch,
    root,
    spread,
    store,
    widened,
)


cdef struct Run:
    # Rows of `count` values: the members' shares, their points, any coordinates.
    double* rows
    Py_ssize_t count


cdef struct Block:
    int start_a, count_a, start_b, count_b
    double value


cdef inline double reduce_lanes(
    const doubles* totals, bint takes_maximum
) noexcept nogil:
    cdef double[8] x
    cdef int v
    for v in range(8 // LANES):
        store(&x[v * LANES], totals[v])
    if takes_maximum:
        return max(max(max(x[0], x[4]), max(x[2], x[6])),
                   max(max(x[1], x[5]), max(x[3], x[7])))
    return ((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7]))


cdef inline double total_by_columns(
    const double* points, Py_ssize_t step, const double* shares, Py_ssize_t few,
    Run run, Py_ssize_t start, Py_ssize_t count, Py_ssize_t d, bint takes_maximum,
) noexcept nogil:
    """Total a few points, whose features are `step` apart, against part of a run."""
    cdef doubles[4] totals, sums, squares
    cdef doubles apart, x, zero = spread(0)
    cdef const double* others
    cdef Py_ssize_t first, i, k
    cdef int v
    for v in range(8 // LANES):
        totals[v] = squares[v] = zero
    for first in range(0, count, 8):
        others = run.rows + 2 * run.count + start + first
        for v in range(8 // LANES):
            sums[v] = zero
        for i in range(few):
            for k in range(d):
                x = spread(points[k * step + i])
                for v in range(8 // LANES):
                    apart = load(others + k * run.count + v * LANES) - x
                    squares[v] = squares[v] + apart * apart if k else apart * apart
            for v in range(8 // LANES):
                if takes_maximum:
                    sums[v] = larger(squares[v], sums[v])
                else:
                    sums[v] = sums[v] + spread(shares[i]) * root(squares[v])
        for v in range(8 // LANES):
            if not takes_maximum:
                sums[v] = sums[v] * load(run.rows + start + first + v * LANES)
            # Lanes past the end read whatever follows.
            x = if_less(counting(), spread(count - first - v * LANES), sums[v], zero)
            totals[v] = larger(x, totals[v]) if takes_maximum else totals[v] + x
    return reduce_lanes(totals, takes_maximum)


cdef inline double farthest_from(
    const double* point, Run run, Py_ssize_t d
) noexcept nogil:
    return total_by_columns(point, 1, NULL, 1, run, 0, run.count, d, True)


cdef inline void add_squares(
    const floating** rows, Py_ssize_t count, doubles* sums, double* rest
) noexcept nogil:
    """Add the squared differences of rows 0 and 1 from rows 2 and 3."""
    cdef doubles[16] totals
    cdef doubles apart
    cdef double step
    cdef Py_ssize_t k, whole = count - count % 8
    cdef int p, v
    for v in range(32 // LANES):
        totals[v] = sums[v]
    for k in range(0, whole, 8):
        for v in range(8 // LANES):
            for p in range(4):
                apart = (
                    widened(rows[p % 2] + k + v * LANES)
                    - widened(rows[2 + p // 2] + k + v * LANES)
                )
                totals[p * 8 // LANES + v] = totals[p * 8 // LANES + v] + apart * apart
    for v in range(32 // LANES):
        sums[v] = totals[v]
    for k in range(whole, count):
        for p in range(4):
            step = <double>rows[p % 2][k] - rows[2 + p // 2][k]
            rest[p] += step * step


cdef inline void square_pairs(
    const Rows* table, const Py_ssize_t* points, double* squares
) noexcept nogil:
    """Write the squared distances of points 0 and 1 from point 2, then from point 3."""
    cdef doubles[16] sums
    cdef double[4][CHUNK] spare
    cdef const double* wide[4]
    cdef const float* narrow[4]
    cdef Py_ssize_t row, start, count, d = table.d
    cdef int p
    for p in range(32 // LANES):
        sums[p] = spread(0)
    for p in range(4):
        squares[p] = 0
    if table.itemsize == 4 and table.shifts == NULL and table.scales == NULL:
        for p in range(4):
            row = points[p] if table.index == NULL else table.index[points[p]]
            narrow[p] = <const float*>table.values + row * d
        add_squares(&narrow[0], d, sums, squares)
    else:
        for start from 0 <= start < d by CHUNK:
            count = min(d - start, <Py_ssize_t>CHUNK)
            for p in range(4):
                if p % 2 and points[p] == points[p - 1]:
                    wide[p] = wide[p - 1]
                else:
                    wide[p] = values_of(table, points[p], start, count, spare[p])
            add_squares(&wide[0], count, sums, squares)
    for p in range(4):
        squares[p] += reduce_lanes(&sums[p * 8 // LANES], False)


cdef inline void prefetch_members(
    const Rows* table, Run run, Py_ssize_t start, Py_ssize_t count
) noexcept nogil:
    """Prefetch the start of a few rows at once, since small blocks wait for memory."""
    cdef Py_ssize_t i, k, row, size = table.d * table.itemsize
    for i in range(start, start + min(count, 6)):
        row = <Py_ssize_t>run.rows[run.count + i]
        row = row if table.index == NULL else table.index[row]
        for k from 0 <= k < min(size, 2048) by 64:
            prefetch(<const char*>table.values + row * size + k, 0, 2)


cdef inline double total_by_rows(
    const Rows* table, Block block, Run a, Run b, bint takes_maximum
) noexcept nogil:
    """Total a block of wide rows, two by two, with the lanes along the features."""
    cdef Py_ssize_t[4] points
    cdef double[4] squares
    cdef Py_ssize_t i, j, p
    cdef Py_ssize_t stop_a = block.start_a + block.count_a
    cdef Py_ssize_t stop_b = block.start_b + block.count_b
    cdef double total = 0
    prefetch_members(table, b, block.start_b, block.count_b)
    prefetch_members(table, a, block.start_a, block.count_a)
    for j in range(block.start_b, stop_b, 2):
        for i in range(block.start_a, stop_a, 2):
            for p in range(2):
                points[p] = <Py_ssize_t>a.rows[a.count + min(i + p, stop_a - 1)]
                points[2 + p] = <Py_ssize_t>b.rows[b.count + min(j + p, stop_b - 1)]
            square_pairs(table, points, squares)
            for p in range(4):
                if takes_maximum:
                    total = max(total, squares[p])
                elif i + p % 2 < stop_a and j + p // 2 < stop_b:
                    total += a.rows[i + p % 2] * b.rows[j + p // 2] * sqrt(squares[p])
    return total


cdef inline double total_of(
    Block block, Run a, Run b, const Rows* table, bint copied, bint takes_maximum
) noexcept nogil:
    """Return the distances' sum, weighted by the shares, or the longest squared."""
    if block.count_a > block.count_b:
        a, b = b, a
        block = Block(block.start_b, block.count_b, block.start_a, block.count_a, 0)
    if not copied:
        return total_by_rows(table, block, a, b, takes_maximum)
    cdef const double* shares = a.rows + block.start_a
    if table.d == 2 and not takes_maximum:  # constants let the compiler unroll it
        return total_by_columns(
            shares + 2 * a.count, a.count, shares, block.count_a,
            b, block.start_b, block.count_b, 2, False,
        )
    return total_by_columns(
        shares + 2 * a.count, a.count, shares, block.count_a,
        b, block.start_b, block.count_b, table.d, takes_maximum,
    )
