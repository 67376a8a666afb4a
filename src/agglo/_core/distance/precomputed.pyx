"""Distances read in place from a condensed or square matrix."""

from cython cimport floating
from libc.math cimport ldexp

from agglo._core.distance.source cimport Source, row_offset
from agglo._core.distance.taking cimport take
from agglo._core.runtime.arrays cimport Floats, floats_in
from agglo._core.runtime.simd cimport prefetch

cdef enum:
    # Reading down a column misses the cache at each step, so prefetch this far ahead. A
    # core can wait for about a hundred misses at once, and retired columns cause no
    # miss.
    AHEAD = 160
    STEP = 4  # distances in one turn of that loop
    # A pass over whole rows prefetches this many distances ahead.
    LEAD = 512
    # Typical sizes of a core's own cache, and of the one that it shares.
    CACHED_BYTES = 1 << 20
    LAST_CACHE_BYTES = 1 << 25

CACHE_BYTES = LAST_CACHE_BYTES


cdef class Precomputed(Source):
    """A checked, contiguous float32 or float64 matrix of the distances of n points.

    Of a square one only the upper triangle is read, unless it is exactly
    `symmetric`. A `clamp` of 1 reads values below 0 as 0, and -1 those above 0.
    """

    cdef readonly object values
    # Whether `values` is a float64 condensed matrix that needs no correction.
    cdef readonly bint is_plain
    # Whether they are scaled or clamped as they are read.
    cdef readonly bint is_corrected
    cdef int shift, clamp
    cdef const double* wide
    cdef const float* narrow
    cdef bint is_narrow, is_square, symmetric, cached
    cdef Py_ssize_t* point
    cdef Py_ssize_t* offset

    def __init__(
        self, values, Py_ssize_t n, int exponent=0, int clamp=0,
        bint symmetric=False,
    ):
        cdef Py_ssize_t i
        cdef Floats found = floats_in(values, False)
        self.values, self.n = values, n
        self.exponent = self.shift = exponent
        self.clamp, self.symmetric = clamp, symmetric
        self.is_narrow = found.itemsize == 4
        self.is_square = found.count == n * n
        self.is_corrected = clamp or exponent
        self.is_plain = not (self.is_narrow or self.is_square or self.is_corrected)
        self.narrow, self.wide = <float*>found.start, <double*>found.start
        self.cached = found.count * found.itemsize < CACHED_BYTES
        self.cost = 0.5 if self.cached else 0.9
        self.cost_before = self.cost
        if not symmetric and found.count * found.itemsize > LAST_CACHE_BYTES:
            self.cost_before = 3.5  # a cache miss that overlaps with a hundred others
        self.point = self.buffers.indices(2 * n)
        self.offset = self.point + n
        for i in range(n):
            self.point[i], self.offset[i] = i, self.offset_of(i)

    cdef inline Py_ssize_t offset_of(self, Py_ssize_t i) noexcept nogil:
        return i * self.n if self.is_square else row_offset(self.n, i)

    cdef void fill(
        self, Py_ssize_t column, Py_ssize_t start, Py_ssize_t stop, double* out
    ) noexcept nogil:
        if self.is_narrow:
            read(self, self.narrow, column, start, stop, out - start)
        else:
            read(self, self.wide, column, start, stop, out - start)
        if start <= column < stop:
            out[column - start] = 0
        self.correct(out, stop - start)

    cdef inline void correct(self, double* out, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t c
        if self.shift:
            for c in range(count):
                out[c] = ldexp(out[c], self.shift)
        if self.clamp:
            for c in range(count):
                out[c] = out[c] if self.clamp * out[c] > 0 else 0

    cdef const double* view(
        self, Py_ssize_t column, Py_ssize_t start, Py_ssize_t stop, double* spare
    ) noexcept nogil:
        cdef Py_ssize_t at = self.offset_of(column) + start
        # The caller works through a row in order, so prefetch the next part.
        cdef Py_ssize_t first = 0 if start == column + 1 else LEAD
        cdef Py_ssize_t c, last = min(stop + LEAD, self.n) - start
        if self.is_narrow:
            for c from first <= c < last by 16:
                prefetch(&self.narrow[at] + c, 0, 3)
        else:
            for c from first <= c < last by 8:
                prefetch(&self.wide[at] + c, 0, 3)
        if self.is_narrow or self.is_corrected:
            self.fill(column, start, stop, spare)
            return spare
        return &self.wide[at]

    cdef void gather(
        self, const int* these, const int* those, Py_ssize_t count, double* out
    ) noexcept nogil:
        cdef Py_ssize_t i, at
        for i in range(count):
            at = self.offset_of(min(these[i], those[i])) + max(these[i], those[i])
            out[i] = self.narrow[at] if self.is_narrow else self.wide[at]
        self.correct(out, count)

    cdef void retire(self, Py_ssize_t column) noexcept nogil:
        # All retired columns share one address, which stays in the cache.
        self.offset[column] = self.offset_of(0)

    cdef void keep(self, const Py_ssize_t* columns, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t c
        for c in range(count):
            self.point[c] = self.point[columns[c]]
            self.offset[c] = self.offset[columns[c]]


cdef inline void read(
    Precomputed self, const floating* values, Py_ssize_t column, Py_ssize_t start,
    Py_ssize_t stop, double* out,
) noexcept nogil:
    cdef const Py_ssize_t* point = self.point
    cdef const Py_ssize_t* offset = self.offset
    cdef Py_ssize_t c, i = point[column], own = self.offset_of(i)
    cdef Py_ssize_t above = min(stop, column)
    cdef const floating* top = values + i
    if not self.symmetric:
        if not self.cached:
            for c in range(start, min(start + AHEAD, above)):
                prefetch(top + offset[c], 0, 3)
            while start + AHEAD + STEP <= above:
                for c in range(STEP):
                    prefetch(top + offset[start + AHEAD + c], 0, 3)
                    out[start + c] = top[offset[start + c]]
                start += STEP
        for c in range(start, above):
            out[c] = top[offset[c]]
        start = max(start, column + 1)
    take(values + own, point + start, stop - start, out + start, not self.cached)
