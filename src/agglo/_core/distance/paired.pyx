"""The distances of listed pairs of rows, with a pair in each lane of a vector."""

from libc.math cimport sqrt
from libc.stdint cimport uint8_t

from agglo._core.distance.metrics cimport (
    BRAYCURTIS,
    CANBERRA,
    CHEBYSHEV,
    CITYBLOCK,
    COSINE,
    EUCLIDEAN,
    HAMMING,
    HAVERSINE,
    SEUCLIDEAN,
    SQEUCLIDEAN,
    WEIGHTED_CITYBLOCK,
    AbsoluteDifferences,
    AbsoluteSums,
    LargestDifference,
    Metric,
    Mismatches,
    RelativeDifferences,
    Squares,
    SquaresTimesWeight,
    StandardisedSquares,
    WeightedDifferences,
    advance,
    advance_weighted,
    finish,
    is_from_products,
)
from agglo._core.distance.sphere cimport chords_to_angles
from agglo._core.runtime.simd cimport LANES, doubles, lane, load, spread, store
from agglo._core.runtime.threads cimport Team

import numpy as np

cdef enum:
    BLOCK = 1 << 18  # values of each side: a fraction of a millisecond

ctypedef fused Value:
    double
    float
    uint8_t


cdef struct Job:
    Metric metric
    const void* rows
    const double* weights
    const int* first
    const int* second
    double* out
    Py_ssize_t itemsize, d, count, per_block


cdef inline doubles add_column(
    const Job* job, Py_ssize_t k, doubles total, doubles x, doubles y
) noexcept nogil:
    """Take the metric's step. Gathering x and y takes longer than choosing it."""
    cdef Metric metric = job.metric
    if metric in (EUCLIDEAN, SQEUCLIDEAN, HAVERSINE):
        return advance(<Squares*>NULL, total, x, y)
    if metric == CITYBLOCK or metric == BRAYCURTIS:
        return advance(<AbsoluteDifferences*>NULL, total, x, y)
    if metric == CHEBYSHEV:
        return advance(<LargestDifference*>NULL, total, x, y)
    if metric == HAMMING:
        return advance(<Mismatches*>NULL, total, x, y)
    if metric == CANBERRA:
        return advance(<RelativeDifferences*>NULL, total, x, y)
    cdef doubles weight = spread(job.weights[k])
    if metric == SEUCLIDEAN:
        return advance_weighted(<StandardisedSquares*>NULL, total, x - y, weight)
    if metric == WEIGHTED_CITYBLOCK:
        return advance_weighted(<WeightedDifferences*>NULL, total, x - y, weight)
    return advance_weighted(<SquaresTimesWeight*>NULL, total, x - y, weight)


cdef inline doubles column(const Value** rows, Py_ssize_t k) noexcept nogil:
    cdef double[8] values
    cdef int i
    for i in range(LANES):
        values[i] = rows[i][k]
    return load(values)


cdef inline void measure_lanes(
    const Job* job, const Value* rows, Py_ssize_t start, Py_ssize_t count
) noexcept nogil:
    cdef const Value* first[8]
    cdef const Value* second[8]
    cdef double[8] totals
    cdef double own, other
    cdef Py_ssize_t i, k, d = job.d
    cdef doubles x, y, total = spread(0), sums = total, xx = total, yy = total
    for i in range(LANES):
        first[i] = rows + job.first[start + min(i, count - 1)] * d
        second[i] = rows + job.second[start + min(i, count - 1)] * d
    if is_from_products(job.metric):
        for k in range(d):
            x, y = column(first, k), column(second, k)
            total, xx, yy = total + x * y, xx + x * x, yy + y * y
        store(totals, total)
        for i in range(count):
            own, other = lane(xx, i), lane(yy, i)
            if job.metric == COSINE:
                own, other = sqrt(own), sqrt(other)
            finish(job.metric, &totals[i], job.out + start + i, 1, d, own, &other)
        return
    for k in range(d):
        x, y = column(first, k), column(second, k)
        total = add_column(job, k, total, x, y)
        if job.metric == BRAYCURTIS:
            sums = advance(<AbsoluteSums*>NULL, sums, x, y)
    store(totals, total / sums if job.metric == BRAYCURTIS else total)
    finish(job.metric, totals, job.out + start, count, d, 0, NULL)


cdef void measure_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef const Job* job = <Job*>context
    cdef Py_ssize_t start, count, stop = min((block + 1) * job.per_block, job.count)
    for start from block * job.per_block <= start < stop by LANES:
        count = min(stop - start, <Py_ssize_t>LANES)
        if job.itemsize == 8:
            measure_lanes(job, <const double*>job.rows, start, count)
        elif job.itemsize == 4:
            measure_lanes(job, <const float*>job.rows, start, count)
        else:
            measure_lanes(job, <const uint8_t*>job.rows, start, count)


def to_angles(double[::1] chords not None):
    """Replace Euclidean distances of unit vectors by their haversine distances."""
    if chords.shape[0]:
        with nogil:
            chords_to_angles(&chords[0], chords.shape[0])


def paired_distances(
    rows, int metric, const double[::1] weights, const int[::1] first not None,
    const int[::1] second not None, Team team not None,
):
    """Return the distance of each rows[first[i]] from rows[second[i]].

    `rows`, `metric` and `weights` are as `FromRows` takes them, but `rows` must be an
    array.
    """
    result = np.empty(first.shape[0])
    if not first.shape[0]:
        return result
    cdef double[::1] out = result
    cdef const uint8_t[:, ::1] values = rows.view(np.uint8)
    cdef Py_ssize_t d = rows.shape[1]
    cdef Job job
    job.metric, job.rows, job.itemsize = <Metric>metric, &values[0, 0], rows.itemsize
    job.first, job.second, job.out = &first[0], &second[0], &out[0]
    job.d, job.count, job.per_block = d, first.shape[0], (BLOCK // (8 * d) + 1) * 8
    if weights is not None:
        job.weights = &weights[0]
    with nogil:
        team.run(measure_block, &job, (job.count + job.per_block - 1) // job.per_block)
    return result
