"""Distances computed from rows, bit for bit as `pdist` computes them.

Points are packed in panels of WIDE, feature by feature, so each lane of a vector
follows one pair through the columns in order.
"""

from cython cimport floating
from libc.math cimport sqrt
from libc.string cimport memset

from agglo._core.distance.metrics cimport (
    BRAYCURTIS,
    CANBERRA,
    CHEBYSHEV,
    CITYBLOCK,
    COSINE,
    HAMMING,
    Gaps,
    LargestGap,
    Metric,
    Mismatches,
    Products,
    RelativeGaps,
    Squares,
    Step,
    Sums,
    advance,
    finish,
)
from agglo._core.distance.source cimport Source, row_offset
from agglo._core.runtime.simd cimport (
    LANES,
    doubles,
    load,
    multiply_add_doubles,
    spread,
    store,
)
from agglo._core.runtime.threads cimport Team

cdef extern from *:
    enum:
        WIDE "(AGGLO_BYTES / 4)"  # two vectors

cdef enum:
    # Four points against one panel fill the registers; BAND points fill the cache.
    BAND = 32
    ROWS = 8 * BAND
    RUN = 256

BAND_ROWS = ROWS

cdef double MINUS_ONE = -1  # a variable, or the compiler would subtract

cdef struct One:
    char unused
cdef struct Four:
    char unused
ctypedef fused Points:
    One
    Four


cdef inline void fold(
    Step* step, Points* points, doubles* totals, const double* own,
    const double* panel, Py_ssize_t start, Py_ssize_t stop,
) noexcept nogil:
    cdef int p, count = 1 if Points is One else 4
    cdef Py_ssize_t k
    cdef doubles x, left, right, minus_one = spread(MINUS_ONE)
    for k in range(start, stop):
        left, right = load(panel + k * WIDE), load(panel + k * WIDE + LANES)
        for p in range(count):
            x = spread(own[k * WIDE + p])
            totals[2 * p] = advance(step, totals[2 * p], x, left)
            if Step is Squares and LANES == 4:
                # The same difference, exactly, by the multipliers
                # since AMD's adders are all busy.
                x = multiply_add_doubles(right, minus_one, x)
                totals[2 * p + 1] = advance(step, totals[2 * p + 1], x, spread(0))
            else:
                totals[2 * p + 1] = advance(step, totals[2 * p + 1], x, right)


