"""Find the range of some values during a pass that reads them anyway."""

from cython cimport floating
from libc.math cimport INFINITY

from agglo._core.runtime.simd cimport (
    LANES,
    abs_doubles,
    as_words,
    bits_of,
    doubles,
    from_bits,
    lane,
    larger,
    least_lane,
    smaller,
    spread,
    widened,
    words,
)

cdef extern from * nogil:
    """
    #define agglo_number_before(bits) ((agglo_doubles)((bits) - 1))
    """
    # The next lower double in each lane, if it is positive. For 0, this gives a NaN.
    doubles number_before "agglo_number_before"(words bits)


cdef struct Extremes:
    # In each lane. `tiniest` is the double just before the least magnitude above 0.
    doubles lowest, highest, tiniest
    doubles residue  # 0 while all values are finite, and then NaN


cdef inline Extremes no_extremes() noexcept nogil:
    return Extremes(spread(INFINITY), spread(-INFINITY), spread(INFINITY), spread(0))


cdef inline void take_in(
    Extremes* found, const floating* values, Py_ssize_t count
) noexcept nogil:
    """Extend the range by one or more values."""
    cdef Py_ssize_t i
    cdef floating[16] few
    if count < 2 * LANES:
        for i in range(2 * LANES):
            few[i] = values[min(i, count - 1)]
        values, count = few, 2 * LANES
    cdef doubles x, y
    cdef doubles lowest = found.lowest, highest = found.highest
    cdef doubles tiniest = found.tiniest, other = tiniest, residue = found.residue
    for i from 0 <= i < count by 2 * LANES:
        x = widened(values + min(i, count - 2 * LANES))
        y = widened(values + min(i, count - 2 * LANES) + LANES)
        residue = residue + ((x - x) + (y - y))
        lowest, highest = smaller(smaller(x, y), lowest), larger(larger(x, y), highest)
        # `smaller` passes over a NaN, and so over the zeros.
        tiniest = smaller(number_before(as_words(abs_doubles(x))), tiniest)
        other = smaller(number_before(as_words(abs_doubles(y))), other)
    found[0] = Extremes(lowest, highest, smaller(tiniest, other), residue)


cdef inline bint is_finite(const Extremes* found) noexcept nogil:
    cdef int k
    for k in range(LANES):
        if lane(found.residue, k) != 0:
            return False
    return True


cdef inline tuple overall_range(const Extremes* parts, Py_ssize_t count):
    """Return the range as `scan.survey` does, or None if a value is not finite."""
    cdef Extremes whole = no_extremes()
    cdef Py_ssize_t i
    for i in range(count):
        if not is_finite(parts + i):
            return None
        whole.lowest = smaller(parts[i].lowest, whole.lowest)
        whole.highest = larger(parts[i].highest, whole.highest)
        whole.tiniest = smaller(parts[i].tiniest, whole.tiniest)
    cdef double tiniest = least_lane(whole.tiniest)
    if tiniest < INFINITY:
        tiniest = from_bits(bits_of(tiniest) + 1)
    return least_lane(whole.lowest), -least_lane(-whole.highest), tiniest, -1
