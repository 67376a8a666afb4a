"""Clusters rounded to 16 bits, and the keys that their products give.

A *column* stands for a centroid or, if clusters are scored by their members, for a
point. Values are taken from an origin among the data. Integer products and unfused
float32 arithmetic give the same keys on every CPU.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int16_t, int32_t, uint64_t
from libc.string cimport memcpy, memset

from agglo._core.distance.rows cimport read_values
from agglo._core.distance.tile_product cimport place_in_panels
from agglo._core.linkage.vector.centroids cimport Clusters, variance_of
from agglo._core.linkage.vector.knn.products cimport PANEL, ROWS, TILE, multiply
from agglo._core.linkage.vector.knn.quantize cimport Rounded, quantize
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.simd cimport (
    FLOAT_LANES,
    floats,
    floats_at_most,
    if_less_floats,
    load_floats,
    load_ints,
    lowest_bit,
    spread_floats,
    store_floats,
    to_floats,
)
from agglo._core.structures.top_k cimport TopK, add

cdef enum:
    FLAG_WORDS = TILE >> 6  # with a bit for each column of a tile


cdef struct Columns:
    Py_ssize_t d, words  # of one column
    Py_ssize_t width, room  # the columns in use, and in whole panels
    double magnify
    double* origin
    int* column_of
    # By column. `quantize.pxd` explains the first four, and `centroids.pyx` h.
    int32_t* panels
    float* base
    float* factor
    float* error
    float* h
    float* filters  # of each column's list, while all are made
    int* slot_at
    double* scratch  # for each worker, room to round one row


cdef inline int open_columns(
    Columns* self, Clusters clusters, const double* origin, double magnify,
    Buffers buffers,
) except -1:
    """Give each cluster a column, which is not yet written."""
    cdef Py_ssize_t slot, d = clusters.d, words = (d + 1) // 2
    cdef Py_ssize_t room = (clusters.n + PANEL - 1) // PANEL * PANEL
    cdef Py_ssize_t spare = clusters.team.size * 2 * (d + 16)
    self.d, self.words, self.width, self.room = d, words, clusters.n, room
    self.magnify, self.origin = magnify, buffers.reals(d)
    self.panels = <int32_t*>buffers.ints(room * words)
    self.scratch = buffers.reals(spare)
    self.base = <float*>buffers.take(5 * room, sizeof(float))
    self.factor, self.error = self.base + room, self.base + 2 * room
    self.h, self.filters = self.base + 3 * room, self.base + 4 * room
    self.slot_at, self.column_of = buffers.ints(room), buffers.ints(room)
    memset(self.base, 0, 5 * room * sizeof(float))
    memset(self.scratch, 0, spare * sizeof(double))
    memset(self.panels + (room - PANEL) * words, 0, PANEL * words * sizeof(int32_t))
    memcpy(self.origin, origin, d * sizeof(double))
    for slot in range(clusters.n):
        self.slot_at[slot] = self.column_of[slot] = slot
    return 0


cdef inline float filter_for(float cutoff) noexcept nogil:
    """Return a cutoff for the quick test, which rounds otherwise than a key does."""
    return cutoff * <float>(1 + 2.0**-20) if cutoff > 0 else -INFINITY


cdef inline void write_column(
    Columns* self, Clusters clusters, Py_ssize_t column, int worker
) noexcept nogil:
    cdef Py_ssize_t k, slot = self.slot_at[column]
    cdef double* row = self.scratch + worker * 2 * (self.d + 16)
    cdef int16_t* integers = <int16_t*>(row + self.d + 16)
    cdef int32_t* place = place_in_panels(self.panels, self.words, column)
    cdef double variance = 0
    if clusters.by_members:
        read_values(&clusters.rows, slot, 0, self.d, row)
        for k in range(self.d):
            row[k] -= self.origin[k]
    else:
        clusters.locate(slot, self.origin, row, 1)
        variance = variance_of(clusters, slot) * (self.magnify * self.magnify)
    for k in range(self.d):
        row[k] *= self.magnify
    cdef Rounded rounded = quantize(row, self.d, variance, integers)
    for k in range(self.words):
        memcpy(place + k * PANEL, integers + 2 * k, sizeof(int32_t))
    self.base[column], self.factor[column] = rounded.base, rounded.factor
    self.error[column] = rounded.error
    self.h[column] = <float>clusters.half_inverse_size(slot)


cdef inline void drop_column(Columns* self, Py_ssize_t slot) noexcept nogil:
    """Move the last column into the place of a slot's."""
    self.width -= 1
    cdef Py_ssize_t k, gone = self.column_of[slot], last = self.width
    cdef int32_t* hole = place_in_panels(self.panels, self.words, gone)
    cdef const int32_t* moved = place_in_panels(self.panels, self.words, last)
    for k in range(self.words):
        hole[k * PANEL] = moved[k * PANEL]
    self.base[gone], self.factor[gone] = self.base[last], self.factor[last]
    self.error[gone], self.h[gone] = self.error[last], self.h[last]
    self.slot_at[gone] = self.slot_at[last]
    self.column_of[self.slot_at[gone]] = gone


