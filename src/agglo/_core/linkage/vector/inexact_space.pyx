"""The interface of a space whose distances may differ from SciPy's by rounding."""


cdef class InexactSpace(Space):
    """A space whose `nearest` settles ties in its own way.

    Wrap it in `ScipyTies` to settle them as SciPy does.
    """

    cdef Py_ssize_t near_ties(
        self, Py_ssize_t slot, Py_ssize_t previous, Margin margin, Neighbour* found
    ) except -1 nogil:
        """List and count the nearest cluster and all that nearly tie with it.

        `previous` is -1, or a cluster that is likely to be near.
        """
        raise NotImplementedError

    cdef double lower_bound(self, Py_ssize_t a, Py_ssize_t b) except -1 nogil:
        """Bound a distance from below, cheaply and up to rounding."""
        return self.distance(a, b)

    cdef void set_size(self, Py_ssize_t slot, double size) noexcept nogil:
        """Let a single point stand for more rows than before."""
