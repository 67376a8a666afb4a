"""Spearman's distance of rows with missing values.

Two rows must be ranked again on the columns that both have. Each row is sorted only
once. To get its ranks among the shared columns, go through it in sorted order and count
the columns that the other row has. One such pass serves several other rows, one in each
lane. All sums are whole numbers.
"""

from agglo._core.distance.shared_sums cimport distance_from_sums, one_minus_cosine
from agglo._core.runtime.simd cimport LANES, doubles, load, spread
from agglo._core.runtime.transposing cimport transpose


cdef struct Ranking:
    # The columns of a row's `count` values, from the lowest value up.
    int* order
    int count
    # For each column, how many values are lower, then how many are not higher. Their
    # sum is twice the mean rank of the ties, less 1. Both are 0 for a missing value.
    int* bounds
    # The same two numbers for each of the row's `tied` sets of equal values.
    int* ties
    int tied


cdef inline void rank_row(
    Ranking* ranking, const double* row, const Py_ssize_t* order, Py_ssize_t d
) noexcept nogil:
    """Fill in a ranking, given an `order` that puts the missing values last."""
    cdef int k, start = 0, stop
    ranking.tied = 0
    while start < d and row[order[start]] == row[order[start]]:
        stop = start + 1
        while stop < d and row[order[stop]] == row[order[start]]:
            stop += 1
        for k in range(start, stop):
            ranking.order[k] = order[k]
            ranking.bounds[2 * order[k]], ranking.bounds[2 * order[k] + 1] = start, stop
        if stop > start + 1:
            ranking.ties[2 * ranking.tied] = start
            ranking.ties[2 * ranking.tied + 1] = stop
            ranking.tied += 1
        start = stop
    ranking.count = start
    for k in range(start, d):
        ranking.bounds[2 * order[k]] = ranking.bounds[2 * order[k] + 1] = 0


cdef inline doubles cubic(doubles t) noexcept nogil:
    return t * t * t - t


cdef inline doubles count_shared(
    const Ranking* ranking, const double* present, doubles* counts
) noexcept nogil:
    """Count the shared columns among a row's lowest 0, 1, 2, ... values.

    Return the sum of squares of its doubled ranks about their mean.
    """
    cdef doubles count = spread(0), ties = count
    cdef const int* order = ranking.order
    cdef const int* ends = ranking.ties
    cdef Py_ssize_t k
    counts[0] = count
    for k in range(ranking.count):
        count = count + load(present + <Py_ssize_t>order[k] * LANES)
        counts[k + 1] = count
    for k in range(ranking.tied):
        ties = ties + cubic(counts[ends[2 * k + 1]] - counts[ends[2 * k]])
    return (cubic(count) - ties) / spread(3)


cdef inline doubles doubled_rank(
    const Ranking* ranking, const doubles* counts, Py_ssize_t column
) noexcept nogil:
    cdef const int* bounds = ranking.bounds + 2 * column
    return counts[bounds[0]] + counts[bounds[1]]


cdef inline void compare_groups(
    const Ranking* these, const double* these_present, const Ranking* those,
    const double* those_present, Py_ssize_t d, doubles* room, doubles* out,
) noexcept nogil:
    """Write the distances of each of LANES rows to LANES others.

    `room` holds 2 * LANES * (d + 1) vectors.
    """
    cdef doubles[8] xx, yy, xy, ranks
    cdef doubles count, own
    cdef doubles* other_room = room + LANES * (d + 1)
    cdef Py_ssize_t column
    cdef int r
    for r in range(LANES):
        xx[r] = count_shared(these + r, those_present, room + r * (d + 1))
        yy[r] = count_shared(those + r, these_present, other_room + r * (d + 1))
        xy[r] = spread(0)
    for column in range(d):
        for r in range(LANES):
            ranks[r] = doubled_rank(those + r, other_room + r * (d + 1), column)
        transpose(ranks)
        for r in range(LANES):
            own = doubled_rank(these + r, room + r * (d + 1), column)
            xy[r] = xy[r] + own * ranks[r]
    transpose(yy)
    for r in range(LANES):
        count = room[r * (d + 1) + these[r].count]  # which is the mean doubled rank
        out[r] = one_minus_cosine(xy[r] - count * count * count, xx[r], yy[r])


cdef inline double rank_among(
    const Ranking* ranking, const Ranking* other, double* counts
) noexcept nogil:
    """Do as `count_shared` does for one other row, but return the whole count."""
    cdef Py_ssize_t k
    counts[0] = 0
    for k in range(ranking.count):
        counts[k + 1] = counts[k] + (other.bounds[2 * ranking.order[k] + 1] > 0)
    return counts[ranking.count]


cdef inline double compare_pair(
    const Ranking* x, const Ranking* y, Py_ssize_t d, double* room
) noexcept nogil:
    """Return the distance of two rows. `room` holds 2 * (d + 1) numbers."""
    cdef double* other_room = room + d + 1
    cdef double a, b, xy = 0, xx = 0, yy = 0, count = rank_among(x, y, room)
    cdef Py_ssize_t k
    rank_among(y, x, other_room)
    for k in range(d):
        if x.bounds[2 * k + 1] and y.bounds[2 * k + 1]:
            a = room[x.bounds[2 * k]] + room[x.bounds[2 * k + 1]] - count
            b = other_room[y.bounds[2 * k]] + other_room[y.bounds[2 * k + 1]] - count
            xy, xx, yy = xy + a * b, xx + a * a, yy + b * b
    return distance_from_sums(xy, xx, yy)