cdef inline void take_row(
    Columns* self, int32_t* band, int row, Py_ssize_t column
) noexcept nogil:
    cdef const int32_t* place = place_in_panels(self.panels, self.words, column)
    cdef Py_ssize_t k
    band += row // ROWS * ROWS * self.words + row % ROWS
    for k in range(self.words):
        band[k * ROWS] = place[k * PANEL]


cdef inline void fill_tile(
    Columns* self, const int32_t* band, Py_ssize_t top, Py_ssize_t many,
    Py_ssize_t first, Py_ssize_t count, int32_t* tile,
) noexcept nogil:
    """Multiply the next of a band's `many` rows, from `top`, by some columns."""
    cdef const int32_t* panel = place_in_panels(self.panels, self.words, first)
    multiply(many - top, band + top * self.words, panel, count, self.words, tile)


cdef inline floats bounds(
    Columns* self, const int32_t* products, Py_ssize_t first, floats base, floats factor
) noexcept nogil:
    """Bound the squared distances from a row to a vector of columns."""
    return (load_floats(self.base + first) + base) - (
        to_floats(load_ints(products)) * load_floats(self.factor + first) * factor
    )


cdef inline void collect(
    Columns* self, const int32_t* products, Py_ssize_t first, Py_ssize_t count,
    Py_ssize_t column, TopK* kept, TopK* others, const int* component,
) noexcept nogil:
    """Add columns to a row's list, and the row to theirs, unless `others` is NULL.

    Unless `component` is NULL, points of the row's own are passed over.
    """
    cdef bint both_ways = others != NULL
    cdef floats base = spread_floats(self.base[column]), squares, sums
    cdef floats factor = spread_floats(self.factor[column])
    cdef floats h = spread_floats(self.h[column])
    cdef floats own = spread_floats(filter_for(kept.cutoff)), limit = own
    cdef const float* others_h = self.h + first
    cdef const float* filters = self.filters + first
    cdef float[TILE] all_squares
    cdef uint64_t[FLAG_WORDS] flags
    cdef uint64_t hits = 0
    cdef Py_ssize_t i, j
    cdef int slot = self.slot_at[column], other
    cdef float key
    # Few columns pass, so they are first flagged in a loop without branches.
    for i in range(FLAG_WORDS):
        flags[i] = 0
    for i from 0 <= i < count by FLOAT_LANES:
        squares = bounds(self, products + i, first + i, base, factor)
        sums = load_floats(others_h + i) + h
        if both_ways:
            limit = if_less_floats(
                own, load_floats(filters + i), load_floats(filters + i), own
            )
        store_floats(&all_squares[i], squares)
        hits = floats_at_most(squares, limit * sums)
        flags[i // 64] |= hits << i % 64
    for i from 0 <= i < count by 64:
        hits = flags[i // 64]
        while hits:
            j = i + lowest_bit(hits)
            hits &= hits - 1
            if j >= count:
                return
            other = self.slot_at[first + j]
            if other == slot or (
                component != NULL
                and component[other] == component[slot]
            ):
                continue
            key = max(all_squares[j], <float>0) / (others_h[j] + self.h[column])
            add(kept, other, key)
            if both_ways and key <= filters[j]:
                add(others + first + j, slot, key)
                self.filters[first + j] = filter_for(others[first + j].cutoff)
