"""A ragged array: one contiguous run of items for each slot.

Runs can be replaced. The array is packed when it is full, so its memory stays linear.
"""

cimport cython
from libc.string cimport memcpy, memset


@cython.final
cdef class Ragged:
    """Runs of `item` bytes each. The live runs and a new one never exceed `most`.

    A vector may be read past the end of a run.
    """

    def __init__(self, Py_ssize_t slots, Py_ssize_t item, Py_ssize_t most):
        self.buffers = Buffers()
        self.slots, self.item, self.capacity = slots, item, most + most // 4
        self.current = <char*>self.buffers.take(self.capacity * item + 64, 1)
        self.backup = <char*>self.buffers.take(self.capacity * item + 64, 1)
        self.start, self.count = self.buffers.indices(slots), self.buffers.ints(slots)
        memset(self.start, 0, slots * sizeof(Py_ssize_t))
        memset(self.count, 0, slots * sizeof(int))

    cdef void* reserve(self, Py_ssize_t count) noexcept nogil:
        """Return room for a new run. This may move the others."""
        cdef Py_ssize_t slot
        if self.used + count > self.capacity:
            self.used = 0
            for slot in range(self.slots):
                if self.count[slot]:
                    memcpy(
                        self.backup + self.used * self.item, run_of(self, slot),
                        self.count[slot] * self.item,
                    )
                self.start[slot] = self.used
                self.used += self.count[slot]
            self.current, self.backup = self.backup, self.current
        return self.current + self.used * self.item

    cdef void assign(self, Py_ssize_t slot, Py_ssize_t count) noexcept nogil:
        """Make the next `count` reserved items the run of `slot`."""
        self.start[slot], self.count[slot] = self.used, count
        self.used += count
