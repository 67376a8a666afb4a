"""Prim's algorithm (1957).

As in SciPy, it starts at point 0, and the lowest index wins a tie.

SciPy records each new point together with the previous one. This code records it
together with its nearest point in the tree. No step between those two points is longer
than the new step. So after a stable sort by length, both records join the same clusters
in the same order.
"""

from libc.math cimport INFINITY, NAN

from agglo._core.linkage.matrix.spans cimport padded
from agglo._core.linkage.space cimport Merge, Neighbour, report
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.threads cimport Team


cdef struct Frontier:
    # By column: its point, its distance to the tree, and its nearest point there.
    # NaN, which loses every comparison, marks the columns that have joined the tree.
    Py_ssize_t* point
    double* reach
    Py_ssize_t* parent
    Py_ssize_t newest  # the point that joined last


# Uses the edges of one column's point to lower the distances to the tree. It then finds
# the first column with the least distance. It may renumber the columns, but keeps their
# order.
ctypedef int (*Advance)(
    void* graph, Frontier* frontier, Py_ssize_t column, Neighbour* found
) except -1 nogil


cdef inline Frontier open_frontier(Buffers buffers, Py_ssize_t n, Py_ssize_t room):
    """Put n points outside the tree, among at least `room` columns."""
    cdef Py_ssize_t c
    cdef Frontier frontier
    room = padded(room)
    frontier.reach = buffers.reals(3 * room)
    frontier.parent = <Py_ssize_t*>(frontier.reach + room)
    frontier.point = frontier.parent + room
    for c in range(room):
        frontier.point[c], frontier.parent[c] = c, 0
        frontier.reach[c] = INFINITY if c < n else NAN
    return frontier


cdef inline int grow(
    Frontier* frontier, Advance advance, void* graph, Merge* edges, Py_ssize_t n,
    Team team,
) except -1 nogil:
    """Write the n - 1 edges of a minimum spanning tree, as (parent, point, length)."""
    cdef Py_ssize_t step
    cdef Neighbour found = Neighbour(0, 0)
    cdef double began = team.done
    for step in range(n - 1):
        frontier.reach[found.slot], frontier.newest = NAN, frontier.point[found.slot]
        advance(graph, frontier, found.slot, &found)
        edges[step] = Merge(
            frontier.parent[found.slot], frontier.point[found.slot], found.distance, 0
        )
        if step % 16 == 15:
            report(team, began, step, n, True)
    return 0