cdef void totals_by(
    Step* step, Points* points, const double* own, const double* panel,
    Py_ssize_t panels, Py_ssize_t d, double* out,
) noexcept nogil:
    """Total one or four neighbouring points against some panels, into rows of RUN."""
    cdef int v, vectors = 2 if Points is One else 8
    cdef Py_ssize_t _, half = d // 2
    cdef doubles[8] totals, earlier
    for _ in range(panels):
        for v in range(vectors):
            totals[v] = spread(0)
        if Step is Products:
            fold(step, points, totals, own, panel, 0, half)
            for v in range(vectors):
                earlier[v], totals[v] = totals[v], spread(0)
            fold(step, points, totals, own, panel, half, 2 * half)
            for v in range(vectors):
                totals[v] = totals[v] + earlier[v]
            fold(step, points, totals, own, panel, 2 * half, d)
        else:
            fold(step, points, totals, own, panel, 0, d)
        if Step is Sums:
            for v in range(vectors):
                earlier[v], totals[v] = totals[v], spread(0)
            fold(<Gaps*>NULL, points, totals, own, panel, 0, d)
            for v in range(vectors):
                totals[v] = totals[v] / earlier[v]
        for v in range(vectors):
            store(out + v // 2 * RUN + v % 2 * LANES, totals[v])
        panel += d * WIDE
        out += WIDE


cdef inline void totals_of(
    FromRows self, Points* points, Py_ssize_t column, Py_ssize_t first, Py_ssize_t count,
    double* out,
) noexcept nogil:
    """Total `column` against `count` columns from `first`, which starts a panel."""
    cdef const double* own = self.place(column)
    cdef const double* panel = self.place(first)
    cdef Py_ssize_t panels = (count + WIDE - 1) // WIDE
    if self.metric == CITYBLOCK:
        totals_by(<Gaps*>NULL, points, own, panel, panels, self.d, out)
    elif self.metric == CHEBYSHEV:
        totals_by(<LargestGap*>NULL, points, own, panel, panels, self.d, out)
    elif self.metric == HAMMING:
        totals_by(<Mismatches*>NULL, points, own, panel, panels, self.d, out)
    elif self.metric == CANBERRA:
        totals_by(<RelativeGaps*>NULL, points, own, panel, panels, self.d, out)
    elif self.metric == BRAYCURTIS:
        totals_by(<Sums*>NULL, points, own, panel, panels, self.d, out)
    elif self.metric >= COSINE:
        totals_by(<Products*>NULL, points, own, panel, panels, self.d, out)
    else:
        totals_by(<Squares*>NULL, points, own, panel, panels, self.d, out)


cdef class FromRows(Source):
    """A copy of finite `rows`, whose distances under `metric` are made on demand.

    `order` is None, or lists the rows to take.
    """

    cdef Metric metric
    cdef Py_ssize_t d
    cdef double* data
    cdef double* norm

    def __init__(self, rows, int metric, Team team not None, order=None):
        self.n, self.d = len(rows if order is None else order), rows.shape[1]
        self.metric = <Metric>metric
        self.cost = self.cost_before = 0.6 + 0.12 * self.d
        cdef Py_ssize_t padded = (self.n + WIDE - 1) // WIDE * WIDE
        self.data = self.buffers.reals(padded * self.d)
        self.norm = self.buffers.reals(padded)
        memset(self.place(padded - WIDE), 0, WIDE * self.d * sizeof(double))
        if rows.itemsize == 4:
            pack[float](self, rows, order, team)
        else:
            pack[double](self, rows, order, team)

    cdef inline double* place(self, Py_ssize_t column) noexcept nogil:
        return self.data + column // WIDE * WIDE * self.d + column % WIDE

    cdef inline void deliver(
        self, Py_ssize_t column, Py_ssize_t start, Py_ssize_t stop,
        const double* totals, double* out,
    ) noexcept nogil:
        finish(
            self.metric, totals, out, stop - start, self.d, self.norm[column],
            self.norm + start,
        )

    cdef void fill(
        self, Py_ssize_t column, Py_ssize_t start, Py_ssize_t stop, double* out
    ) noexcept nogil:
        cdef double[RUN] totals
        cdef Py_ssize_t first, low, high
        for first from start - start % WIDE <= first < stop by RUN:
            low, high = max(first, start), min(first + RUN, stop)
            totals_of(self, <One*>NULL, column, first, high - first, totals)
            self.deliver(column, low, high, &totals[low - first], out + low - start)
        if start <= column < stop:
            out[column - start] = 0

    cdef void keep(self, const Py_ssize_t* columns, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t c, k
        cdef double* old
        cdef double* new
        for c in range(count):
            old, new = self.place(columns[c]), self.place(c)
            for k in range(self.d):
                new[k * WIDE] = old[k * WIDE]
            self.norm[c] = self.norm[columns[c]]

    def condense(self, double[::1] out not None, Team team not None, double share):
        """Write the condensed matrix, which is `share` of the whole call's work."""
        if out.shape[0] != self.n * (self.n - 1) // 2 or self.n < 2:
            raise ValueError("out must have room for each pair")
        cdef Py_ssize_t top
        cdef double left
        with nogil:
            for top from 0 <= top < self.n by ROWS:
                self.write_rows(top, top, &out[0], 0, team)
                left = 1 - min((top + ROWS) / <double>self.n, 1.0)
                team.done = share * (1 - left * left)

    def band(
        self, Py_ssize_t top, Py_ssize_t start, double[:, ::1] out not None,
        Team team not None,
    ):
        """Write BAND_ROWS rows of the upper triangle, from column `start` on."""
        if not (
            0 <= top <= start < self.n == out.shape[1] and top % ROWS == 0
            and out.shape[0] >= min(self.n - top, ROWS)
        ):
            raise ValueError("out must have room for a band of whole rows")
        with nogil:
            self.write_rows(top, start - start % BAND, &out[0, 0], self.n, team)

    cdef int write_rows(
        self, Py_ssize_t top, Py_ssize_t left, double* out, Py_ssize_t stride, Team team
    ) except -1 nogil:
        # Blocks stay short, and a run of panels stays in the cache, however wide.
        cdef Py_ssize_t run = max(min(16384 // self.d, RUN) // WIDE, 1) * WIDE
        cdef Py_ssize_t span = max(min(2**20 // (run * self.d), 32), 1) * run
        cdef Py_ssize_t across = (self.n - left + span - 1) // span
        cdef Condensing job = Condensing(
            <void*>self, out, stride, top, left, across, run, span
        )
        return team.run(condense_tile, &job, ROWS // BAND * across)


cdef struct Condensing:
    void* panels
    double* out
    Py_ssize_t stride  # of the rows from `top`, or 0 for a whole condensed matrix
    Py_ssize_t top, left, across, run, span


cdef void condense_tile(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Condensing* job = <Condensing*>context
    cdef Py_ssize_t top = job.top + block // job.across * BAND
    cdef Py_ssize_t left = max(top, job.left) + block % job.across * job.span
    condense_band(<FromRows>job.panels, job, top, left)


cdef void condense_band(
    FromRows self, Condensing* job, Py_ssize_t top, Py_ssize_t left
) noexcept nogil:
    cdef double[4 * RUN] totals
    cdef Py_ssize_t n = self.n, first = left, stop, four, i, start, row
    while first < min(left + job.span, n):
        stop = min(first + job.run, n)
        for four in range(top, min(top + BAND, stop), 4):
            totals_of(self, <Four*>NULL, four, first, stop - first, totals)
            for i in range(four, min(four + 4, stop - 1)):
                start = max(first, i + 1)
                row = (i - job.top) * job.stride if job.stride else row_offset(n, i)
                self.deliver(
                    i, start, stop, &totals[(i - four) * RUN + start - first],
                    job.out + row + start,
                )
        first = stop


cdef int pack(
    FromRows self, const floating[:, ::1] rows, const int[::1] order, Team team
) except -1:
    cdef const floating* row
    cdef Py_ssize_t i, k, d = self.d, half = d // 2
    cdef bint dotted = self.metric >= COSINE
    cdef double* place
    cdef double[RUN] squares
    with nogil:
        for i in range(self.n):
            place, row = self.place(i), &rows[i if order is None else order[i], 0]
            if dotted:  # even columns, odd columns, then the last of an odd number
                for k in range(half):
                    place[k * WIDE] = row[2 * k]
                    place[(half + k) * WIDE] = row[2 * k + 1]
            for k in range(2 * half if dotted else 0, d):
                place[k * WIDE] = row[k]
            if i % 256 == 255 or d > 1000:
                team.poll()
        for i in range(self.n if dotted else 0):
            totals_of(self, <One*>NULL, i, i - i % WIDE, 1, squares)
            self.norm[i] = squares[i % WIDE]
            if self.metric == COSINE:
                self.norm[i] = sqrt(self.norm[i])
            if i % 256 == 255 or d > 1000:
                team.poll()
    return 0
