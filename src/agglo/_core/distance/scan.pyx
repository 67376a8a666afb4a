"""One pass over an array, to find its range or its first bad value."""

from cython cimport floating
from libc.math cimport INFINITY, fabs, isfinite

from agglo._core.distance.extremes cimport (
    Extremes,
    is_finite,
    no_extremes,
    overall_range,
    take_in,
)
from agglo._core.runtime.arrays cimport Floats, floats_in
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.simd cimport prefetch
from agglo._core.runtime.threads cimport Task, Team

cdef enum:
    BLOCK = 1 << 19  # values in one block of work: under a millisecond
    # A run is read while one this far ahead is fetched, which doubles the speed.
    RUN = 256
    LEAD = 1024
    # The check of symmetry takes TILE rows at a time, so that it reads whole cache
    # lines from below the diagonal. It prefetches AHEAD rows ahead.
    TILE = 16
    AHEAD = 8


cdef struct Survey:
    const void* values
    Py_ssize_t count
    Extremes* parts


cdef inline void survey_block(
    Survey* job, const floating* values, Py_ssize_t block
) noexcept nogil:
    cdef Py_ssize_t start, i, stop = min((block + 1) * BLOCK, job.count)
    job.parts[block] = no_extremes()
    for start from block * BLOCK <= start < stop by RUN:
        for i from start + LEAD <= i < min(start + LEAD + RUN, stop) by 8:
            prefetch(values + i, 0, 3)
        take_in(job.parts + block, values + start, min(stop - start, RUN))


cdef void survey_doubles(void* job, Py_ssize_t block, int worker) noexcept nogil:
    survey_block(<Survey*>job, <const double*>(<Survey*>job).values, block)


cdef void survey_floats(void* job, Py_ssize_t block, int worker) noexcept nogil:
    survey_block(<Survey*>job, <const float*>(<Survey*>job).values, block)


def survey(values, Team team not None):
    """Return (lowest, highest, least magnitude above 0, first non-finite index).

    The index is -1 if all are finite; otherwise the other three mean nothing.
    """
    cdef Floats found = floats_in(values, False)
    cdef Py_ssize_t i, block, blocks = (found.count + BLOCK - 1) // BLOCK
    cdef bint is_narrow = found.itemsize == 4
    cdef Task task = survey_floats if is_narrow else survey_doubles
    cdef Extremes only
    cdef Survey job = Survey(found.start, found.count, &only)
    cdef Buffers buffers
    if blocks == 0:
        return 0.0, 0.0, INFINITY, -1
    if blocks == 1:  # too short to be worth a buffer, or releasing the GIL
        task(&job, 0, 0)
    else:
        buffers = Buffers()
        job.parts = <Extremes*>buffers.take(blocks, sizeof(Extremes))
        with nogil:
            team.run(task, &job, blocks)
    for block in range(blocks):
        if not is_finite(job.parts + block):
            for i in range(block * BLOCK, job.count):
                if not isfinite(
                    (<float*>job.values)[i] if is_narrow else (<double*>job.values)[i]
                ):
                    return 0.0, 0.0, INFINITY, i
    return overall_range(job.parts, blocks)


cdef struct Mirror:
    const void* square
    Py_ssize_t n
    double* largest  # the largest in each row, from its band's diagonal on


cdef inline double difference(double a, double b) noexcept nogil:
    """Return |a - b|, or infinity instead of NaN."""
    return fabs(a - b) if fabs(a - b) < INFINITY else INFINITY


cdef inline void mirror_band(
    Mirror* job, const floating* square, Py_ssize_t band
) noexcept nogil:
    cdef Py_ssize_t i, j, n = job.n, top = band * TILE, rows = min(n - top, TILE)
    cdef const floating* below
    cdef double[TILE] largest
    for i in range(rows):
        largest[i] = 0
    for j in range(top, n):
        below = square + j * n + top
        for i from 0 <= i < (rows if j + AHEAD < n else 0) by 8:
            prefetch(below + AHEAD * n + i, 0, 3)
        for i in range(rows):
            largest[i] = max(
                difference(square[(top + i) * n + j], below[i]), largest[i]
            )
    for i in range(rows):
        job.largest[top + i] = largest[i]


cdef void mirror_doubles(void* job, Py_ssize_t band, int worker) noexcept nogil:
    mirror_band(<Mirror*>job, <const double*>(<Mirror*>job).square, band)


cdef void mirror_floats(void* job, Py_ssize_t band, int worker) noexcept nogil:
    mirror_band(<Mirror*>job, <const float*>(<Mirror*>job).square, band)


def asymmetry(const floating[:, ::1] square, Team team not None):
    """Return the largest |square[i, j] - square[j, i]|, with its i and j."""
    cdef Py_ssize_t i, j, row = 0, column = 0, n = square.shape[0]
    cdef Buffers buffers = Buffers()
    cdef Mirror job = Mirror(&square[0, 0], n, buffers.reals(n))
    with nogil:
        team.run(
            mirror_floats if floating is float else mirror_doubles, &job,
            (n + TILE - 1) // TILE,
        )
    for i in range(n):
        row = i if job.largest[i] > job.largest[row] else row
    for j in range(n - 1, -1, -1):
        if difference(square[row, j], square[j, row]) == job.largest[row]:
            column = j
    return job.largest[row], row, column
