"""Find the pairs of points whose distance is within a limit, in one pass.

The pass may use *sketches*: short summaries of the rows, which give a lower bound on a
distance. A pair is a *candidate* if its bound is within the limit. Every candidate is
measured, so the result does not depend on the sketches.
"""

cimport cython
from libc.stdint cimport int16_t, int32_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

import numpy as np

from agglo._core.distance.source cimport Source
from agglo._core.distance.tile_product cimport (
    PANEL_BYTES,
    DifferentBits,
    PairProducts,
    add_tile,
    spread_words,
)
from agglo._core.linkage.vector.knn.quantize cimport Rounded, quantize
from agglo._core.runtime.atomics cimport fetch_add
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.simd cimport (
    FLOAT_LANES,
    LANES,
    at_most,
    bits_of,
    doubles,
    floats,
    floats_at_most,
    ints,
    load,
    load_floats,
    lowest_bit,
    spread,
    spread_floats,
    spread_ints,
    to_floats,
    words,
)
from agglo._core.runtime.threads cimport Team

cdef extern from * nogil:
    doubles as_doubles "(agglo_doubles)"(words vector)

cdef enum:
    ROWS = 6  # of a tile, whose twelve totals fit in sixteen registers
    # A block of work is a band of rows and a span of columns. The band passes over a
    # run of columns at a time, which stays in the cache. Each is made of whole panels.
    BAND = 96
    RUN = 256
    SPAN = 32 * RUN


cdef struct Batch:
    int count
    int[RUN] these, those


def round_rows(const double[:, ::1] rows not None):
    """Return the sketches, bases and factors of rows, as `quantize.pxd` explains."""
    cdef Py_ssize_t i, n = rows.shape[0], d = rows.shape[1]
    result = np.zeros((n, d + d % 2), np.int16), np.empty(n, "f"), np.empty(n, "f")
    cdef int16_t[:, ::1] sketches = result[0]
    cdef float[::1] base = result[1], factor = result[2]
    cdef Buffers buffers = Buffers()
    cdef double* row = buffers.reals(d + 8)
    cdef Rounded rounded
    memset(row, 0, (d + 8) * sizeof(double))
    with nogil:
        for i in range(n):
            memcpy(row, &rows[i, 0], d * sizeof(double))
            rounded = quantize(row, d, 0, &sketches[i, 0])
            base[i], factor[i] = rounded.base, rounded.factor
    return result[0].view(np.int32), result[1], result[2]


