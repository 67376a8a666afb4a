"""The interface of a *space*: the live clusters, as an algorithm sees them.

The nearest-neighbour chain calls `nearest` and `merge`. The generic algorithm calls
`merge`, `distance`, `candidate`, `first_candidates` and `overtaken`.
"""


cdef class Space:
    """Clusters in slots 0 to n - 1. A union takes the higher slot of its parts."""

    def __cinit__(self):
        self.buffers = Buffers()

    cdef int nearest(
        self, Py_ssize_t slot, Py_ssize_t previous, Neighbour* found
    ) except -1 nogil:
        """Find the nearest cluster. `previous` (or -1) wins a tie, else the lowest."""
        raise NotImplementedError

    cdef Py_ssize_t within(
        self, Py_ssize_t slot, double limit, Neighbour* found
    ) except -1 nogil:
        """List and count the clusters within a finite limit, just after `nearest`."""
        raise NotImplementedError

    cdef int merge(self, Py_ssize_t a, Py_ssize_t b, double height) except -1 nogil:
        """Join the cluster in slot a to that in the higher slot b."""
        raise NotImplementedError

    cdef double distance(self, Py_ssize_t a, Py_ssize_t b) except -1 nogil:
        raise NotImplementedError

    cdef int candidate(self, Py_ssize_t slot, Neighbour* found) except -1 nogil:
        """Find the nearest of the clusters that `slot` is responsible for.

        Of any two clusters, at least one is responsible for the other. In a one-sided
        space that is the lower slot, and otherwise the younger cluster.
        """
        return self.nearest(slot, -1, found)

    cdef int first_candidates(self, Neighbour* found) except -1 nogil:
        """Call `candidate` for every slot that has one, before any merge."""
        raise NotImplementedError

    cdef Py_ssize_t overtaken(self, Py_ssize_t slot, Neighbour* found) except -1 nogil:
        """List, in order, the slots to which a new union is nearer than their key.

        A slot's key is the distance that it was last given, here or by `candidate`.
        """
        return 0
