"""The square table for optimal leaf ordering, and the cell of each pair in it.

Each leaf is named by its place in the given tree, so a cluster is a span of places. A
pair's cell holds its distance until the two leaves are merged. After that it holds the
length of their shortest path. The cell is in the row of the leaf on the smaller side of
that merge. So a few leaves can join a large cluster without reading down a column.
"""

from agglo._core.tree.minplus cimport Product
from agglo._core.tree.zrow cimport Merge, left_of, right_of, size_of


cdef struct Span:
    Py_ssize_t start, stop


cdef struct Sides:
    # The children of a merge: the one that gives its cells' rows, and the other.
    Py_ssize_t rows, columns


cdef struct PathTable:
    double* cells  # n rows, then a few spare ones
    Py_ssize_t n, stride
    const double* distances
    const Merge* merges
    const Py_ssize_t* starts  # each node's first place; so, a leaf's place
    const int* leaves  # the leaf at each place
    # The lowest merge above each node with distances to copy to its rows, or -1.
    Py_ssize_t* next_merge
    Py_ssize_t* scratch  # n indices for each thread
    # The current job.
    Product[2] products
    Span rows, columns
    Py_ssize_t gate, first_gate


cdef inline Py_ssize_t length(Span span) noexcept nogil:
    return span.stop - span.start


cdef inline Span span_of(const PathTable* table, Py_ssize_t node) noexcept nogil:
    cdef Py_ssize_t start = table.starts[node]
    return Span(start, start + size_of(table.merges, table.n, node))


cdef inline Sides sides_of(const PathTable* table, Py_ssize_t node) noexcept nogil:
    """The root's rows are its left child's, whatever the sizes."""
    cdef Py_ssize_t n = table.n
    cdef Py_ssize_t left = left_of(table.merges, node - n)
    cdef Py_ssize_t right = right_of(table.merges, node - n)
    cdef bint heavier = size_of(table.merges, n, left) > size_of(table.merges, n, right)
    return Sides(right, left) if heavier and node < 2 * n - 2 else Sides(left, right)


cdef inline Span far_side(
    const PathTable* table, Py_ssize_t node, Py_ssize_t place
) noexcept nogil:
    """Return where a path through `node` can end, if it starts at `place`."""
    if node < table.n:
        return span_of(table, node)
    cdef Span right = span_of(table, right_of(table.merges, node - table.n))
    return right if place < right.start else Span(table.starts[node], right.start)


cdef inline double* cell(
    const PathTable* table, Py_ssize_t i, Py_ssize_t j
) noexcept nogil:
    return table.cells + i * table.stride + j


cdef inline Span read_paths(
    const PathTable* table, Py_ssize_t node, Py_ssize_t place, double* paths
) noexcept nogil:
    """Write paths[end] for each end of a path through `node` from `place`."""
    cdef Span ends = far_side(table, node, place)
    cdef Py_ssize_t end
    if node < table.n:
        paths[place] = 0
    elif table.starts[sides_of(table, node).columns] == ends.start:
        for end in range(ends.start, ends.stop):
            paths[end] = cell(table, place, end)[0]
    else:
        for end in range(ends.start, ends.stop):
            paths[end] = cell(table, end, place)[0]
    return ends


cdef inline double distance(
    const PathTable* table, Py_ssize_t i, Py_ssize_t j
) noexcept nogil:
    """Read the condensed matrix, scaled exactly so that no path's sum overflows.

    The scale allows for 2 ** 24 leaves, far more than the table has room for.
    """
    cdef size_t a = min(table.leaves[i], table.leaves[j])
    cdef size_t b = max(table.leaves[i], table.leaves[j])
    return table.distances[a * (2 * table.n - a - 3) // 2 + b - 1] * 2.0 ** -24
