"""The declarations of `inexact_space.pyx`, and the margin of a near tie."""

from agglo._core.linkage.space cimport Neighbour, Space


cdef struct Margin:
    # Two distances this close might come in either order in SciPy's arithmetic.
    double relative, absolute


cdef class InexactSpace(Space):
    cdef readonly Py_ssize_t live
    # Whether the distances are in fact SciPy's, bit for bit.
    cdef readonly bint is_exact

    cdef Py_ssize_t near_ties(
        self, Py_ssize_t slot, Py_ssize_t previous, Margin margin, Neighbour* found
    ) except -1 nogil
    cdef double lower_bound(self, Py_ssize_t a, Py_ssize_t b) except -1 nogil
    cdef void set_size(self, Py_ssize_t slot, double size) noexcept nogil


cdef inline double raised(double distance, Margin margin) noexcept nogil:
    """Return the highest distance that nearly ties with this one."""
    return distance * (1 + margin.relative) + margin.absolute
