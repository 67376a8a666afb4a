"""The edges of a graph, from the entries of its sparse matrix."""

from libc.string cimport memset

from agglo._core.linkage.graph.pace cimport pace
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.threads cimport Team

import numpy as np


def distinct_edges(
    int n, const int[::1] rows not None, const int[::1] columns not None,
    Team team not None,
):
    """Return the lower and the higher end of each edge, in a condensed matrix's order.

    Loops and repeats are dropped. Two counting sorts do it in linear time.
    """
    cdef Py_ssize_t e, entries = min(rows.shape[0], columns.shape[0])
    cdef Buffers buffers = Buffers()
    cdef int* by_high = buffers.ints(n + 1)
    cdef int* by_low = buffers.ints(n + 1)
    cdef int* seen = buffers.ints(n)
    cdef int* lows = buffers.ints(entries)
    cdef int i, j, start = 0, count = 0
    with nogil:
        memset(by_high, 0, (n + 1) * sizeof(int))
        memset(by_low, 0, (n + 1) * sizeof(int))
        memset(seen, 0, n * sizeof(int))
        for e in range(entries):
            i, j = min(rows[e], columns[e]), max(rows[e], columns[e])
            if i < 0 or j >= n:
                raise ValueError(f"The graph has an entry outside it, at ({i}, {j}).")
            by_high[j + 1] += i != j
            pace(team, e)
        for j in range(n):
            by_high[j + 1] += by_high[j]
        for e in range(entries):
            i, j = min(rows[e], columns[e]), max(rows[e], columns[e])
            if i != j:
                lows[by_high[j]] = i
                by_high[j] += 1
            pace(team, e)
        for j in range(n):
            for e in range(start, by_high[j]):
                i = lows[count] = lows[e]
                by_low[i + 1] += seen[i] != j
                count += seen[i] != j
                seen[i] = j
                pace(team, e)
            start, by_high[j] = by_high[j], count
        for i in range(n):
            by_low[i + 1] += by_low[i]

    ends = np.empty((2, count), np.intc)
    cdef int[::1] low = ends[0], high = ends[1]
    with nogil:
        start = 0
        for j in range(n):
            for e in range(start, by_high[j]):
                i = lows[e]
                low[by_low[i]], high[by_low[i]] = i, j
                by_low[i] += 1
                pace(team, e)
            start = by_high[j]
    return ends[0], ends[1]


def locate(
    const int[::1] indptr not None, const int[::1] indices not None,
    const int[::1] rows not None, const int[::1] columns not None, Team team not None,
):
    """Return where a sorted CSR matrix stores each of some entries, or -1.

    SciPy's indexing gives 0 both for a stored zero and for a missing entry. It may also
    scan a whole long row.
    """
    found = np.empty(rows.shape[0], np.intc)
    cdef int[::1] places = found
    cdef Py_ssize_t e, start, stop, middle
    with nogil:
        for e in range(rows.shape[0]):
            start, stop = indptr[rows[e]], indptr[rows[e] + 1]
            while stop - start > 1:
                middle = (start + stop) >> 1
                if indices[middle] <= columns[e]:
                    start = middle
                else:
                    stop = middle
            places[e] = start if start < stop and indices[start] == columns[e] else -1
            pace(team, e)
    return found
