"""The distances among some of the points of a square matrix, in any order."""

cimport cython

from agglo._core.distance.source cimport Source
from agglo._core.runtime.simd cimport prefetch
from agglo._core.runtime.threads cimport Team

cdef enum:
    LINE = 8  # distances in a cache line
    AHEAD = 256  # distances; the CPU's own prefetching stops at the end of each page


@cython.final
cdef class Subset(Source):
    """Some different `points` of a symmetric matrix, which is read in place."""

    cdef const double[:, ::1] square
    cdef Py_ssize_t width  # the columns that are kept
    cdef int* point  # by column
    cdef int* column_of  # by point, or -1
    # The kept points in ascending order, in which memory is read, and their columns.
    cdef int* ascending
    cdef int* place

    def __init__(
        self, const double[:, ::1] square not None,
        const Py_ssize_t[::1] points not None,
    ):
        cdef Py_ssize_t c, n = points.shape[0]
        self.square, self.n, self.width = square, n, n
        self.cost = self.cost_before = 0.9
        self.point = self.buffers.ints(3 * n + square.shape[1])
        self.ascending, self.place = self.point + n, self.point + 2 * n
        self.column_of = self.point + 3 * n
        for c in range(n):
            if not 0 <= points[c] < min(square.shape[0], square.shape[1]):
                raise IndexError("each point must have a row and a column")
            self.point[c] = points[c]
        if self.sort_points() != n:
            raise ValueError("the points must differ")

    cdef Py_ssize_t sort_points(self) noexcept nogil:
        """Fill `ascending` and `place`, and count the different points."""
        cdef Py_ssize_t i, count = 0
        for i in range(self.square.shape[1]):
            self.column_of[i] = -1
        for i in range(self.width):
            self.column_of[self.point[i]] = i
        for i in range(self.square.shape[1]):
            if self.column_of[i] >= 0:
                self.ascending[count], self.place[count] = i, self.column_of[i]
                count += 1
        return count

    cdef void fill(
        self, Py_ssize_t column, Py_ssize_t start, Py_ssize_t stop, double* out
    ) noexcept nogil:
        cdef const double* row = &self.square[self.point[column], 0]
        cdef const int* point = self.point
        cdef const int* place = self.place
        cdef Py_ssize_t c
        if stop - start < self.width:
            if start == 0 or start == column + 1 < stop - 1:  # the rest is wanted too
                for c from 0 <= c < self.square.shape[1] by LINE:
                    prefetch(row + c, 0, 3)
            for c in range(start, stop):
                out[c - start] = row[point[c]]
            return
        point = self.ascending
        for c from 0 <= c < AHEAD by LINE:
            prefetch(row + c, 0, 3)
        for c in range(stop):
            prefetch(row + point[c] + AHEAD, 0, 3)
            out[place[c]] = row[point[c]]

    cdef void keep(self, const Py_ssize_t* columns, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t c
        for c in range(count):
            self.point[c] = self.point[columns[c]]
        self.width = count
        self.sort_points()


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
