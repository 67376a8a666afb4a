"""Distances computed from rows, bit for bit as SciPy's `pdist` computes them."""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport uint8_t
from libc.string cimport memcpy, memset

from agglo._core.distance.metrics cimport Metric, finish, is_from_products
from agglo._core.distance.panels cimport (
    HEIGHT,
    MOST_HEIGHT,
    RUN,
    WIDTH,
    Panels,
    pack_values,
    place_of,
    set_norms,
    total,
)
from agglo._core.distance.rows cimport Rows, open_rows, read_values
from agglo._core.distance.source cimport Source, row_offset
from agglo._core.distance.tile_product cimport OneRow, WholeTile
from agglo._core.runtime.atomics cimport fetch_add
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.threads cimport Team

from numpy import ndarray

cdef enum:
    # A strip of rows is compared with a run of other rows that has at most CACHED
    # values. Both then stay in the second cache.
    STRIP = 32
    CACHED = 16384
    BAND = 8 * STRIP  # rows that one call of `band` writes
    # Values that a block packs: a few times as long as starting a thread takes.
    PACKED = 1 << 17
    # A block of distances must be long enough to be worth a thread, and short enough
    # for Ctrl-C. These times are in nanoseconds, as `cost` estimates them. Tiles are
    # several times faster than that estimate.
    SHORTEST_BLOCK = 400_000
    LONGEST_BLOCK = 8_000_000
    # Few enough that threads seldom wait on one new page; enough to even out the load.
    BLOCKS_PER_THREAD = 16
    LINE = 8  # values in a cache line

BAND_ROWS = BAND


def room_needed(Py_ssize_t n, Py_ssize_t depth):
    """Count the values that hold both a copy of n rows and their condensed matrix.

    The matrix is written in bands, and overwrites only rows that are done. After a
    band, m rows are left. Their copy takes m * depth values, and their distances
    m (m - 1) / 2. The difference is largest at m = depth.
    """
    padding = (BAND + 2 * LINE) * depth + LINE  # a panel has at most 2 * LINE rows
    return n * (n - 1) // 2 + depth * (depth + 1) // 2 + padding


