"""Sums over all pairs of leaves of two trees, without visiting each pair.

Both trees have the larger child of each merge on the left. A leaf's *place* is its
position from left to right, and the *join* at a place is the row of Z that joins this
leaf with the one before. The row that joins two leaves is the greatest join between
their places.
"""

import numpy as np

from libc.stdint cimport int64_t, uint64_t

from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.threads cimport Team
from agglo._core.structures.pair_cache cimport scramble
from agglo._core.tree.zrow cimport poll_sometimes

cdef enum:
    ABOVE_ALL = 0x7FFFFFFF  # a join at the end of a list, greater than any row


cdef struct Leaf:
    # Its place in the second tree, and the first tree's join after it in its list.
    int place, join


cdef struct Run:
    # Leaves that the first tree joins below `join`. It counts those to the left of a
    # split in the second tree, and totals the values of those to the right.
    int join
    double count, total


cdef struct Products:
    const double* first_values
    const double* second_values
    const int* joins  # of the second tree
    double* joining  # for each place, the value that joins it with the earlier places
    Run* stack
    Leaf* spare


cdef inline Py_ssize_t choose_split(
    Products* job, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Return the place nearest to the middle whose join exceeds all before it.

    The row that joins two leaves across such a place depends only on the right one.
    Larger children stand on the left, so a few such splits halve any range.
    """
    cdef Py_ssize_t place, best = start + 1, middle = (start + stop) // 2
    cdef int greatest = -1
    for place in range(start + 1, stop):
        if job.joins[place] > greatest:
            greatest = job.joins[place]
            if place - middle < middle - best:
                best = place
        job.joining[place] = job.second_values[greatest]
    return best


cdef inline double sum_across(
    Products* job, const Leaf* leaves, Py_ssize_t count, Py_ssize_t split
) noexcept nogil:
    """Sum the products for pairs across a split, by replaying the first tree."""
    cdef Run* top = job.stack
    cdef Run run
    cdef Py_ssize_t i
    cdef double total = 0
    top.join = ABOVE_ALL
    for i in range(count):
        run.join = leaves[i].join if i + 1 < count else ABOVE_ALL
        run.count = leaves[i].place < split
        run.total = (1 - run.count) * job.joining[leaves[i].place]
        while top.join < run.join:
            total += job.first_values[top.join] * (
                top.count * run.total + top.total * run.count
            )
            run.count += top.count
            run.total += top.total
            top -= 1
        top += 1
        top[0] = run
    return total


cdef inline void partition(
    Leaf* leaves, Leaf* spare, Py_ssize_t count, Py_ssize_t split
) noexcept nogil:
    """Put the leaves to the left of a split first, in order, with their new joins."""
    cdef Py_ssize_t i, left = count, right = count
    cdef int left_join = -1, right_join = -1, is_left
    cdef Leaf leaf
    # Each leaf is written to both lists, which avoids an unpredictable branch.
    for i in range(count - 1, -1, -1):
        leaf = leaves[i]
        is_left = leaf.place < split
        left_join, right_join = max(left_join, leaf.join), max(right_join, leaf.join)
        spare[left - 1] = Leaf(leaf.place, left_join)
        leaves[right - 1] = Leaf(leaf.place, right_join)
        left, right = left - is_left, right - 1 + is_left
        left_join, right_join = left_join | -is_left, right_join | (is_left - 1)
    for i in range(count - left):
        leaves[i] = spare[left + i]


cdef double sum_within(
    Products* job, Leaf* leaves, Py_ssize_t start, Py_ssize_t stop, Team team
) except? -1 nogil:
    """Sum the products within a range of places, listed in the first tree's order."""
    if stop - start < 2:
        return 0
    if stop - start > 1000:
        team.poll()
    cdef Py_ssize_t split = choose_split(job, start, stop)
    cdef double total = sum_across(job, leaves + start, stop - start, split)
    partition(leaves + start, job.spare, stop - start, split)
    total += sum_within(job, leaves, start, split, team)
    return total + sum_within(job, leaves, split, stop, team)


def sum_products(
    const int[::1] places,
    const int[::1] first_joins,
    const int[::1] second_joins,
    const double[::1] first_values,
    const double[::1] second_values,
    Team team,
):
    """Sum, over all pairs, the product of the values of the two rows that join them.

    `places` gives the second tree's place for each place in the first. Takes
    O(n log n) time.
    """
    cdef Py_ssize_t i, n = places.shape[0]
    cdef Buffers buffers = Buffers()
    cdef Leaf* leaves = <Leaf*>buffers.take(2 * n, sizeof(Leaf))
    cdef Products job = Products(
        &first_values[0], &second_values[0], &second_joins[0], buffers.reals(n),
        <Run*>buffers.take(n + 1, sizeof(Run)), leaves + n,
    )
    cdef double total
    with nogil:
        for i in range(n):
            leaves[i] = Leaf(places[i], first_joins[i + 1] if i + 1 < n else 0)
            job.joining[i] = 0
        total = sum_within(&job, leaves, 0, n, team)
    return total


cdef struct Cell:
    # A cell of the contingency table of two cuts. A cluster's name is its first place.
    int[2] clusters
    int count  # 0 once the cell has been added to another
    int next  # in its bucket of the hash table, or -1


cdef inline int* find_cell(
    Cell* cells, int* buckets, int shift, const Cell* like
) noexcept nogil:
    """Return the link to the cell of these clusters, or else the end of its bucket."""
    cdef uint64_t key = <uint64_t>like.clusters[0] << 32 | <uint64_t>like.clusters[1]
    cdef int* link = &buckets[scramble(scramble(key)) >> shift]
    while link[0] >= 0 and (
        cells[link[0]].clusters[0] != like.clusters[0]
        or cells[link[0]].clusters[1] != like.clusters[1]
    ):
        link = &cells[link[0]].next
    return link


def count_together(const int[::1] places, const int[:, :, ::1] spans, Team team):
    """Count the pairs that are together in both trees, after each row of the two.

    `spans[tree, row]` has the first place of the row's left child, that of its right
    child, and the place after. A merge moves the cells of the smaller child, so this
    takes O(n log n) time.
    """
    cdef Py_ssize_t i, row, side, n = places.shape[0]
    cdef int bits = int(2 * n).bit_length(), shift = 64 - bits, moved
    cdef Buffers buffers = Buffers()
    cdef Cell* cells = <Cell*>buffers.take(n, sizeof(Cell))
    cdef int* cell_at = buffers.ints(n)  # by place in the second tree
    cdef int[::1] buckets = np.full(1 << bits, -1, np.intc)
    cdef int* link
    cdef Cell* cell
    cdef int64_t together = 0
    result = np.empty(n - 1, np.int64)
    cdef int64_t[::1] counts = result
    with nogil:
        for i in range(n):
            cell, cell_at[places[i]] = &cells[i], i
            cell.clusters[0], cell.clusters[1] = i, places[i]
            cell.count, cell.next = 1, -1
            find_cell(cells, &buckets[0], shift, cell)[0] = i
        for row in range(n - 1):
            for side in range(2):
                for i in range(spans[side, row, 1], spans[side, row, 2]):
                    poll_sometimes(team, i)
                    moved = cell_at[i] if side else i
                    cell = &cells[moved]
                    if cell.count == 0:
                        continue
                    find_cell(cells, &buckets[0], shift, cell)[0] = cell.next
                    cell.clusters[side], cell.next = spans[side, row, 0], -1
                    link = find_cell(cells, &buckets[0], shift, cell)
                    if link[0] < 0:
                        link[0] = moved
                    else:
                        together += <int64_t>cell.count * cells[link[0]].count
                        cells[link[0]].count += cell.count
                        cell.count = 0
            counts[row] = together
    return result
