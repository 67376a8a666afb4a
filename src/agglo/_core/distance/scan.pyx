"""One pass over an array, to find its range or its first bad value."""

from cython cimport floating
from libc.math cimport INFINITY, fabs, isfinite

from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.simd cimport (
    LANES,
    doubles,
    if_less,
    lane,
    larger,
    least_lane,
    prefetch,
    smaller,
    spread,
    widened,
)
from agglo._core.runtime.threads cimport Team

cdef enum:
    BLOCK = 1 << 19
    TILE = 16
    AHEAD = 8


cdef struct Range:
    double lowest, highest, tiniest
    bint finite


cdef struct Survey:
    const void* values
    Py_ssize_t count
    Range* ranges


cdef Range range_of(const floating* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    cdef floating[16] few
    if count < 2 * LANES:
        for i in range(2 * LANES):
            few[i] = values[min(i, count - 1)]
        values, count = few, 2 * LANES
    cdef doubles x, y, zero = spread(0), far = spread(INFINITY)
    cdef doubles lowest = far, highest = -far, tiniest = far, residue = zero
    for i from 0 <= i < count by 2 * LANES:
        x = widened(values + min(i, count - 2 * LANES))
        y = widened(values + min(i, count - 2 * LANES) + LANES)
        residue = residue + (x * zero + y * zero)  # NaN unless both are finite
        lowest, highest = smaller(smaller(x, y), lowest), larger(larger(x, y), highest)
        x, y = larger(x, -x), larger(y, -y)
        x = smaller(if_less(zero, x, x, far), if_less(zero, y, y, far))
        tiniest = smaller(x, tiniest)
    cdef bint finite = True
    for i in range(LANES):
        finite &= lane(residue, i) == 0
    return Range(least_lane(lowest), -least_lane(-highest), least_lane(tiniest), finite)


cdef inline void survey_block(
    Survey* job, const floating* values, Py_ssize_t block
) noexcept nogil:
    cdef Py_ssize_t start = block * BLOCK
    job.ranges[block] = range_of(values + start, min(job.count - start, BLOCK))


cdef void survey_doubles(void* job, Py_ssize_t block, int worker) noexcept nogil:
    survey_block(<Survey*>job, <const double*>(<Survey*>job).values, block)


cdef void survey_floats(void* job, Py_ssize_t block, int worker) noexcept nogil:
    survey_block(<Survey*>job, <const float*>(<Survey*>job).values, block)


cdef tuple survey_as(const floating[::1] values, Team team):
    cdef Py_ssize_t i, block, blocks = (values.shape[0] + BLOCK - 1) // BLOCK
    cdef Range part, whole = Range(INFINITY, -INFINITY, INFINITY, True)
    cdef Buffers buffers = Buffers()
    if blocks == 0:
        return 0.0, 0.0, INFINITY, -1
    cdef Survey job = Survey(
        &values[0], values.shape[0], <Range*>buffers.take(blocks, sizeof(Range))
    )
    with nogil:
        team.run(survey_floats if floating is float else survey_doubles, &job, blocks)
    for block in range(blocks):
        part = job.ranges[block]
        if not part.finite:
            for i in range(block * BLOCK, job.count):
                if not isfinite(values[i]):
                    return 0.0, 0.0, INFINITY, i
        whole.lowest = min(whole.lowest, part.lowest)
        whole.highest = max(whole.highest, part.highest)
        whole.tiniest = min(whole.tiniest, part.tiniest)
    return whole.lowest, whole.highest, whole.tiniest, -1


def survey(values, Team team not None):
    """Return (lowest, highest, least magnitude above 0, first non-finite index).

    The index is -1 if all are finite; otherwise the other three mean nothing.
    """
    if values.itemsize == 4:
        return survey_as[float](values, team)
    return survey_as[double](values, team)


cdef struct Mirror:
    const void* square
    Py_ssize_t n
    double* gaps  # the largest in each row, from its band's diagonal on


cdef inline void mirror_band(
    Mirror* job, const floating* square, Py_ssize_t band
) noexcept nogil:
    cdef Py_ssize_t i, j, n = job.n, top = band * TILE, rows = min(n - top, TILE)
    cdef const floating* below
    cdef double[TILE] gaps
    for i in range(rows):
        gaps[i] = 0
    for j in range(top, n):
        below = square + j * n + top
        for i from 0 <= i < (rows if j + AHEAD < n else 0) by 8:
            prefetch(below + AHEAD * n + i, 0, 3)
        for i in range(rows):
            gaps[i] = max(fabs(<double>square[(top + i) * n + j] - below[i]), gaps[i])
    for i in range(rows):
        job.gaps[top + i] = gaps[i]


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
        row = i if job.gaps[i] > job.gaps[row] else row
    for j in range(n - 1, -1, -1):
        if fabs(<double>square[row, j] - square[j, row]) == job.gaps[row]:
            column = j
    return job.gaps[row], row, column
