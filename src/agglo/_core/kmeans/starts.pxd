"""The parts of a start, which the tuned modules implement."""

from libc.stdint cimport int32_t, uint64_t

from agglo._core.runtime.threads cimport Team


cdef struct Limits:
    Py_ssize_t max_iter
    double least_shift


cdef struct End:
    # Where a start ended.
    const double* centres
    Py_ssize_t n_iter
    bint converged
    double total  # the weighted, scaled cost


cdef class Seeder:
    cdef double* seeds  # [k][d]

    # Fill `seeds` with distinct rows, and return their number. It may be less than k.
    cdef Py_ssize_t draw(self, uint64_t seed, Team team) except -1 nogil


cdef class MedianFinder:
    # Return the `old` centres, with those of the `touched` clusters at their medians.
    cdef const double* update(
        self, const int32_t* labels, const char* touched, const double* old, Team team
    ) except NULL nogil


cdef class Runner:
    # Make a whole run from these centres, on one thread. Leave `end.total` as it is if
    # a cluster becomes empty.
    cdef int run(
        self, const double* centres, Limits limits, End* end, Team team
    ) except -1 nogil
