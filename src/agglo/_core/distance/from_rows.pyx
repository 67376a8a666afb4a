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
from agglo._core.distance.source cimport Source, row_offset
from agglo._core.distance.tile_product cimport OneRow, WholeTile
from agglo._core.runtime.atomics cimport fetch_add
from agglo._core.runtime.threads cimport Team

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

BAND_ROWS = BAND


cdef class FromRows(Source):
    """A copy of `rows`, whose distances under `metric` are made on demand.

    The rows are C-contiguous, and float32, float64 or Boolean. Boolean ones are kept as
    bits: the metrics that count need them, and BIT_METRICS lists those that take them.
    `order` is None, or lists the rows to take. `weights` has a weight or a variance for
    each column, if the metric needs them.
    """

    cdef Panels panels

    def __init__(
        self, rows, int metric, Team team not None, const int[::1] order=None,
        const double[::1] weights=None,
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
        panels.data = self.buffers.reals(padded * panels.depth)
        panels.norms = self.buffers.reals(padded)
        if weights is not None:
            if weights.shape[0] != panels.d:
                raise ValueError("weights must have a value for each column")
            panels.weights = self.buffers.reals(panels.d)
            pack_values(panels, &weights[0], panels.weights, 1)
        self.pack(rows, NULL if order is None else &order[0], team)

    cdef int pack(self, rows, const int* order, Team team) except -1:
        cdef Py_buffer view
        cdef Py_ssize_t height = max(PACKED // (WIDTH * self.panels.d), 1) * WIDTH
        PyObject_GetBuffer(rows, &view, PyBUF_C_CONTIGUOUS)
        cdef Packing job = Packing(
            &self.panels, <const char*>view.buf, order, view.itemsize, self.n, height
        )
        try:
            with nogil:
                team.run(pack_block, &job, (self.n + height - 1) // height)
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
        self.write_rows(0, self.n, 0, &out[0], 0, team, share / out.shape[0])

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
        job.pairs_done, job.share_per_pair = 0, share_per_pair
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
            if panels.are_bits:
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
