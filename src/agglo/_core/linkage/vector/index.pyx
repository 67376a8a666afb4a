"""The interface of an *index*: a structure that narrows a search for near clusters."""

from libc.math cimport INFINITY


cdef class Index:
    def __cinit__(self):
        self.buffers = Buffers()

    cdef int search(self, Query* query) except -1 nogil:
        """Offer every other cluster that may score within the query's limit, once.

        One whose score is within rounding of the limit may be missed. If the method
        is not reducible, so may clusters that are younger than the query's.
        """
        raise NotImplementedError

    cdef int merge(self, Py_ssize_t a, Py_ssize_t b, double score) except -1 nogil:
        """Join two clusters, in `clusters` too."""
        raise NotImplementedError

    cdef void note_growth(self, Py_ssize_t slot) noexcept nogil:
        """Update the index after a cluster has grown while its centroid stayed put."""

    cdef int set_components(self, const int* component) except -1 nogil:
        """Make searches skip their own point's component. Components only join."""
        raise NotImplementedError

    cdef double search_quickly(self, Query* query) except -1 nogil:
        """Search as far as is cheap, from any thread, before any merge.

        Returns a score below which nothing within the limit was missed.
        """
        self.search(query)
        return INFINITY

    cdef int prepare(self, int* slots, Py_ssize_t count) except -1 nogil:
        """Make quick searches from these slots see further. This may reorder them."""
        return 0
