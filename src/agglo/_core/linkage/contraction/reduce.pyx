"""Make the condensed matrix of some clusters, in one pass over their members' rows.

A row holds only the pairs with later points. So the pairs between two clusters come in
two parts, one from the rows of each cluster. The lower cluster's part is written in
place. The higher cluster's part is held until a group of clusters, called a *wave*, is
done. It is then added in contiguous runs. Each sum has the same order for any threads
and CPU.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy, memset

from agglo._core.distance.source cimport Source, row_offset
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.simd cimport prefetch
from agglo._core.runtime.threads cimport Team

import numpy as np

cdef enum:
    RUN = 256  # columns that are worked on while they are in the first cache
    WAVE = 64  # clusters, so that a wave adds several whole cache lines to each row
    PAGE = 1 << 18  # distances in a huge page
    BAND = 128  # rows that one block of work finishes

# How the distances between members are combined.
cdef struct Mean:
    char unused
cdef struct MeanSquare:
    char unused
cdef struct Maximum:
    char unused
ctypedef fused Rule:
    Mean
    MeanSquare
    Maximum


cdef inline double term(Rule* rule, double share, double d) noexcept nogil:
    if Rule is Maximum:
        return d
    elif Rule is Mean:
        return share * d
    else:
        return share * (d * d)


cdef inline double combined(Rule* rule, double a, double b) noexcept nogil:
    if Rule is Maximum:
        return max(a, b)
    else:
        return a + b


@cython.final
cdef class Reduction:
    cdef Source source
    cdef bint averages, euclidean
    cdef Py_ssize_t n, m, stride, first, stop  # the wave is clusters first..stop-1
    cdef const int* label
    cdef const double* share
    cdef const double* variance
    cdef int* starts  # of each cluster among `members`, where they are in order
    cdef int* members
    cdef double* wave
    cdef double* out


cdef void add_rows(Rule* rule, Reduction job, Py_ssize_t cluster) noexcept nogil:
    """Total a cluster's rows, by the cluster of each column."""
    cdef double[RUN] spare, sums
    cdef const double* row
    cdef const double* share
    cdef const int* label
    cdef const int* members = job.members + job.starts[cluster]
    cdef double* totals = job.wave + (cluster - job.first) * job.stride
    cdef Py_ssize_t c, k, start, stop, skip, i, m = job.m
    cdef Py_ssize_t count = job.starts[cluster + 1] - job.starts[cluster]
    cdef double own
    for c in range(m):
        totals[c] = -INFINITY if Rule is Maximum else 0
    for start from members[0] + 1 <= start < job.n by RUN:
        stop = min(start + RUN, job.n)
        row = job.source.view(members[0], start, stop, spare)
        own = job.share[members[0]]
        for c in range(stop - start):
            sums[c] = term(rule, own, row[c])
        for k in range(1, count):
            i = members[k]
            if i + 1 >= stop:
                break
            skip, own = max(i + 1 - start, 0), job.share[i]
            row = job.source.view(i, start + skip, stop, spare) - skip
            for c in range(skip, stop - start):
                sums[c] = combined(rule, sums[c], term(rule, own, row[c]))
        label, share = job.label + start, job.share + start
        if Rule is not Maximum:
            for c in range(stop - start):
                sums[c] *= share[c]
        for c in range(stop - start):
            totals[label[c]] = combined(rule, totals[label[c]], sums[c])
    memcpy(
        job.out + row_offset(m, cluster) + cluster + 1, totals + cluster + 1,
        (m - cluster - 1) * sizeof(double),
    )


cdef void finish_rows(Rule* rule, Reduction job, Py_ssize_t top) noexcept nogil:
    """Add the wave's parts to a band of rows, in the wave's columns."""
    cdef Py_ssize_t i, c, start, stop = job.stop, stride = job.stride
    cdef const double* parts
    cdef const double* variance = job.variance
    cdef double* row
    for i in range(top, min(top + BAND, stop)):
        start, parts = max(job.first, i + 1), job.wave + i - job.first * stride
        row = job.out + row_offset(job.m, i + 4)
        for c from start <= c < stop + 7 by 8:
            prefetch(row + c, 1, 3)
        row = job.out + row_offset(job.m, i)
        for c in range(start, stop):
            row[c] = combined(rule, row[c], parts[c * stride])
        if Rule is MeanSquare:
            for c in range(start, stop):
                row[c] = sqrt(max(row[c] - variance[i] - variance[c], 0))


cdef void add_block(void* job, Py_ssize_t block, int worker) noexcept nogil:
    cdef Py_ssize_t cluster = (<Reduction>job).first + block
    if (<Reduction>job).averages:
        add_rows(<Mean*>NULL, <Reduction>job, cluster)
    elif (<Reduction>job).euclidean:
        add_rows(<MeanSquare*>NULL, <Reduction>job, cluster)
    else:
        add_rows(<Maximum*>NULL, <Reduction>job, cluster)


cdef void finish_block(void* job, Py_ssize_t block, int worker) noexcept nogil:
    if (<Reduction>job).averages:
        finish_rows(<Mean*>NULL, <Reduction>job, block * BAND)
    elif (<Reduction>job).euclidean:
        finish_rows(<MeanSquare*>NULL, <Reduction>job, block * BAND)
    else:
        finish_rows(<Maximum*>NULL, <Reduction>job, block * BAND)


cdef void touch_block(void* job, Py_ssize_t page, int worker) noexcept nogil:
    """Touch new pages, so that the threads do not all wait for the same page."""
    (<Reduction>job).out[page * PAGE] = 0


def reduce_matrix(
    Source source not None, method, const int[::1] labels not None,
    const double[::1] shares not None, const double[::1] variances not None,
    Team team not None,
):
    """Return the condensed distances among clusters; for Ward, among their centroids.

    Each point has its cluster's label and its share of it. Each cluster has a variance.
    """
    cdef Reduction job = Reduction()
    cdef Buffers buffers = Buffers()
    cdef Py_ssize_t i, first, n = source.n, m = variances.shape[0]
    values = np.empty(m * (m - 1) // 2)
    cdef double[::1] out = values
    job.source, job.averages, job.euclidean = source, method.averages, method.euclidean
    job.label, job.share, job.variance = &labels[0], &shares[0], &variances[0]
    # An odd number of cache lines spreads a column over all the cache's sets.
    job.n, job.m, job.stride = n, m, (m + 7) // 8 * 8 | 8
    job.starts, job.members = buffers.ints(m + 2), buffers.ints(n)
    job.wave, job.out = buffers.reals(WAVE * job.stride), &out[0]
    with nogil:
        memset(job.starts, 0, (m + 2) * sizeof(int))
        for i in range(n):
            job.starts[labels[i] + 2] += 1
        for i in range(m):
            job.starts[i + 2] += job.starts[i + 1]
        for i in range(n):
            job.members[job.starts[labels[i] + 1]] = i
            job.starts[labels[i] + 1] += 1
        team.run(touch_block, <void*>job, (out.shape[0] + PAGE - 1) // PAGE)
        for first from 0 <= first < m by WAVE:
            job.first, job.stop = first, min(first + WAVE, m)
            team.run(add_block, <void*>job, job.stop - first)
            team.run(finish_block, <void*>job, (job.stop + BAND - 1) // BAND)
    return values
