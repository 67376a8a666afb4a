"""List the rows that must be checked, without a branch for each row."""

from libc.stdint cimport int32_t, uint64_t

from agglo._core.runtime.simd cimport (
    FLOAT_LANES,
    load_floats,
    lowest_bit,
    not_above,
    spread_floats,
)


cdef inline Py_ssize_t enqueue(
    int32_t* queue, Py_ssize_t count, Py_ssize_t first, uint64_t chosen
) noexcept nogil:
    """Append first + k for each bit k of `chosen`, and return the new count."""
    while chosen:
        queue[count] = first + lowest_bit(chosen)
        count += 1
        chosen &= chosen - 1
    return count


cdef inline Py_ssize_t list_not_above(
    const float* values, Py_ssize_t size, float bar, int32_t* queue
) noexcept nogil:
    """List where `values` is not above `bar`, and return the count.

    Masks of 64 values are faster than a branch or a conditional store for each.
    """
    cdef Py_ssize_t first, run, part, k, count = 0
    cdef uint64_t chosen
    for first in range(0, size, 64):
        chosen, run = 0, min(size - first, 64)
        for part in range(run // FLOAT_LANES):
            k = part * FLOAT_LANES
            chosen |= <uint64_t>not_above(
                load_floats(values + first + k), spread_floats(bar)
            ) << k
        for k in range(run - run % FLOAT_LANES, run):
            chosen |= <uint64_t>(not values[first + k] > bar) << k
        count = enqueue(queue, count, first, chosen)
    return count
