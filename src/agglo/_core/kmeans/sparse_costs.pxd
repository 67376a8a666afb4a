"""The costs of sparse rows at dense centres, in time proportional to their entries.

A cost is |x|² + |c|² - 2 x·c. If that subtraction loses too many digits, the cost is
computed in another way. It is then the sum of the squared differences in the row's
columns, plus the centre's squared length in the other columns. The centre's whole
squared length is kept as two doubles, so that enough digits are left.
"""

from libc.math cimport INFINITY

from agglo._core.kmeans.exact_sums cimport accumulate
from agglo._core.kmeans.points cimport Arena, RowData, cost, round_up
from agglo._core.runtime.simd cimport (
    LANES,
    doubles,
    least_lane,
    load,
    prefetch,
    smaller,
    spread,
    store,
)

cdef enum:
    PANEL = 8  # centres in a cache line
    VECTORS = 8  # of products, kept in registers while a row is read
    AHEAD = 12  # entries, whose columns are fetched early
    # A cost that is this many times less than |x|² has lost ten bits, and is redone.
    CANCELLED = 1024


cdef struct Norm:
    # A centre's scaled, squared length.
    double high, low


cdef struct Transposed:
    # Centres side by side, so that one column of all centres is in a few cache lines.
    Py_ssize_t k, span  # span is k, rounded up to whole panels
    double* columns  # [d][span]
    # Their norms. The padding's is infinite.
    double* highs
    double* lows


cdef inline int start_transposed(
    Transposed* centres, Py_ssize_t k, Py_ssize_t d, Arena arena
) except -1:
    cdef Py_ssize_t c
    centres.k, centres.span = k, round_up(k, PANEL)
    centres.columns = <double*>arena.zeros(8 * d * centres.span)
    centres.highs = <double*>arena.zeros(8 * centres.span)
    centres.lows = <double*>arena.zeros(8 * centres.span)
    for c in range(k, centres.span):
        centres.highs[c] = INFINITY
    return 0


cdef inline void add_square(Norm* norm, double scaled) noexcept nogil:
    accumulate(&norm.high, &norm.low, scaled * scaled)


cdef inline Norm norm_of(const RowData* view, const double* centre) noexcept nogil:
    """Return the centre's norm for `cost_at`. Only sparse rows need it."""
    cdef Norm norm = Norm(0, 0)
    cdef Py_ssize_t j
    for j in range(view.d if view.is_sparse else 0):
        add_square(&norm, centre[j] * view.scale)
    return norm


cdef inline double sparse_cost(
    const RowData* view, Py_ssize_t i, const double* centre, Py_ssize_t step, Norm norm
) noexcept nogil:
    """Return row i's cost at a centre whose values are `step` apart.

    `covered` is summed in the norm's order, so a row at its centre costs exactly 0.
    """
    cdef Norm covered = Norm(0, 0)
    cdef Py_ssize_t e
    cdef double value, difference, total = 0
    for e in range(view.sparse.starts[i], view.sparse.starts[i + 1]):
        value = centre[view.sparse.columns[e] * step]
        difference = (view.sparse.values[e] - value) * view.scale
        total += difference * difference
        add_square(&covered, value * view.scale)
    return total + max((norm.high - covered.high) + (norm.low - covered.low), 0)


cdef inline double cost_at(
    const RowData* view, Py_ssize_t i, const double* x, const double* centre, Norm norm
) noexcept nogil:
    """Return the cost of row i, dense or sparse. `x` is what `row_of` gives for it."""
    if view.is_sparse:
        return sparse_cost(view, i, centre, 1, norm)
    return cost(view, x, centre)


cdef inline double all_costs(
    const RowData* view, Py_ssize_t i, const Transposed* centres, double* costs
) noexcept nogil:
    """Write row i's cost at each centre and its padding, and return the least."""
    cdef const int* columns = view.sparse.columns
    cdef Py_ssize_t start = view.sparse.starts[i], stop = view.sparse.starts[i + 1]
    cdef Py_ssize_t last = view.sparse.starts[view.n] - 1, span = centres.span
    cdef Py_ssize_t first, count, e, v, c
    cdef const double* column
    cdef const double* later
    cdef doubles[VECTORS] products
    cdef doubles found, least = spread(INFINITY)
    cdef double x, square = 0
    for first from 0 <= first < span by VECTORS * LANES:
        count, square = (span - first) // LANES, 0
        for v in range(VECTORS):
            products[v] = spread(0)
        for e in range(start, stop):
            x = view.sparse.values[e] * view.scale
            square += x * x
            column = centres.columns + columns[e] * span + first
            later = centres.columns + columns[min(e + AHEAD, last)] * span + first
            for v in range(VECTORS):
                if v < count:
                    products[v] += spread(x) * load(column + v * LANES)
                    if v * LANES % PANEL == 0:
                        prefetch(later + v * LANES, 0, 3)
        for v in range(VECTORS):
            if v < count:
                c = first + v * LANES
                found = products[v] * spread(view.scale)
                found = (load(centres.highs + c) - (found + found)) + spread(square)
                store(costs + c, found)
                least = smaller(least, found)
    cdef double best = least_lane(least)
    if best * CANCELLED >= square:
        return best
    best = INFINITY
    for c in range(centres.k):
        if costs[c] * CANCELLED < square:
            costs[c] = sparse_cost(
                view, i, centres.columns + c, span,
                Norm(centres.highs[c], centres.lows[c]),
            )
        best = min(best, costs[c])
    return best
