"""The order of a tree's leaves with the shortest path through them.

This is the dynamic programme of Bar-Joseph and others (2001, 2003). For leaves u
and w on either side of a merge, path(u, w) is the shortest way through the merged
cluster from u to w. It is the least, over the leaves m and k that meet in the
middle, of path(u, m) + distance(m, k) + path(k, w): two min-plus products.
"""

import numpy as np

from libc.math cimport INFINITY

from agglo._core.runtime.threads cimport Task, Team
from agglo._core.tree.chains cimport BAND, approach_gate, is_chained, pass_gate
from agglo._core.tree.minplus cimport TILE, Product, count_tiles, multiply_tile, relax
from agglo._core.tree.pathtable cimport (
    Sides,
    Span,
    PathTable,
    cell,
    distance,
    length,
    read_paths,
    sides_of,
    span_of,
)
from agglo._core.tree.zrow cimport left_of, merges_of, right_of

cdef enum:
    # A job of fewer steps is not worth handing to other threads.
    SHARED_STEPS = 20_000


cdef void copy_distances(void* context, Py_ssize_t block, int worker) noexcept nogil:
    """Fill some leaves' rows. Consecutive leaves read the same cache lines."""
    cdef PathTable* table = <PathTable*>context
    cdef Py_ssize_t leaf, node, i, j
    cdef Span columns
    for leaf in range(block * TILE, min((block + 1) * TILE, table.n)):
        i, node = table.starts[leaf], table.next_merge[leaf]
        while node >= 0:
            columns = span_of(table, sides_of(table, node).columns)
            for j in range(columns.start, columns.stop):
                cell(table, i, j)[0] = distance(table, i, j)
            node = table.next_merge[node]


cdef inline Py_ssize_t tiles_of(const Product* product) noexcept nogil:
    return count_tiles(product.height) * count_tiles(product.width)


