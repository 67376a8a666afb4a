"""The interface of a structure that narrows the search for near clusters."""

from libc.math cimport INFINITY


cdef class Index:
    def __cinit__(self):
        self.buffers = Buffers()

    cdef int search(self, Query* query) except -1 nogil:
        """Offer every other cluster that may score within the query's limit.

        If the method is not reducible, clusters younger than the query's may be
        left out. A few may be offered twice.
        """
        raise NotImplementedError

    cdef double glance(self, Query* query) except -1 nogil:
        """Search as far as is cheap, from any thread, before any merge.

        Returns a score below which nothing within the limit was missed.
        """
        self.search(query)
        return INFINITY

    cdef int prepare(self, int* slots, Py_ssize_t count) except -1 nogil:
        """Make glances from these slots see further. This may reorder them."""
        return 0

    cdef int regroup(self, const int* group) except -1 nogil:
        """Take note of each point's group. Groups only ever join."""
        self.group = group
        return 0

    cdef int search_reaching(self, Query* query) except -1 nogil:
        """Offer each cluster whose own `reach` covers the query's, once."""
        raise NotImplementedError

    cdef void note_reach(self, Py_ssize_t slot) noexcept nogil:
        """Follow a change in a cluster's `reach`."""

    cdef int merge(self, Py_ssize_t a, Py_ssize_t b, double score) except -1 nogil:
        """Join two clusters, in `clusters` too."""
        raise NotImplementedError
