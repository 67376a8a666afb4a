"""The interface of a fast scan of all clusters, which fills the lists of candidates."""


cdef class BruteForce:
    def __cinit__(self):
        self.buffers = Buffers()

    cdef int rank(
        self, const int* slots, Py_ssize_t count, TopK* lists
    ) except -1 nogil:
        """Add every other cluster's key to the list of each of these slots."""
        raise NotImplementedError

    cdef int rank_all(self, TopK* lists) except -1 nogil:
        """Do as `rank` does for every slot, before any merge."""
        raise NotImplementedError

    cdef double error_at(self, Py_ssize_t slot) noexcept nogil:
        """Return how far rounding lowers the keys of a cluster's near neighbours."""
        return 0

    cdef int centre_on(self, Py_ssize_t slot) except -1 nogil:
        """Move the origin to a cluster, which takes that error away around it."""
        raise NotImplementedError

    cdef void update(self, Py_ssize_t slot) noexcept nogil:
        """Follow a change that `clusters` has made to a cluster."""

    cdef void remove(self, Py_ssize_t slot) noexcept nogil:
        """Forget a cluster that has merged into another."""
