"""The declarations of `centroids.pyx`."""

from agglo._core.distance.rows cimport Rows
from agglo._core.linkage.lance_williams cimport Method
from agglo._core.linkage.vector.work cimport Work
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.threads cimport Team


cdef struct MemberList:
    # A cluster's points, and the share of each in its mean.
    Py_ssize_t count
    const double* points
    const double* shares


cdef class Clusters:
    cdef object array  # owns the memory of `rows`
    cdef Rows rows
    cdef readonly Py_ssize_t n, d
    cdef Method method
    # Whether the metric is the squared Euclidean distance.
    cdef bint squared
    # Whether scores come from the pairs of members, and the centroids only bound them.
    cdef bint by_members
    cdef Team team
    cdef Work work
    cdef Buffers buffers
    cdef double* size
    # The mean squared distance of the members from the centroid; NULL if not needed.
    cdef double* variance
    # Unions keep their offsets in a pool. Row 0, of zeros, serves every single point.
    cdef int* offset_row
    cdef double* offsets
    cdef int* free_rows
    cdef int rows_made, rows_free

    cdef double squared_distance(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil
    cdef void locate(
        self, Py_ssize_t slot, const double* origin, double* out, Py_ssize_t step
    ) noexcept nogil
    cdef double half_inverse_size(self, Py_ssize_t slot) noexcept nogil
    cdef double share_of(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil
    cdef double lower_bound(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil
    cdef double score(self, Py_ssize_t a, Py_ssize_t b, double limit) except -1 nogil
    cdef MemberList members_of(self, Py_ssize_t slot) noexcept nogil
    cdef void merge(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil


cdef inline double variance_of(Clusters clusters, Py_ssize_t slot) noexcept nogil:
    return 0 if clusters.variance == NULL else clusters.variance[slot]
