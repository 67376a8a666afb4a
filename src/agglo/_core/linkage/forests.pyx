"""Cut merges off at a height, and complete those of a forest to make a whole Z."""

from libc.math cimport INFINITY

from agglo._core.linkage.graph.pace cimport pace
from agglo._core.linkage.space cimport Merge
from agglo._core.runtime.arrays cimport rows_of_tree
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.threads cimport Team
from agglo._core.structures.union_find cimport find_root


def keep_low(merges, double ceiling, double limit, bint will_sort):
    """Move the finite merges up to `ceiling` to the front, and count them.

    A height above `limit` is lowered to it. Unless the merges will be sorted, they end
    at the first one that is too high.
    """
    cdef Py_ssize_t i, kept = 0, count = len(merges)
    cdef Merge* Z = <Merge*>rows_of_tree(merges, count + 1)
    with nogil:
        for i in range(count):
            if Z[i].height <= ceiling and Z[i].height < INFINITY:
                Z[kept] = Merge(Z[i].a, Z[i].b, min(Z[i].height, limit), 0)
                kept += 1
            elif not will_sort:
                break
    return kept


def join_parts(merges, Py_ssize_t made, Team team not None):
    """Fill the rows after the first `made` with merges of infinite height.

    The parts join one by one, in the order of their first observations.
    """
    cdef Py_ssize_t i, n = len(merges) + 1
    if made == n - 1:
        return
    cdef Buffers buffers = Buffers()
    cdef int* parent = buffers.ints(n)
    cdef Merge* Z = <Merge*>rows_of_tree(merges, n)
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
