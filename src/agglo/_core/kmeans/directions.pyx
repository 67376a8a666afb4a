"""Scale dense or sparse rows to length 1, with the same bits on any CPU."""

from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t

from agglo._core.kmeans.points cimport (
    RowData,
    ScaledRows,
    address,
    count_blocks,
    row_of,
    scale_for,
)
from agglo._core.runtime.simd cimport bits_of, from_bits
from agglo._core.runtime.threads cimport Team

import numpy as np


cdef struct Job:
    RowData view
    Py_ssize_t block_rows
    double* out
    char* is_zero


cdef inline bint normalise(
    const double* x, const int* columns, Py_ssize_t count, double* out
) noexcept nogil:
    """Write x divided by its length, and say whether the length is 0.

    `columns` may be NULL.
    """
    cdef Py_ssize_t e, part, whole = 0 if columns else count // 8 * 8
    cdef int64_t largest = 0
    cdef double[8] sums = [0, 0, 0, 0, 0, 0, 0, 0]  # column j adds to sum j % 8
    for e in range(count):
        largest = max(largest, bits_of(fabs(x[e])))
    cdef double value, scale = scale_for(from_bits(largest))
    for e in range(0, whole, 8):
        for part in range(8):
            value = x[e + part] * scale
            sums[part] += value * value
    for e in range(whole, count):
        value = x[e] * scale
        sums[(columns[e] if columns else e) & 7] += value * value
    for part in range(4):
        sums[part] += sums[part + 4]
    cdef double length = sqrt((sums[0] + sums[2]) + (sums[1] + sums[3]))
    for e in range(count):
        out[e] = x[e] * scale / (length if largest else 1)
    return largest == 0


cdef void normalise_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef const RowData* view = &job.view
    cdef Py_ssize_t i, at, start = block * job.block_rows
    for i in range(start, min(start + job.block_rows, view.n)):
        if view.is_sparse:
            at = view.sparse.starts[i]
            job.is_zero[i] = normalise(
                view.sparse.values + at, view.sparse.columns + at,
                view.sparse.starts[i + 1] - at, job.out + at,
            )
        else:
            at = i * view.d
            job.is_zero[i] = normalise(
                row_of(view, i, job.out + at), NULL, view.d, job.out + at
            )


def unit_values(ScaledRows points, Team team):
    """Return the float64 values of the unit rows, and a flag for each zero row."""
    cdef Job job
    job.view = points.view
    values = points.rows.values if job.view.is_sparse else points.rows
    out, is_zero = np.empty(values.shape), np.empty(job.view.n, bool)
    job.out, job.is_zero = <double*>address(out), <char*>address(is_zero)
    job.block_rows = 2**16 // (values.size // job.view.n + 1) + 1
    with nogil:
        team.run(normalise_block, &job, count_blocks(job.view.n, job.block_rows))
    return out, is_zero
