"""Find the range of some values during a pass that reads them anyway."""

from cython cimport floating
from libc.math cimport INFINITY

from agglo._core.runtime.simd cimport (
    LANES,
    doubles,
    if_less,
    lane,
    larger,
    least_lane,
    smaller,
    spread,
    widened,
)


cdef struct Extremes:
    # In each lane. The tiniest is the least magnitude above 0.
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
    cdef doubles x, y, zero = spread(0), far = spread(INFINITY)
    cdef doubles lowest = found.lowest, highest = found.highest
    cdef doubles tiniest = found.tiniest, residue = found.residue
    for i from 0 <= i < count by 2 * LANES:
        x = widened(values + min(i, count - 2 * LANES))
        y = widened(values + min(i, count - 2 * LANES) + LANES)
        residue = residue + (x * zero + y * zero)
        lowest, highest = smaller(smaller(x, y), lowest), larger(larger(x, y), highest)
        x, y = larger(x, -x), larger(y, -y)
        x = smaller(if_less(zero, x, x, far), if_less(zero, y, y, far))
        tiniest = smaller(x, tiniest)
    found[0] = Extremes(lowest, highest, tiniest, residue)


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
    return (
        least_lane(whole.lowest), -least_lane(-whole.highest),
        least_lane(whole.tiniest), -1,
    )
