"""The order of a tree's leaves with the shortest path through them.

This is the dynamic programme of Bar-Joseph and others (2001, 2003). For leaves u
and w on either side of a merge, path(u, w) is the shortest way through the merged
cluster from u to w. It is the least, over the leaves m and k that meet in the
middle, of path(u, m) + distance(m, k) + path(k, w): two min-plus products.

Leaves are named by their place in the tree as given, so a cluster is a span, and
one square table holds everything: a pair's distance until its two leaves are
merged, and their path afterward.
"""

import numpy as np

from libc.math cimport INFINITY

from agglo._core.team cimport Task, Team
from agglo._core.tree.minplus cimport TILE, Product, count_tiles, multiply_tile
from agglo._core.tree.zrow cimport Merge, left_of, merges_of, right_of, size_of

# A job of fewer steps is not worth handing to other threads.
cdef Py_ssize_t SHARED_STEPS = 20_000
# An exact scaling that keeps the sum of the largest distances finite.
cdef double SCALE = 2.0 ** -24


cdef struct Span:
    Py_ssize_t start, stop


cdef struct Table:
    double* cells
    Py_ssize_t n, stride
    const double* distances
    const Merge* merges
    const Py_ssize_t* starts  # each node's first place; so, a leaf's place
    const int* leaves  # the leaf at each place
    Py_ssize_t* scratch  # n indices for each thread
    # The job in hand.
    Product[2] products
    Span rows, columns


cdef inline Py_ssize_t length(Span span) noexcept nogil:
    return span.stop - span.start


cdef inline Span span_of(const Table* table, Py_ssize_t node) noexcept nogil:
    cdef Py_ssize_t start = table.starts[node]
    return Span(start, start + size_of(table.merges, table.n, node))


cdef inline Span far_side(
    const Table* table, Py_ssize_t node, Py_ssize_t place
) noexcept nogil:
    """Return where a path through `node` can end, if it starts at `place`."""
    if node < table.n:
        return span_of(table, node)
    cdef Span right = span_of(table, right_of(table.merges, node - table.n))
    return right if place < right.start else Span(table.starts[node], right.start)


