"""The interface of a rough look at every cluster, from which lists are made."""


cdef class Screen:
    def __cinit__(self):
        self.buffers = Buffers()

    cdef int rank(
        self, const int* slots, Py_ssize_t count, TopK* lists
    ) except -1 nogil:
        """Add a lower bound on every other cluster's key to each slot's shortlist."""
        raise NotImplementedError

    cdef int rank_all(self, TopK* lists) except -1 nogil:
        """Do so for every indexed slot, in order, before any merge."""
        raise NotImplementedError

    cdef double blur(self, Py_ssize_t slot) noexcept nogil:
        """Return how far rounding lowers the keys of a cluster's near neighbours."""
        return 0

    cdef int centre_on(self, Py_ssize_t slot) except -1 nogil:
        """Move the origin to a cluster, which takes the blur away around it."""
        raise NotImplementedError

    cdef void merged(self, Py_ssize_t a, Py_ssize_t b, bint twins) noexcept nogil:
        """Follow a merge that `clusters` has just made."""
