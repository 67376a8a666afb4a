"""Sum, or take the longest of, the distances between two ranges of members.

Sums run in eight lanes on every CPU, so that they round the same on all.
"""

from cython cimport floating
from libc.math cimport sqrt

from agglo._core.distance.rows cimport Rows
from agglo._core.runtime.simd cimport (
    LANES,
    counting,
    doubles,
    if_less,
    larger,
    load,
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


cdef inline double total_by_rows(
    const floating* table, Py_ssize_t d, Block block, Run a, Run b, bint takes_maximum
) noexcept nogil:
    """Total a block of wide rows, two by two, with the lanes along the features."""
    cdef doubles[4][4] sums
    cdef const floating* rows[4]
    cdef Py_ssize_t[4] member
    cdef doubles apart
    cdef Py_ssize_t i, j, k, whole = d - d % 8
    cdef Py_ssize_t stop_a = block.start_a + block.count_a
    cdef Py_ssize_t stop_b = block.start_b + block.count_b
    cdef int p, v
    cdef double square, step, total = 0
    for j in range(block.start_b, stop_b, 2):
        for i in range(block.start_a, stop_a, 2):
            for p in range(2):
                member[p] = min(i + p, stop_a - 1)
                member[2 + p] = min(j + p, stop_b - 1)
                rows[p] = table + <Py_ssize_t>a.rows[a.count + member[p]] * d
                rows[2 + p] = table + <Py_ssize_t>b.rows[b.count + member[2 + p]] * d
            for p in range(4):
                for v in range(8 // LANES):
                    sums[p][v] = spread(0)
            for k in range(0, whole, 8):
                for v in range(8 // LANES):
                    for p in range(4):
                        apart = (
                            widened(rows[p % 2] + k + v * LANES)
                            - widened(rows[2 + p // 2] + k + v * LANES)
                        )
                        sums[p][v] = sums[p][v] + apart * apart
            for p in range(4):
                square = reduce_lanes(sums[p], False)
                for k in range(whole, d):
                    step = <double>rows[p % 2][k] - rows[2 + p // 2][k]
                    square += step * step
                if takes_maximum:
                    total = max(total, square)
                elif i + p % 2 < stop_a and j + p // 2 < stop_b:
                    total += a.rows[i + p % 2] * b.rows[j + p // 2] * sqrt(square)
    return total


cdef inline double total_of(
    Block block, Run a, Run b, const Rows* table, bint copied, bint takes_maximum
) noexcept nogil:
    """Return the distances' sum, weighted by the shares, or the longest squared."""
    if block.count_a > block.count_b:
        a, b = b, a
        block = Block(block.start_b, block.count_b, block.start_a, block.count_a, 0)
    if not copied:
        if table.wide != NULL:
            return total_by_rows(table.wide, table.d, block, a, b, takes_maximum)
        return total_by_rows(table.narrow, table.d, block, a, b, takes_maximum)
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