cdef inline double* cell(const Table* table, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    return table.cells + i * table.stride + j


cdef inline const double* distances_after(
    const Table* table, Py_ssize_t leaf
) noexcept nogil:
    """Return the condensed row of `leaf`, to be indexed by a higher leaf."""
    return table.distances + leaf * (2 * table.n - leaf - 3) // 2 - 1


cdef void scatter_distances(void* context, Py_ssize_t block, int worker) noexcept nogil:
    """Copy each leaf's condensed row into its row of the table."""
    cdef Table* table = <Table*>context
    cdef Py_ssize_t leaf, other
    cdef const double* source
    cdef double* row
    for leaf in range(block * TILE, min((block + 1) * TILE, table.n)):
        source, row = distances_after(table, leaf), cell(table, table.starts[leaf], 0)
        for other in range(leaf + 1, table.n):
            row[table.starts[other]] = source[other] * SCALE


cdef void gather_distances(void* context, Py_ssize_t block, int worker) noexcept nogil:
    """Move the distances that landed below the diagonal to their cells above it."""
    cdef Table* table = <Table*>context
    cdef Py_ssize_t i, j, tile, top = block * TILE
    for tile in range(block, count_tiles(table.n)):
        for i in range(top, min(top + TILE, table.n)):
            for j in range(max(tile * TILE, i + 1), min((tile + 1) * TILE, table.n)):
                cell(table, i, j)[0] += cell(table, j, i)[0]


cdef inline Py_ssize_t tiles_of(const Product* product) noexcept nogil:
    return count_tiles(product.height) * count_tiles(product.width)


cdef void multiply(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Table* table = <Table*>context
    cdef Product* product = &table.products[0]
    if block >= tiles_of(product):
        block -= tiles_of(product)
        product += 1
    multiply_tile(product, block, table.scratch + worker * table.n)


cdef void mirror(void* context, Py_ssize_t block, int worker) noexcept nogil:
    """Copy a band of `rows` by `columns` across the diagonal."""
    cdef Table* table = <Table*>context
    cdef Py_ssize_t i, j, top = table.rows.start + block * TILE
    for j in range(table.columns.start, table.columns.stop):
        for i in range(top, min(top + TILE, table.rows.stop)):
            cell(table, j, i)[0] = cell(table, i, j)[0]


cdef int run(
    Team team, Task task, Table* table, Py_ssize_t blocks, Py_ssize_t steps
) except -1 nogil:
    cdef Py_ssize_t block
    if steps >= SHARED_STEPS:
        return team.run(task, table, blocks)
    for block in range(blocks):
        task(table, block, 0)
    return 0


cdef int cross(Team team, Table* table, Py_ssize_t node, Span outside) except -1 nogil:
    """Extend ways from `outside` into `node`, by the shortest paths through it.

    Reads the node's rows of the table, and writes across the diagonal.
    """
    cdef Py_ssize_t side, blocks = 0, steps = 0
    cdef Span entries, exits = far_side(table, node, table.starts[node])
    for side in range(1 if node < table.n else 2):
        entries, exits = exits, far_side(table, node, exits.start)
        table.products[side] = Product(
            cell(table, entries.start, outside.start),
            cell(table, entries.start, exits.start),
            cell(table, outside.start, exits.start),
            table.stride, length(entries), length(outside), length(exits),
        )
        blocks += tiles_of(&table.products[side])
        steps += length(entries) * length(outside) * length(exits)
    return run(team, multiply, table, blocks, steps // 8)


cdef int measure_paths(Team team, Table* table) except -1 nogil:
    """Fill in the paths through every cluster but the root, which needs none."""
    cdef Py_ssize_t row, left, right, pairs, n = table.n
    run(team, scatter_distances, table, count_tiles(n), n * n // 8)
    run(team, gather_distances, table, count_tiles(n), n * n // 8)
    for row in range(n - 2):
        left, right = left_of(table.merges, row), right_of(table.merges, row)
        table.rows, table.columns = span_of(table, left), span_of(table, right)
        pairs = length(table.rows) * length(table.columns)
        cross(team, table, left, table.columns)
        cross(team, table, right, table.rows)
        run(team, mirror, table, count_tiles(length(table.rows)), pairs)
        team.done += 2.0 * pairs / n / n
        team.poll()
    return 0


cdef inline Py_ssize_t best_end(
    const Table* table, Py_ssize_t node, Py_ssize_t place
) noexcept nogil:
    """Return the end of the shortest path through `node` from `place`."""
    cdef Span ends = far_side(table, node, place)
    cdef const double* paths = cell(table, place, 0)
    cdef Py_ssize_t end, best = ends.start if ends.start < place else ends.stop - 1
    for end in range(ends.start, ends.stop):
        if paths[end] < paths[best]:
            best = end
    return best


cdef (Py_ssize_t, Py_ssize_t) best_join(
    Team team, const Table* table, Span lefts, const double* to_left,
    Span rights, const double* to_right,
) except * nogil:
    """Return the m and k with the least to_left[m] + distance + to_right[k].

    Ties go to the pair that is side by side already.
    """
    cdef Py_ssize_t m, k, a, b, best_m = lefts.stop - 1, best_k = rights.start
    cdef double total, best = INFINITY
    # Only the root's distances are still in the table, where they are read in order.
    cdef bint at_root = length(lefts) + length(rights) == table.n
    for m in range(lefts.stop - 1, lefts.start - 1, -1):
        a = table.leaves[m]
        for k in range(rights.start, rights.stop):
            total, b = to_left[m] + to_right[k], table.leaves[k]
            if at_root:
                total += cell(table, m, k)[0]
            elif total < best:
                total += distances_after(table, min(a, b))[max(a, b)] * SCALE
            if total < best:
                best, best_m, best_k = total, m, k
        if m % TILE == 0:
            team.poll()
    return best_m, best_k


def choose_swaps(
    const double[:, ::1] Z,
    const double[::1] distances,
    const int[::1] leaves,
    const Py_ssize_t[::1] starts,
    Team team,
):
    """Say for each row whether its children change places. The root's do not."""
    cdef Py_ssize_t row, left, right, u, w, m, k, n = Z.shape[0] + 1
    # An odd number of cache lines spreads a column over the whole cache.
    cdef Py_ssize_t stride = 8 * ((n + 7) // 8 | 1)
    cdef double[:, ::1] cells = np.zeros((n, stride))
    cdef Py_ssize_t[:, ::1] scratch = np.empty((team.size, n), np.intp)
    cdef double[::1] shortest = np.empty(n)
    # The first and last place of each node's part of the best path.
    cdef Py_ssize_t[:, ::1] ends = np.empty((2 * n - 1, 2), np.intp)
    result = np.zeros(n - 1, np.uint8)
    cdef unsigned char[::1] swapped = result
    cdef Table table
    table.cells, table.n, table.stride = &cells[0, 0], n, stride
    table.distances, table.merges = &distances[0], merges_of(Z)
    table.starts, table.leaves, table.scratch = &starts[0], &leaves[0], &scratch[0, 0]

    with nogil:
        measure_paths(team, &table)
        for row in range(n - 2, -1, -1):
            left, right = left_of(table.merges, row), right_of(table.merges, row)
            if row == n - 2:
                for m in range(n):
                    k = best_end(&table, left if m < starts[right] else right, m)
                    shortest[m] = cells[m, k]
                    team.poll()
                m, k = best_join(
                    team, &table, span_of(&table, left), &shortest[0],
                    span_of(&table, right), &shortest[0],
                )
                u, w = best_end(&table, left, m), best_end(&table, right, k)
            else:
                u, w = ends[n + row, 0], ends[n + row, 1]
                swapped[row] = u > w
                u, w = min(u, w), max(u, w)
                m, k = best_join(
                    team, &table, far_side(&table, left, u), &cells[u, 0],
                    far_side(&table, right, w), &cells[w, 0],
                )
            ends[left, swapped[row]], ends[left, 1 - swapped[row]] = u, m
            ends[right, swapped[row]], ends[right, 1 - swapped[row]] = k, w
    return result.view(bool)