cdef class FromRows(Source):
    """A copy of `rows`, whose distances under `metric` are made on demand.

    The rows are a `RowView`, or are C-contiguous and float32, float64 or Boolean.
    Boolean ones are kept as bits: the metrics that count need them, and BIT_METRICS
    lists those that take them. `order` is None, or lists the rows to take. `weights`
    has a weight or a variance for each column, if the metric needs them.

    The copy is made at the end of `room`, if that is given. `condense` may then write
    to the start of `room`, after which the copy is no longer valid.
    """

    cdef Panels panels
    cdef double[::1] room

    def __init__(
        self, rows, int metric, Team team not None, const int[::1] order=None,
        const double[::1] weights=None, double[::1] room=None,
    ):
        cdef Panels* panels = &self.panels
        self.n, panels.d = rows.shape
        if order is not None:
            self.n = order.shape[0]
        panels.metric, panels.are_bits = <Metric>metric, rows.itemsize == 1
        panels.depth = (panels.d + 63) // 64 if panels.are_bits else panels.d
        # A rough time for one distance: a fixed part, and a part for each value.
        self.cost = self.cost_before = 0.6 + 0.12 * panels.depth
        cdef Py_ssize_t padded = (self.n + WIDTH - 1) // WIDTH * WIDTH
        self.room = room
        if room is None:
            panels.data = self.buffers.reals(padded * panels.depth)
        elif room.shape[0] < room_needed(self.n, panels.depth):
            raise ValueError("room is too small for the rows and their distances")
        else:
            panels.data = &room[0] + room.shape[0] - padded * panels.depth
            panels.data -= <size_t>panels.data // sizeof(double) % LINE
        panels.norms = self.buffers.reals(padded)
        if weights is not None:
            if weights.shape[0] != panels.d:
                raise ValueError("weights must have a value for each column")
            panels.weights = self.buffers.reals(panels.d)
            pack_values(panels, &weights[0], panels.weights, 1)
        self.pack(rows, NULL if order is None else &order[0], team)

    cdef int pack(self, rows, const int* order, Team team) except -1:
        cdef Py_ssize_t height = max(PACKED // (WIDTH * self.panels.d), 1) * WIDTH
        cdef Py_ssize_t blocks = (self.n + height - 1) // height
        cdef Packing job
        cdef Py_buffer view
        cdef Buffers buffers
        job.panels, job.order, job.n, job.height = &self.panels, order, self.n, height
        job.spare = NULL
        if not isinstance(rows, ndarray):
            open_rows(&job.view, rows)
            buffers, rows = Buffers(), rows.values
            job.spare = buffers.reals(team.size * self.panels.d)
        PyObject_GetBuffer(rows, &view, PyBUF_C_CONTIGUOUS)
        job.rows, job.itemsize = <const char*>view.buf, view.itemsize
        try:
            with nogil:
                team.run(pack_block, &job, blocks)
        finally:
            PyBuffer_Release(&view)
        return 0

    cdef void fill(
        self, Py_ssize_t column, Py_ssize_t start, Py_ssize_t stop, double* out
    ) noexcept nogil:
        cdef double[RUN] totals
        cdef Py_ssize_t first, low, high
        for first from start - start % WIDTH <= first < stop by RUN:
            low, high = max(first, start), min(first + RUN, stop)
            self.total_row(column, first, high - first, totals)
            deliver(
                &self.panels, column, low, high, &totals[low - first], out + low - start
            )
        if start <= column < stop:
            out[column - start] = 0

    cdef void total_row(
        self, Py_ssize_t row, Py_ssize_t first, Py_ssize_t count, double* out
    ) noexcept nogil:
        # As a method it is not inlined into `fill`, where its loops lack registers.
        total(<OneRow*>NULL, &self.panels, row, first, count, out)

    cdef void keep(self, const Py_ssize_t* columns, Py_ssize_t count) noexcept nogil:
        cdef Panels* panels = &self.panels
        cdef Py_ssize_t c, k
        cdef double* old
        cdef double* new
        for c in range(count):
            old, new = place_of(panels, columns[c]), place_of(panels, c)
            for k in range(panels.depth if old != new else 0):
                memcpy(new + k * WIDTH, old + k * WIDTH, sizeof(double))  # maybe bits
            panels.norms[c] = panels.norms[columns[c]]

    def condense(self, double[::1] out not None, Team team not None, double share):
        """Write the condensed matrix, which is `share` of the whole call's work."""
        if out.shape[0] != self.n * (self.n - 1) // 2 or self.n < 2:
            raise ValueError("out must have room for each pair")
        cdef Py_ssize_t top, n = self.n, band = n if self.room is None else BAND
        for top in range(0, n, band):
            self.write_rows(
                top, min(top + band, n), top, &out[0], 0, team, share / out.shape[0]
            )

    def band(
        self, Py_ssize_t top, Py_ssize_t start, double[:, ::1] out not None,
        Team team not None,
    ):
        """Write BAND_ROWS rows of the upper triangle, from column `start` on."""
        cdef Py_ssize_t bottom = min(top + BAND, self.n)
        if not (
            0 <= top <= start < self.n == out.shape[1] and top % BAND == 0
            and out.shape[0] >= bottom - top
        ):
            raise ValueError("out must have room for a band of whole rows")
        self.write_rows(top, bottom, start - start % STRIP, &out[0, 0], self.n, team, 0)

    cdef int write_rows(
        self, Py_ssize_t top, Py_ssize_t bottom, Py_ssize_t left, double* out,
        Py_ssize_t stride, Team team, double share_per_pair,
    ) except -1:
        cdef Writing job
        job.panels, job.team = &self.panels, <void*>team
        job.out, job.stride = out, stride
        job.n, job.top, job.bottom, job.left = self.n, top, bottom, left
        job.pairs_done = row_offset(self.n, top) + top + 1
        job.share_per_pair = share_per_pair
        job.run = max(min(CACHED // self.panels.depth, RUN) // WIDTH, 1) * WIDTH

        cdef Py_ssize_t width = self.n - left
        cdef double work = self.cost * width * (bottom - top)
        work = max(work / (BLOCKS_PER_THREAD * team.size), SHORTEST_BLOCK)
        cdef Py_ssize_t pairs = <Py_ssize_t>(min(work, LONGEST_BLOCK) / self.cost)
        job.height = max(pairs // (STRIP * width), 1) * STRIP
        job.span = (pairs // (STRIP * job.run) + 1) * job.run
        job.across = (width + job.span - 1) // job.span
        cdef Py_ssize_t down = (bottom - top + job.height - 1) // job.height
        with nogil:
            team.run(write_block, &job, down * job.across)
        return 0


cdef inline void deliver(
    const Panels* panels, Py_ssize_t row, Py_ssize_t start, Py_ssize_t stop,
    const double* totals, double* out,
) noexcept nogil:
    finish(
        panels.metric, totals, out, stop - start, panels.d, panels.norms[row],
        panels.norms + start,
    )


cdef struct Packing:
    const Panels* panels
    const char* rows
    const int* order
    Py_ssize_t itemsize, n, height
    # For a `RowView`, each worker has a spare row. Otherwise `spare` is NULL.
    Rows view
    double* spare


cdef void pack_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Packing* job = <Packing*>context
    cdef const Panels* panels = job.panels
    cdef const char* values
    cdef double* place
    cdef Py_ssize_t first, i, row, top = block * job.height
    for first from top <= first < min(top + job.height, job.n) by WIDTH:
        if first + WIDTH > job.n:
            memset(place_of(panels, first), 0, WIDTH * panels.depth * sizeof(double))
        for i in range(first, min(first + WIDTH, job.n)):
            row, place = job.order[i] if job.order else i, place_of(panels, i)
            values = job.rows + row * panels.d * job.itemsize
            if job.spare != NULL:
                read_values(&job.view, row, 0, panels.d, job.spare + worker * panels.d)
                pack_values(panels, job.spare + worker * panels.d, place, WIDTH)
            elif panels.are_bits:
                pack_values(panels, <const uint8_t*>values, place, WIDTH)
            elif job.itemsize == sizeof(float):
                pack_values(panels, <const float*>values, place, WIDTH)
            else:
                pack_values(panels, <const double*>values, place, WIDTH)
        if is_from_products(panels.metric):
            set_norms(panels, first)


cdef struct Writing:
    const Panels* panels
    void* team
    double* out
    Py_ssize_t stride  # of the rows from `top`, or 0 for a whole condensed matrix
    Py_ssize_t n, top, bottom, left
    # A block has `height` rows and `span` columns, which it takes `run` at a time.
    Py_ssize_t height, span, run, across
    Py_ssize_t pairs_done
    double share_per_pair


cdef void write_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Writing* job = <Writing*>context
    cdef Py_ssize_t top = job.top + block // job.across * job.height
    cdef Py_ssize_t bottom = min(top + job.height, job.bottom)
    cdef Py_ssize_t left = max(top, job.left) + block % job.across * job.span
    cdef Py_ssize_t right = min(left + job.span, job.n)
    cdef Py_ssize_t strip, first, pairs = 0, run = job.run
    for strip from top <= strip < bottom by STRIP:
        for first from max(left, strip) <= first < right by run:
            pairs += write_run(job, strip, first, min(first + run, right))
    pairs += fetch_add(&job.pairs_done, pairs)
    if worker == 0 and job.share_per_pair:
        (<Team>job.team).done = pairs * job.share_per_pair


cdef Py_ssize_t write_run(
    const Writing* job, Py_ssize_t strip, Py_ssize_t left, Py_ssize_t right
) noexcept nogil:
    """Write a strip's distances to the later rows of a run, and count them."""
    cdef double[MOST_HEIGHT * RUN] totals
    cdef Py_ssize_t top, first, i, start, row, pairs = 0
    for top from strip <= top < min(strip + STRIP, right - 1) by HEIGHT:
        first = max(left, top - top % WIDTH)
        total(<WholeTile*>NULL, job.panels, top, first, right - first, totals)
        for i in range(top, min(top + HEIGHT, right - 1)):
            start = max(first, i + 1)
            row = (i - job.top) * job.stride if job.stride else row_offset(job.n, i)
            deliver(
                job.panels, i, start, right, &totals[(i - top) * RUN + start - first],
                job.out + row + start,
            )
            pairs += right - start
    return pairs
