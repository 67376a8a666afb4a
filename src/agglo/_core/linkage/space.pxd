"""The declarations of `space.pyx`, and the records that all algorithms share."""

from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.threads cimport Team


cdef struct Neighbour:
    Py_ssize_t slot
    double distance


cdef struct Merge:
    # A row of Z, but a and b may be any point of each cluster, and count is unset.
    double a, b, height, count


cdef class Space:
    cdef readonly Py_ssize_t n
    # Whether `candidate` looks only at higher slots.
    cdef bint one_sided
    # Whether the work left is proportional to the square of the clusters left.
    cdef bint quadratic
    cdef Team team
    cdef Buffers buffers

    cdef int nearest(
        self, Py_ssize_t slot, Py_ssize_t previous, Neighbour* found
    ) except -1 nogil
    cdef Py_ssize_t within(
        self, Py_ssize_t slot, double limit, Neighbour* found
    ) except -1 nogil
    cdef int merge(self, Py_ssize_t a, Py_ssize_t b, double height) except -1 nogil
    cdef double distance(self, Py_ssize_t a, Py_ssize_t b) except -1 nogil
    cdef int candidate(self, Py_ssize_t slot, Neighbour* found) except -1 nogil
    cdef int first_candidates(self, Neighbour* found) except -1 nogil
    cdef Py_ssize_t overtaken(self, Py_ssize_t slot, Neighbour* found) except -1 nogil


cdef inline int report(
    Team team, double began, Py_ssize_t step, Py_ssize_t n, bint quadratic
) except -1 nogil:
    """Move the progress bar after a merge, and check for Ctrl-C."""
    cdef double left = 1 - step / <double>n
    team.done = 1 - (1 - began) * (left * left if quadratic else left)
    return team.poll()
