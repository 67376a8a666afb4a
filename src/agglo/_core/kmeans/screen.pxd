"""Find nearest centres in float32, and decide the uncertain cases in float64.

A tile holds one row in each lane. Its scores are |x|² + |c|² - 2xc, relative to an
origin among the centres. A small amount is added to keep them positive. With u = 2 **
-24 and γ = (3d + 9)u, rounding moves a score by at most γ(|x|² + |c|²) <= 3γ|x|² +
2γ·cost (as in Higham 2002). The same bound holds for cityblock scores, with |x| in
place of |x|².

A label is accepted only if its upper bound is below the lower bound of every other
centre. So it is always the label that `cost` gives.
"""

from libc.math cimport INFINITY, fabs, ldexp, sqrtf
from libc.stdint cimport INT32_MAX, int32_t
from libc.string cimport memcpy

from agglo._core.distance.metrics cimport AbsoluteDifferences
from agglo._core.distance.tile_product cimport FusedProducts, add_tile
from agglo._core.kmeans.points cimport RowData, as_distance, cost, prefetch_row, row_of
from agglo._core.kmeans.quantized cimport UNDERFLOW, approximate
from agglo._core.kmeans.transpose cimport MAX_TILE, TILE, transpose
from agglo._core.runtime.simd cimport (
    FLOAT_LANES,
    abs_floats,
    as_floats,
    as_ints,
    floats,
    ints,
    larger_ints,
    load_floats,
    multiply_add,
    smaller_ints,
    spread_floats,
    spread_ints,
    store_floats,
    store_ints,
)

cdef enum:
    GROUP = 4  # centres scored together


cdef struct Centres:
    Py_ssize_t k, stride
    double* exact  # [k][d]
    double* origin
    float* approx  # [k, padded to GROUP][stride]: scaled, less the origin
    float* norms  # what each centre adds to a score
    float* lengths  # distances from the origin
    # The low bits of a score are replaced by the number of its centre.
    int32_t label_bits
    # γ, and the share of a score that rounding and those bits may be.
    float gamma, relative_error


cdef struct Tile:
    float* columns  # [d][TILE]
    float* scores  # [k, padded to GROUP][TILE]
    double* spare  # one row
    int32_t[MAX_TILE] labels
    # Bounds on the distance to the nearest centre, and to any other.
    float[MAX_TILE] upper, lower
    # How much of a score may be padding or rounding, besides a share of it.
    float[MAX_TILE] rounding


cdef struct Nearest:
    int32_t label
    double best, second
    float least_skipped


cdef inline void set_precision(Centres* centres, Py_ssize_t d) noexcept nogil:
    centres.label_bits = 1
    while centres.label_bits < centres.k - 1:
        centres.label_bits = 2 * centres.label_bits + 1
    centres.gamma = ldexp(3 * d + 9, -24)
    # Each unit of the label's bits is at most 2 ** -23 of a score; it is counted twice.
    centres.relative_error = 3 * centres.gamma + ldexp(centres.label_bits + 5, -22)
    if centres.relative_error > 0.25:
        centres.gamma = INFINITY  # float32 proves nothing: compare every row exactly


cdef inline void choose_origin(Centres* centres, const RowData* view) noexcept nogil:
    """Take the centre nearest to the mean of all, so that an outlier has no effect."""
    cdef Py_ssize_t c, j, middle = 0, d = view.d
    cdef double distance, best = INFINITY, share = 1.0 / centres.k
    for j in range(d):
        centres.origin[j] = 0
    for c in range(centres.k):
        for j in range(d):
            centres.origin[j] += centres.exact[c * d + j] * share
    for c in range(centres.k):
        distance = cost(view, centres.exact + c * d, centres.origin)
        if distance < best:
            middle, best = c, distance
    memcpy(centres.origin, centres.exact + middle * d, d * sizeof(double))


cdef inline void prepare_centre(
    Centres* centres, const RowData* view, Py_ssize_t c
) noexcept nogil:
    cdef const double* centre = centres.exact + c * view.d
    cdef double norm = cost(view, centre, centres.origin)
    approximate(view, centres.origin, centre, centres.approx + c * centres.stride)
    centres.norms[c] = 0 if view.cityblock else norm
    centres.lengths[c] = as_distance(view, norm)


cdef inline void fill_tile(
    const Centres* centres,
    const RowData* view,
    Py_ssize_t start,
    const int32_t* rows,
    double factor,
    float* columns,
) noexcept nogil:
    """Write float32 rows start + rows[:TILE] times `factor`; prefetch the next."""
    cdef const char* data = view.data + start * view.row_bytes
    cdef int r
    for r in range(TILE):
        prefetch_row(view, start + rows[TILE + r])
    factor *= view.scale
    if view.is_float32:
        transpose(centres.origin, <const float*>data, view.d, rows, factor, columns)
    else:
        transpose(centres.origin, <const double*>data, view.d, rows, factor, columns)


