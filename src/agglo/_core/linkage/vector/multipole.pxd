"""Sum the distances between two far groups in a plane, in time linear in their sizes.

This is a multipole expansion, as in Greengard and Rokhlin (1987), of the distance.
Take points as complex numbers from the first group's centre. For w in that group
and z in the other, |z - w| = |z| sqrt(1 - w / z) conj(sqrt(1 - w / z)). With b the
binomial series of sqrt(1 - u), the sum over all w is therefore

    |z| Re sum(m, k) (2 if m else 1) b[k] b[k + m] M[m, k] / (z^m |z|^2k),

where the moment M[m, k] is the sum of w^m |w|^2k. The terms of degree m + 2k add up
to at most 0.7 (|w| / |z|)^degree / degree, so the series is cut where it is exact
to 1e-11. That is inside the margin within which ties are replayed.
"""

from libc.math cimport sqrt

from agglo._core.linkage.vector.member_pairs cimport Block, Run, reduce_lanes
from agglo._core.runtime.simd cimport (
    LANES,
    counting,
    doubles,
    if_less,
    load,
    root,
    spread,
)

cdef enum:
    HIGHEST = 20  # degree; past it, splitting the groups is cheaper
    TERMS = (HIGHEST // 2 + 1) * (HIGHEST // 2 + 1)


cdef struct Complex:
    double re, im


cdef inline int degree_for(const double* ball, const double* other) noexcept nogil:
    """Return the degree that an expansion about `ball` needs, or 0 if it is too near.

    A ball is a centre and a radius.
    """
    cdef double x = ball[0] - other[0], y = ball[1] - other[1]
    cdef double room = sqrt(x * x + y * y) - other[2]
    # Below this range |z|² would overflow, and above it the degree is too high.
    if not 1e-100 * room < ball[2] < 0.4 * room:
        return 0
    cdef double ratio = ball[2] / room, power = ratio * ratio
    cdef int degree = 1
    while power > 1e-11 * (degree + 1) * (1 - ratio) / 0.7:
        degree, power = degree + 1, power * ratio
    return degree if degree <= HIGHEST else 0


cdef inline void place(
    Run run, Py_ssize_t at, Py_ssize_t stop, const double* ball, doubles* x, doubles* y,
    doubles* share,
) noexcept nogil:
    """Load members, in radii from the centre. Lanes past `stop` have no share."""
    cdef doubles lanes = counting(), left = spread(stop - at), one = spread(1)
    cdef doubles scale = spread(1 / ball[2])
    x[0] = (load(run.rows + 2 * run.count + at) - spread(ball[0])) * scale
    y[0] = (load(run.rows + 3 * run.count + at) - spread(ball[1])) * scale
    x[0], y[0] = if_less(lanes, left, x[0], one), if_less(lanes, left, y[0], spread(0))
    share[0] = if_less(lanes, left, load(run.rows + at), spread(0))


cdef inline void expand(
    Run run, Py_ssize_t start, Py_ssize_t count, const double* ball, int degree,
    Complex* series,
) noexcept nogil:
    """Write the series' coefficients, by m and then k."""
    cdef double[2 * 8 * TERMS] room
    cdef doubles* moments = <doubles*>&room[0]
    cdef doubles[4] x, y, size, re, im, term_re, term_im
    cdef doubles* moment
    cdef double[HIGHEST + 1] b
    cdef double factor
    cdef Py_ssize_t first
    cdef int _, i, m, k, v, vectors = 8 // LANES
    for i in range(2 * vectors * ((degree + 2) * (degree + 2) // 4)):
        moments[i] = spread(0)
    for first in range(start, start + count, 8):
        moment = moments
        for v in range(vectors):
            place(run, first + v * LANES, start + count, ball, &x[v], &y[v], &re[v])
            size[v], im[v] = x[v] * x[v] + y[v] * y[v], spread(0)
        for m in range(degree + 1):
            for v in range(vectors):
                term_re[v], term_im[v] = re[v], im[v]
                re[v], im[v] = re[v] * x[v] - im[v] * y[v], re[v] * y[v] + im[v] * x[v]
            for _ in range((degree - m) // 2 + 1):
                for v in range(vectors):
                    moment[v] = moment[v] + term_re[v]
                    moment[vectors + v] = moment[vectors + v] + term_im[v]
                    term_re[v], term_im[v] = term_re[v] * size[v], term_im[v] * size[v]
                moment += 2 * vectors
    b[0], moment = 1, moments
    for k in range(degree):
        b[k + 1] = b[k] * ((k - 0.5) / (k + 1))
    for m in range(degree + 1):
        for k in range((degree - m) // 2 + 1):
            factor = (2 if m else 1) * b[k] * b[k + m]
            series.re = factor * reduce_lanes(moment, False)
            series.im = factor * reduce_lanes(moment + vectors, False)
            series, moment = series + 1, moment + 2 * vectors


cdef inline double series_total(
    Block block, Run a, Run b, const double* ball, int degree
) noexcept nogil:
    """Return what `total_of` would, given a ball around the block's part of run a."""
    cdef Complex[TERMS] series
    cdef const Complex* term
    cdef doubles[4] x, y, share, inverse, re, im, part_re, part_im, totals
    cdef Py_ssize_t first, stop = block.start_b + block.count_b
    cdef int _, m, v, vectors = 8 // LANES
    expand(a, block.start_a, block.count_a, ball, degree, series)
    for v in range(vectors):
        totals[v] = spread(0)
    for first in range(block.start_b, stop, 8):
        for v in range(vectors):
            place(b, first + v * LANES, stop, ball, &x[v], &y[v], &share[v])
            inverse[v] = x[v] * x[v] + y[v] * y[v]
            share[v], inverse[v] = share[v] * root(inverse[v]), spread(1) / inverse[v]
            x[v], y[v] = x[v] * inverse[v], -y[v] * inverse[v]
            re[v] = im[v] = spread(0)
        # Horner's rule, in 1 / |z|² within each power of 1 / z.
        term = &series[(degree + 2) * (degree + 2) // 4 - 1]
        for m in range(degree, -1, -1):
            for v in range(vectors):
                part_re[v], part_im[v] = spread(term.re), spread(term.im)
            for _ in range((degree - m) // 2):
                term -= 1
                for v in range(vectors):
                    part_re[v] = part_re[v] * inverse[v] + spread(term.re)
                    part_im[v] = part_im[v] * inverse[v] + spread(term.im)
            term -= m > 0
            for v in range(vectors):
                re[v], im[v] = (
                    (re[v] * x[v] - im[v] * y[v]) + part_re[v],
                    (re[v] * y[v] + im[v] * x[v]) + part_im[v],
                )
        for v in range(vectors):
            totals[v] = totals[v] + share[v] * re[v]
    return reduce_lanes(totals, False) * ball[2]