@cython.final
cdef class ClosePairs:
    """The pairs of a source's points that are at most `limit` apart.

    Without a source, the candidates are only counted.
    """

    cdef Source source
    cdef Team team
    cdef double limit
    cdef Py_ssize_t n
    # The sketches, row by row and in panels; see `use_sketches`.
    cdef list arrays
    cdef Py_ssize_t depth
    cdef bint are_bits
    cdef const uint8_t* rows
    cdef const uint8_t* panels
    cdef const int* order
    cdef const int* ends
    cdef const float* base
    cdef const float* factor
    cdef const double* allowance
    cdef float threshold
    # The current search.
    cdef Py_ssize_t top, bottom, spans, room, count
    cdef int* low
    cdef int* high
    cdef double* distances

    def __init__(self, Source source, Py_ssize_t n, double limit, Team team not None):
        self.source, self.n, self.limit, self.team = source, n, limit, team
        self.arrays = []

    cdef const void* hold(self, array) except NULL:
        """Keep a contiguous array alive, and point at it."""
        cdef const uint8_t[::1] view = array.reshape(-1).view(np.uint8)
        self.arrays.append(array)
        return &view[0]

    def use_sketches(self, sketches, base, factor, double threshold, order, ends):
        """Take the points in `order`, and pair the i-th only with those before ends[i].

        For int32 sketches from `round_rows`, a candidate's bound on its squared
        distance is at most `threshold`. For uint64 sketches, `factor` is None, and a
        candidate differs in at most base[i] + base[j] bits.
        """
        cdef Py_ssize_t width = PANEL_BYTES // sketches.itemsize
        self.depth, self.are_bits = sketches.shape[1], factor is None
        self.threshold = <float>min(threshold, 1e37) * <float>(1 + 2.0**-20)
        padded = np.pad(order, (0, BAND - self.n % BAND)).astype(np.intc)
        rows = sketches.take(padded, axis=0)
        self.order, self.rows = <int*>self.hold(padded), <uint8_t*>self.hold(rows)
        panels = rows.reshape(-1, width, self.depth).transpose(0, 2, 1).copy()
        self.panels = <uint8_t*>self.hold(panels)
        self.ends = <int*>self.hold(np.maximum.accumulate(ends).astype(np.intc))
        if self.are_bits:
            self.allowance = <double*>self.hold(base[padded].astype(np.float64))
        else:
            self.base = <float*>self.hold(base[padded])
            self.factor = <float*>self.hold(factor[padded])

    def search(self, Py_ssize_t top, Py_ssize_t bottom, Py_ssize_t room):
        """Count the pairs that start in some rows. `top` is a multiple of BAND_ROWS.

        Also return their lower points, higher points and distances, in no order. These
        arrays are complete only if the count is at most `room`.
        """
        found = np.empty(room, np.intc), np.empty(room, np.intc), np.empty(room)
        cdef int[::1] low = found[0], high = found[1]
        cdef double[::1] distances = found[2]
        self.low, self.high, self.distances = &low[0], &high[0], &distances[0]
        self.top, self.bottom = top, min(bottom, self.n)
        self.room, self.count = room, 0
        cdef Py_ssize_t end = self.ends[self.bottom - 1] if self.depth else self.n
        self.spans = (end - top) // SPAN + 1
        cdef Py_ssize_t blocks = (self.bottom - top + BAND - 1) // BAND * self.spans
        with nogil:
            self.team.run(search_block, <void*>self, blocks)
        return self.count, [part[:self.count].copy() for part in found]

    cdef void search_block(self, Py_ssize_t block) noexcept nogil:
        cdef Py_ssize_t first, i, top = self.top + block // self.spans * BAND
        cdef Py_ssize_t bottom = min(top + BAND, self.bottom)
        cdef Py_ssize_t left = top + block % self.spans * SPAN
        cdef Py_ssize_t right = self.ends[bottom - 1] if self.depth else self.n
        cdef Batch batch
        batch.count, right = 0, min(right, left + SPAN)
        if not self.depth:
            # Longer runs suit a stored matrix, which is read from memory.
            for first from left <= first < right by 8 * RUN:
                for i in range(top, bottom):
                    self.scan(i, max(first, i + 1), min(first + 8 * RUN, right))
            return
        for first from left <= first < right by RUN:
            for i from top <= i < bottom by ROWS:
                if self.are_bits:
                    self.screen_bits(i, first, min(first + RUN, right), &batch)
                else:
                    self.screen_products(i, first, min(first + RUN, right), &batch)
        self.measure(&batch)

    cdef void scan(self, int i, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef double[8 * RUN] buffer
        cdef Py_ssize_t j, k, count = stop - start
        cdef doubles limit = spread(self.limit)
        if count <= 0:
            return
        cdef const double* row = self.source.view(i, start, stop, buffer)
        for j from 0 <= j < count by LANES:
            if j + LANES > count or at_most(load(row + j), limit):
                for k in range(j, min(j + LANES, count)):
                    self.keep(i, start + k, row[k])

    cdef void screen_products(
        self, Py_ssize_t top, Py_ssize_t first, Py_ssize_t stop, Batch* batch
    ) noexcept nogil:
        cdef ints[2 * ROWS] totals
        cdef unsigned int[2 * ROWS] hits
        cdef unsigned int any_hits
        cdef floats bounds, threshold = spread_floats(self.threshold)
        cdef Py_ssize_t j, at, size = self.depth * sizeof(int32_t)
        cdef int v
        for j from first <= j < stop by 2 * FLOAT_LANES:
            for v in range(2 * ROWS):
                totals[v] = spread_ints(0)
            add_tile(
                <PairProducts*>NULL, &totals[0], ROWS, self.rows + top * size,
                self.depth, 1, self.panels + j * size, self.depth, NULL,
            )
            any_hits = 0
            for v in range(2 * ROWS):
                at = j + v % 2 * FLOAT_LANES
                bounds = (
                    load_floats(self.base + at) + spread_floats(self.base[top + v // 2])
                ) - (
                    to_floats(totals[v]) * load_floats(self.factor + at)
                    * spread_floats(self.factor[top + v // 2])
                )
                hits[v] = floats_at_most(bounds, threshold)
                any_hits |= hits[v]
            if any_hits:
                self.queue(top, j, FLOAT_LANES, hits, batch)

    cdef void screen_bits(
        self, Py_ssize_t top, Py_ssize_t first, Py_ssize_t stop, Batch* batch
    ) noexcept nogil:
        cdef words[2 * ROWS] totals
        cdef unsigned int[2 * ROWS] hits
        cdef unsigned int any_hits
        cdef Py_ssize_t j, size = self.depth * sizeof(uint64_t)
        cdef int v
        # A count that is added to the bits of 2 ** 52 is added to its value too.
        cdef double offset = 2.0**52
        for j from first <= j < stop by 2 * LANES:
            for v in range(2 * ROWS):
                totals[v] = spread_words(bits_of(offset))
            add_tile(
                <DifferentBits*>NULL, &totals[0], ROWS, self.rows + top * size,
                self.depth, 1, self.panels + j * size, self.depth, NULL,
            )
            any_hits = 0
            for v in range(2 * ROWS):
                hits[v] = at_most(
                    as_doubles(totals[v]) - spread(offset),
                    load(self.allowance + j + v % 2 * LANES)
                    + spread(self.allowance[top + v // 2]),
                )
                any_hits |= hits[v]
            if any_hits:
                self.queue(top, j, LANES, hits, batch)

    cdef void queue(
        self, Py_ssize_t top, Py_ssize_t first, int lanes, unsigned int* hits,
        Batch* batch,
    ) noexcept nogil:
        """Add a tile's candidates to a batch."""
        cdef Py_ssize_t v, i, j
        for v in range(2 * ROWS):
            while hits[v]:
                i, j = top + v // 2, first + v % 2 * lanes + lowest_bit(hits[v])
                hits[v] &= hits[v] - 1
                if i < j < self.n and j < self.ends[i]:
                    batch.these[batch.count] = min(self.order[i], self.order[j])
                    batch.those[batch.count] = max(self.order[i], self.order[j])
                    batch.count += 1
                    if batch.count == RUN:
                        self.measure(batch)

    cdef void measure(self, Batch* batch) noexcept nogil:
        cdef double[RUN] distances
        cdef int i
        if self.source is None:
            fetch_add(&self.count, batch.count)
        else:
            self.source.gather(batch.these, batch.those, batch.count, distances)
            for i in range(batch.count):
                self.keep(batch.these[i], batch.those[i], distances[i])
        batch.count = 0

    cdef inline void keep(self, int low, int high, double distance) noexcept nogil:
        cdef Py_ssize_t at
        if distance <= self.limit:
            at = fetch_add(&self.count, 1)
            if at < self.room:
                self.low[at], self.high[at], self.distances[at] = low, high, distance


cdef void search_block(void* pairs, Py_ssize_t block, int worker) noexcept nogil:
    (<ClosePairs>pairs).search_block(block)


def count_sampled(
    Source source not None, const int[::1] these not None,
    const int[::1] those not None, double limit,
):
    """Count how many of some pairs of different points are within a limit."""
    distances = np.empty(these.shape[0])
    cdef double[::1] out = distances
    source.gather(&these[0], &those[0], these.shape[0], &out[0])
    return np.count_nonzero(distances <= limit)


BAND_ROWS = BAND