cdef inline void score_tile(
    const Centres* centres, Tile* tile, Py_ssize_t d, bint cityblock
) noexcept nogil:
    """Score every centre; leave the best two scores in `upper` and `lower`."""
    cdef Py_ssize_t group, first, c, j, half, stride = centres.stride
    cdef const float* columns = tile.columns
    cdef const float* approx
    cdef float* scores = tile.scores
    cdef floats norm
    cdef floats[2] x, base
    cdef floats[2 * GROUP] score
    cdef ints key, keep = spread_ints(~centres.label_bits)
    cdef ints[2] best, second
    for half in range(2):
        base[half] = spread_floats(0)
        best[half] = second[half] = spread_ints(INT32_MAX)
    # For Euclidean scores the tile holds -2x, so a quarter of its square is |x|².
    for j in range(d):
        for half in range(2):
            x[half] = load_floats(columns + j * TILE + half * FLOAT_LANES)
            if cityblock:
                base[half] = base[half] + abs_floats(x[half])
            else:
                base[half] = multiply_add(
                    x[half], x[half] * spread_floats(0.25), base[half]
                )
    for half in range(2):
        x[half] = base[half] * spread_floats(3 * centres.gamma)
        x[half] += spread_floats(UNDERFLOW)
        store_floats(tile.rounding + half * FLOAT_LANES, x[half] + x[half])
        base[half] = x[half] if cityblock else base[half] + x[half]

    for group in range((centres.k + GROUP - 1) // GROUP):
        first = group * GROUP
        approx = centres.approx + first * stride
        for c in range(GROUP):
            norm = spread_floats(centres.norms[first + c])
            score[2 * c], score[2 * c + 1] = base[0] + norm, base[1] + norm
        if cityblock:
            add_tile(
                <AbsoluteDifferences*>NULL, &score[0], GROUP, approx, stride, 1,
                columns, d, NULL,
            )
        else:
            add_tile(
                <FusedProducts*>NULL, &score[0], GROUP, approx, stride, 1,
                columns, d, NULL,
            )
        for c in range(GROUP):
            for half in range(2):
                store_floats(
                    scores + (first + c) * TILE + half * FLOAT_LANES,
                    score[2 * c + half],
                )
                key = as_ints(score[2 * c + half]) & keep | spread_ints(first + c)
                second[half] = smaller_ints(second[half], larger_ints(best[half], key))
                best[half] = smaller_ints(best[half], key)
    for half in range(2):
        store_ints(tile.labels + half * FLOAT_LANES, best[half] & ~keep)
        store_floats(tile.upper + half * FLOAT_LANES, as_floats(best[half]))
        store_floats(tile.lower + half * FLOAT_LANES, as_floats(second[half]))


cdef inline float lower_bound(
    const Centres* centres, float score, float rounding, bint cityblock
) noexcept nogil:
    """The least distance that a score allows."""
    cdef float bound = score * (<float>1 - centres.relative_error) - rounding
    bound = bound if bound > 0 else <float>0
    return bound if cityblock else sqrtf(bound)


cdef inline Nearest compare_exactly(
    const Centres* centres,
    const RowData* view,
    const double* x,
    const float* scores,
    Py_ssize_t step,
    float limit,
) noexcept nogil:
    """Compare exactly the centres whose score is not above `limit`.

    The lowest number wins a tie. `best` is infinite if the row is not finite.
    """
    cdef Nearest exact = Nearest(0, INFINITY, INFINITY, INFINITY)
    cdef Py_ssize_t c
    cdef double value
    for c in range(centres.k):
        if scores[c * step] > limit:
            exact.least_skipped = min(exact.least_skipped, scores[c * step])
            continue
        value = cost(view, x, centres.exact + c * view.d)
        if value < exact.best:
            exact.label, exact.best, exact.second = c, value, exact.best
        elif value < exact.second:
            exact.second = value
    return exact


cdef inline bint label_tile(
    const Centres* centres,
    const RowData* view,
    Py_ssize_t start,
    const int32_t* rows,
    Py_ssize_t count,
    Tile* tile,
) noexcept nogil:
    """Label rows start + rows[:count], and bound their distances.

    `rows` must hold 2 * TILE valid entries. Return False if a distance is not finite.
    """
    cdef bint finite = True, cityblock = view.cityblock
    cdef float widen = 1 + centres.relative_error
    cdef float[MAX_TILE] reach
    cdef int r, undecided = 0
    cdef Nearest exact
    fill_tile(centres, view, start, rows, 1 if cityblock else -2, tile.columns)
    if cityblock:
        score_tile(centres, tile, view.d, True)
    else:
        score_tile(centres, tile, view.d, False)
    for r in range(TILE):
        reach[r] = tile.upper[r] * widen
        tile.upper[r] = reach[r] if cityblock else sqrtf(reach[r])
        tile.lower[r] = lower_bound(centres, tile.lower[r], tile.rounding[r], cityblock)
        undecided += not tile.lower[r] > tile.upper[r]
    for r in range(count if undecided else 0):
        if tile.lower[r] > tile.upper[r]:
            continue
        exact = compare_exactly(
            centres,
            view,
            row_of(view, start + rows[r], tile.spare),
            tile.scores + r,
            TILE,
            (fabs(reach[r]) + tile.rounding[r]) * widen * widen,
        )
        finite &= exact.best < INFINITY
        tile.labels[r] = exact.label
        # The margins of 1e-6 are about sixteen roundings to float32.
        tile.upper[r] = as_distance(view, exact.best) * (1 + 1e-6) + UNDERFLOW
        tile.lower[r] = min(
            as_distance(view, exact.second) * (1 - 1e-6),
            lower_bound(centres, exact.least_skipped, tile.rounding[r], cityblock),
        )
    return finite
