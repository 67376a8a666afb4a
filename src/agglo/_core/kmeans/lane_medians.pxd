"""Weighted medians of a few short columns at once, with one column in each lane.

A pass weighs the values on both sides of a pivot, and finds the nearest value on each
side. That narrows the range that holds the median. The next pivot is interpolated in
that range, as in the method of false position. No pass branches on a value.
"""

from libc.math cimport INFINITY

from agglo._core.runtime.simd cimport (
    LANES,
    at_most,
    doubles,
    if_less,
    larger,
    load,
    smaller,
    spread,
    store,
)

cdef enum:
    # Most columns need fewer than half of these passes.
    MOST_PASSES = 16


cdef struct Sides:
    doubles below, equal, above  # weights
    doubles next_down, next_up  # the nearest values that are not the pivot


cdef inline Sides weigh_sides(
    const double* values, const double* weights, Py_ssize_t count, doubles pivot
) noexcept nogil:
    cdef doubles x, weight, below, above, zero = spread(0)
    cdef doubles lowest = spread(-INFINITY), highest = spread(INFINITY)
    cdef Sides sides = Sides(zero, zero, zero, lowest, highest)
    cdef Py_ssize_t r
    for r in range(count):
        x, weight = load(values + r * LANES), spread(weights[r])
        below, above = if_less(x, pivot, weight, zero), if_less(pivot, x, weight, zero)
        sides.below += below
        sides.above += above
        sides.equal += weight - below - above
        sides.next_down = larger(sides.next_down, if_less(x, pivot, x, lowest))
        sides.next_up = smaller(sides.next_up, if_less(pivot, x, x, highest))
    return sides


cdef inline unsigned int find_medians(
    const double* values, const double* weights, Py_ssize_t count, doubles low,
    doubles high, double* medians,
) noexcept nogil:
    """Replace LANES guesses in `medians`. Return a bit for each that is still a guess.

    `values` is [count][LANES]. `low` and `high` are its least and greatest values.
    """
    cdef doubles zero = spread(0), one = spread(1), half = spread(0.5)
    cdef doubles pivot = load(medians), down, up, total, typical, share, moved
    cdef doubles lower = zero, higher = zero  # the weights outside of the range
    # The factor for a step in each direction. It doubles while the steps fall short.
    cdef doubles down_gain = one, up_gain = one
    cdef unsigned int found = 0, every = (1 << LANES) - 1
    cdef Sides sides
    cdef int _
    for _ in range(MOST_PASSES):
        sides = weigh_sides(values, weights, count, pivot)
        # The median is below the pivot where `down` is positive, and likewise above.
        down = sides.below - (sides.above + sides.equal)
        up = sides.above - (sides.below + sides.equal)
        found = at_most(larger(down, up), zero)
        if found == every:
            break
        high = if_less(zero, down, sides.next_down, high)
        higher = if_less(zero, down, sides.above + sides.equal, higher)
        low = if_less(zero, up, sides.next_up, low)
        lower = if_less(zero, up, sides.below + sides.equal, lower)
        total = sides.below + sides.equal + sides.above
        typical = total / spread(count)
        # The row at the near end of the range is passed without a step.
        share = (larger(down, up) * half - typical) / (total - lower - higher)
        share *= if_less(zero, down, down_gain, up_gain)
        share = smaller(larger(share, zero), one) * (high - low)
        moved = if_less(zero, down, larger(high - share, low), pivot)
        pivot = if_less(zero, up, smaller(low + share, high), moved)
        down_gain = if_less(zero, down, down_gain + down_gain, one)
        up_gain = if_less(zero, up, up_gain + up_gain, one)
    low = if_less(down, zero, pivot, sides.next_down)
    high = if_less(up, zero, pivot, sides.next_up)
    store(medians, if_less(zero, larger(down, up), pivot, (low + high) * half))
    return found ^ every