cdef void multiply(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef PathTable* table = <PathTable*>context
    cdef Product* product = &table.products[0]
    if block >= tiles_of(product):
        block -= tiles_of(product)
        product += 1
    multiply_tile(product, block, table.scratch + worker * table.n)


cdef void mirror(void* context, Py_ssize_t block, int worker) noexcept nogil:
    """Copy a band of `rows` by `columns` across the diagonal."""
    cdef PathTable* table = <PathTable*>context
    cdef Py_ssize_t i, j, top = table.rows.start + block * TILE
    for j in range(table.columns.start, table.columns.stop):
        for i in range(top, min(top + TILE, table.rows.stop)):
            cell(table, j, i)[0] = cell(table, i, j)[0]


cdef int run(
    Team team, Task task, PathTable* table, Py_ssize_t blocks, Py_ssize_t steps
) except -1 nogil:
    cdef Py_ssize_t block
    if steps >= SHARED_STEPS:
        return team.run(task, table, blocks)
    for block in range(blocks):
        task(table, block, 0)
    return 0


cdef int cross(
    Team team, PathTable* table, Py_ssize_t node, Span outside
) except -1 nogil:
    """Extend ways from `outside` into `node`, by the shortest paths through it.

    Reads the node's rows of the table, and writes across the diagonal.
    """
    if node < table.n:
        table.rows, table.columns = span_of(table, node), outside
        return run(team, mirror, table, 1, 0)
    cdef Sides sides = sides_of(table, node)
    cdef Span entries = span_of(table, sides.rows)
    cdef Span exits = span_of(table, sides.columns)
    cdef Py_ssize_t side, blocks = 0, pairs = length(entries) * length(exits)
    table.rows, table.columns = entries, exits
    run(team, mirror, table, count_tiles(length(entries)), pairs)
    for side in range(2):
        table.products[side] = Product(
            cell(table, entries.start, outside.start),
            cell(table, entries.start, exits.start),
            cell(table, outside.start, exits.start),
            table.stride, length(entries), length(outside), length(exits),
        )
        blocks += tiles_of(&table.products[side])
        entries, exits = exits, entries
    return run(team, multiply, table, blocks, pairs * length(outside) // 4)


cdef int cross_by_rows(
    Team team, const PathTable* table, Py_ssize_t node, Span ways
) except -1 nogil:
    """Extend the ways in a few rows through `node`, into the first spare rows."""
    cdef Py_ssize_t way, m, n = table.n, start = table.starts[node]
    if node < n:
        for way in range(length(ways)):
            cell(table, n + way, start)[0] = cell(table, ways.start + way, start)[0]
        return 0
    cdef Sides sides = sides_of(table, node)
    cdef Span rows = span_of(table, sides.rows), columns = span_of(table, sides.columns)
    cdef double* before
    cdef double* after
    for way in range(length(ways)):
        for m in range(columns.start, columns.stop):
            cell(table, n + way, m)[0] = INFINITY
    for m in range(rows.start, rows.stop):
        for way in range(length(ways)):
            before, after = cell(table, ways.start + way, 0), cell(table, n + way, 0)
            after[m] = relax(
                cell(table, m, columns.start), length(columns),
                before[m], before + columns.start, after + columns.start,
            )
        if m % TILE == 0:
            team.poll()
    return 0


cdef int join_chained(Team team, PathTable* table, Sides sides) except -1 nogil:
    """Fill in the paths of a chained merge, for each newest leaf in turn."""
    cdef Sides larger = sides_of(table, sides.columns)
    cdef Span newest = span_of(table, larger.rows), rows = span_of(table, sides.rows)
    table.rows, table.columns = rows, span_of(table, larger.columns)
    cdef Py_ssize_t gate, blocks = (length(rows) + BAND - 1) // BAND
    cdef Py_ssize_t steps = length(rows) * length(table.columns)
    for gate in range(newest.start, newest.stop):
        table.gate, table.first_gate = gate, newest.start
        run(team, approach_gate, table, blocks, steps)
        cross_by_rows(team, table, sides.rows, Span(table.n + 2, table.n + 4))
        run(team, pass_gate, table, blocks, steps)
    return 0


cdef int measure_paths(Team team, PathTable* table) except -1 nogil:
    """Fill in the paths through every cluster but the root, which needs none."""
    cdef Py_ssize_t node, n = table.n
    cdef Sides sides
    cdef Span rows, columns
    table.next_merge[2 * n - 2] = -1
    for node in range(2 * n - 2, n - 1, -1):
        sides = sides_of(table, node)
        table.next_merge[sides.rows] = table.next_merge[node]
        table.next_merge[sides.columns] = table.next_merge[node]
        if not is_chained(table, node):
            table.next_merge[sides.rows] = node
    run(team, copy_distances, table, count_tiles(n), n * n // 8)
    for node in range(n, 2 * n - 2):
        sides = sides_of(table, node)
        rows, columns = span_of(table, sides.rows), span_of(table, sides.columns)
        if is_chained(table, node):
            join_chained(team, table, sides)
        elif sides.columns >= n:  # between two leaves, the path is the distance
            cross(team, table, sides.rows, columns)
            cross(team, table, sides.columns, rows)
        team.done += 2.0 * length(rows) * length(columns) / n / n
        team.poll()
    return 0


cdef inline Py_ssize_t best_end(
    const PathTable* table, Py_ssize_t node, Py_ssize_t place, double* paths
) noexcept nogil:
    """Return the end of the shortest path through `node` from `place`."""
    cdef Span ends = read_paths(table, node, place, paths)
    cdef Py_ssize_t end, best = ends.start if ends.start < place else ends.stop - 1
    for end in range(ends.start, ends.stop):
        if paths[end] < paths[best]:
            best = end
    return best


cdef Py_ssize_t best_join(
    Team team, const PathTable* table, Span lefts, Span rights, const double* paths,
    double goal,
) except -1 nogil:
    """Return m * n + k for the least paths[m] + distance(m, k) + paths[k].

    `goal` is that sum, but for rounding, or -1 at the root, where it is not known.
    Ties go to the pair that is side by side already.
    """
    cdef Py_ssize_t m, k, pair = (lefts.stop - 1) * table.n + rights.start
    # The margins cover another order of the same additions, and subnormal sums.
    cdef double total, best = INFINITY if goal < 0 else goal * (1 + 1e-9) + 1e-320
    for m in range(lefts.stop - 1, lefts.start - 1, -1):
        for k in range(rights.start, rights.stop):
            total = paths[m] + paths[k]
            if total < best:
                # Only the root's distances are still in the table, and so in order.
                total += cell(table, m, k)[0] if goal < 0 else distance(table, m, k)
                if total <= goal:
                    return m * table.n + k
                if total < best:
                    best, pair = total, m * table.n + k
        if m % TILE == 0:
            team.poll()
    return pair


def choose_swaps(
    const double[:, ::1] Z,
    const double[::1] distances,
    const int[::1] leaves,
    const Py_ssize_t[::1] starts,
    Team team,
):
    """Say for each row whether its children change places. The root's do not."""
    cdef Py_ssize_t row, left, right, u = 0, w = 0, m, k, pair, n = Z.shape[0] + 1
    # An odd number of cache lines spreads a column over the whole cache.
    cdef Py_ssize_t stride = 8 * ((n + 7) // 8 | 1)
    cdef double[:, ::1] cells = np.empty((n + 4, stride))
    cdef Py_ssize_t[:, ::1] scratch = np.empty((team.size, n), np.intp)
    cdef Py_ssize_t[::1] next_merge = np.empty(2 * n - 1, np.intp)
    # The first and last place of each node's part of the best path.
    cdef Py_ssize_t[:, ::1] ends = np.empty((2 * n - 1, 2), np.intp)
    result = np.zeros(n - 1, np.uint8)
    cdef unsigned char[::1] swapped = result
    cdef double* paths = &cells[n, 0]
    cdef double goal
    cdef Span lefts, rights
    cdef PathTable table
    table.cells, table.n, table.stride = &cells[0, 0], n, stride
    table.distances, table.merges = &distances[0], merges_of(Z)
    table.starts, table.leaves = &starts[0], &leaves[0]
    table.scratch, table.next_merge = &scratch[0, 0], &next_merge[0]

    with nogil:
        measure_paths(team, &table)
        for row in range(n - 2, -1, -1):
            left, right = left_of(table.merges, row), right_of(table.merges, row)
            if row == n - 2:
                # The whole path may start and end anywhere, at no cost.
                cells[n + 1, :] = 0
                cross_by_rows(team, &table, left, Span(n + 1, n + 2))
                cross_by_rows(team, &table, right, Span(n + 1, n + 2))
                lefts, rights = span_of(&table, left), span_of(&table, right)
                goal = -1
            else:
                u, w = ends[n + row, 0], ends[n + row, 1]
                swapped[row] = u > w
                u, w = min(u, w), max(u, w)
                lefts = read_paths(&table, left, u, paths)
                rights = read_paths(&table, right, w, paths)
                goal = (
                    cell(&table, u, w)
                    if sides_of(&table, n + row).rows == left
                    else cell(&table, w, u)
                )[0]
            pair = best_join(team, &table, lefts, rights, paths, goal)
            m, k = pair // n, pair % n
            if row == n - 2:
                u = best_end(&table, left, m, paths)
                w = best_end(&table, right, k, paths)
            ends[left, swapped[row]], ends[left, 1 - swapped[row]] = u, m
            ends[right, swapped[row]], ends[right, 1 - swapped[row]] = k, w
    return result.view(bool)
