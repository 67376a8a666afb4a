"""The distances among some of the points of a square matrix, in any order."""

cimport cython

from agglo._core.distance.source cimport Source
from agglo._core.runtime.simd cimport prefetch
from agglo._core.runtime.threads cimport Team

cdef enum:
    LINE = 8  # distances in a cache line
    # A whole row is fetched in order if at least one in this many values is wanted.
    SPARSEST = 8


@cython.final
cdef class Subset(Source):
    """The `points` of a symmetric matrix, which is read in place.

    A point's distances all lie in its own row, so their order costs little.
    """

    cdef const double[:, ::1] square
    cdef int* point

    def __init__(
        self, const double[:, ::1] square not None,
        const Py_ssize_t[::1] points not None,
    ):
        cdef Py_ssize_t c
        self.square, self.n = square, points.shape[0]
        self.cost = self.cost_before = 0.9
        self.point = self.buffers.ints(self.n)
        for c in range(self.n):
            if not 0 <= points[c] < min(square.shape[0], square.shape[1]):
                raise IndexError("each point must have a row and a column")
            self.point[c] = points[c]

    cdef void fill(
        self, Py_ssize_t column, Py_ssize_t start, Py_ssize_t stop, double* out
    ) noexcept nogil:
        cdef const int* point = self.point
        cdef const double* row = &self.square[point[column], 0]
        cdef Py_ssize_t c, width = self.square.shape[1]
        if SPARSEST * (stop - start) >= width:
            for c from 0 <= c < width by LINE:
                prefetch(row + c, 0, 3)
        for c in range(start, stop):
            out[c - start] = row[point[c]]

    cdef void keep(self, const Py_ssize_t* columns, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t c
        for c in range(count):
            self.point[c] = self.point[columns[c]]


cdef struct Copying:
    void* source
    double* out
    Py_ssize_t n, band


cdef void copy_band(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Copying* job = <Copying*>context
    cdef Py_ssize_t i
    for i in range(block * job.band, min((block + 1) * job.band, job.n)):
        (<Source>job.source).fill(i, 0, job.n, job.out + i * job.n)


def write_square(
    Source source not None, double[:, ::1] out not None, Team team not None
):
    """Copy all the distances of a source into a square matrix."""
    if not out.shape[0] == out.shape[1] == source.n:
        raise ValueError("out must have a row and a column for each point")
    # Bands of at most 64 rows are enough to even out the threads' load.
    cdef Py_ssize_t band = min(source.rows_per_block(), 64)
    cdef Copying job = Copying(<void*>source, &out[0, 0], source.n, band)
    with nogil:
        team.run(copy_band, &job, (job.n + band - 1) // band)
