from agglo._core.distance.rows cimport Rows
from agglo._core.linkage.lance_williams cimport Formula
from agglo._core.linkage.space cimport Space
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.threads cimport Team


cdef struct Roster:
    # A cluster's points, and the share of each in its mean.
    Py_ssize_t count
    const double* points
    const double* shares


cdef class Clusters:
    cdef object rows
    cdef Rows table
    cdef readonly Py_ssize_t n, d
    cdef Formula method
    cdef bint squared, spreading, by_members
    cdef Team team
    cdef Buffers buffers
    cdef double* size
    cdef double* variance
    cdef double* reach
    cdef int* offset_row
    cdef double* offsets
    cdef int* free_rows
    cdef int rows_made, rows_free
    cdef int* twin
    cdef int* next_twin
    # Once `ledger.pyx` has taken over: its space, and each cluster's slot there.
    cdef Space ledger
    cdef int* line_of

    cdef double gap(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil
    cdef void locate(
        self, Py_ssize_t slot, const double* origin, double* out, Py_ssize_t step
    ) noexcept nogil
    cdef double ease(self, Py_ssize_t slot) noexcept nogil
    cdef double extra(self, Py_ssize_t slot) noexcept nogil
    cdef bint is_indexed(self, Py_ssize_t slot) noexcept nogil
    cdef double share_of(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil
    cdef double score(self, Py_ssize_t a, Py_ssize_t b, double limit) except -1 nogil
    cdef Roster roster(self, Py_ssize_t slot) noexcept nogil
    cdef void merge(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil


cdef inline bint are_twins(
    Clusters clusters, Py_ssize_t a, Py_ssize_t b
) noexcept nogil:
    return clusters.twin != NULL and clusters.twin[a] == b
