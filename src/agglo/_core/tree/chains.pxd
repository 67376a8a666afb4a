"""Optimal leaf ordering for clusters that grow by a few leaves at a time.

Such clusters are common in single linkage. The few leaves that joined last are the
cluster's *gates*: every path through the cluster starts or ends at one. If the cluster
grew as a chain, a path that ends deep inside it is long, so most distances need not be
read. A merge with it then costs little more than writing its paths. Its distances are
not copied to the table, but are read when needed.

In the two tasks, `table.rows` is the smaller side of the merge. `table.columns` is the
larger side without its gates.
"""

from libc.math cimport INFINITY

from agglo._core.runtime.simd cimport LANES, at_most, load, lowest_bit, spread
from agglo._core.tree.pathtable cimport (
    Span,
    PathTable,
    cell,
    distance,
    length,
    sides_of,
    span_of,
)

cdef enum:
    FEW = 12  # leaves; each gate costs a pass over the merge's cells
    # After this many joins by a few leaves, a cluster is taken for a chain.
    LINKS = 8
    BAND = 8  # rows in a block


cdef inline bint joins_few(const PathTable* table, Py_ssize_t node) noexcept nogil:
    return node >= table.n and length(span_of(table, sides_of(table, node).rows)) <= FEW


cdef inline bint is_chained(const PathTable* table, Py_ssize_t node) noexcept nogil:
    """Say whether a merge goes through gates. The root's paths are not needed."""
    cdef Py_ssize_t _, link = node
    for _ in range(1 if joins_few(table, node) else LINKS):
        link = sides_of(table, link).columns
        if not joins_few(table, link):
            return False
    return node < 2 * table.n - 2


cdef inline double shortest_way(
    const PathTable* table, Py_ssize_t place, Span ends, const double* paths
) noexcept nogil:
    """Return the least distance(place, end) + paths[end]."""
    cdef Py_ssize_t first, end, whole = ends.stop - 1 - (length(ends) - 1) % LANES
    cdef double best = INFINITY
    cdef unsigned int candidates
    # The newest leaves, which end the shortest paths, are at either end of the span.
    for end in range(whole, ends.stop):
        best = min(best, distance(table, place, end) + paths[end])
    for first from ends.start <= first < whole by LANES:
        candidates = at_most(load(paths + first), spread(best))
        while candidates:
            end = first + lowest_bit(candidates)
            candidates &= candidates - 1
            best = min(best, distance(table, place, end) + paths[end])
    return best


cdef inline void approach_gate(
    void* context, Py_ssize_t block, int worker
) noexcept nogil:
    """In spare rows 2 and 3, write the ways to the gate: direct, and from within."""
    cdef const PathTable* table = <PathTable*>context
    cdef const double* paths = cell(table, table.gate, 0)
    cdef Py_ssize_t u, top = table.rows.start + block * BAND
    for u in range(top, min(top + BAND, table.rows.stop)):
        cell(table, table.n + 2, u)[0] = distance(table, u, table.gate)
        cell(table, table.n + 3, u)[0] = shortest_way(table, u, table.columns, paths)


cdef inline void pass_gate(void* context, Py_ssize_t block, int worker) noexcept nogil:
    """Write the paths by the gate, from those two ways in spare rows 0 and 1."""
    cdef const PathTable* table = <PathTable*>context
    cdef const double* paths = cell(table, table.gate, 0)
    cdef Py_ssize_t u, w, top = table.rows.start + block * BAND
    cdef Span ends = table.columns
    cdef bint first = table.gate == table.first_gate
    cdef double* out
    cdef double entry
    for u in range(top, min(top + BAND, table.rows.stop)):
        out, entry = cell(table, u, 0), cell(table, table.n, u)[0]
        out[table.gate] = cell(table, table.n + 1, u)[0]
        for w in range(ends.start, ends.stop):
            out[w] = entry + paths[w] if first else min(out[w], entry + paths[w])
