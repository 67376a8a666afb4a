"""Complete the merges of a forest, so that they make a whole Z."""

from libc.math cimport INFINITY

from agglo._core.linkage.graph.pace cimport pace
from agglo._core.linkage.space cimport Merge
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.threads cimport Team
from agglo._core.structures.union_find cimport find_root


def join_parts(double[:, ::1] merges not None, Py_ssize_t made, Team team not None):
    """Fill the rows after the first `made` with merges of infinite height.

    The parts join one by one, in the order of their first observations.
    """
    cdef Py_ssize_t i, n = merges.shape[0] + 1
    if made == n - 1:
        return
    cdef Buffers buffers = Buffers()
    cdef int* parent = buffers.ints(n)
    cdef Merge* Z = <Merge*>&merges[0, 0]
    cdef int a, b
    with nogil:
        for i in range(n):
            parent[i] = i
        for i in range(made):
            a, b = find_root(parent, <int>Z[i].a), find_root(parent, <int>Z[i].b)
            parent[max(a, b)] = min(a, b)
            pace(team, i)
        for i in range(1, n):
            if parent[i] == i and made < n - 1:
                Z[made] = Merge(0, i, INFINITY, 0)
                made += 1
