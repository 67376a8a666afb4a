"""Total the bounds from one cluster's members to every point, and then by cluster."""

from libc.math cimport INFINITY, sqrtf
from libc.string cimport memset

from agglo._core.linkage.vector.centroids cimport MemberList
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.simd cimport lane, larger, spread
from agglo._core.structures.top_k cimport TopK, add


cdef struct Totals:
    bint takes_maximum
    Py_ssize_t n
    # By point: the total so far, its cluster's slot, and its share in that mean.
    double* to_point
    int* owner
    double* share
    # By slot: 0 between uses, or infinity once it is empty.
    double* to_cluster


cdef inline int open_totals(
    Totals* self, Py_ssize_t n, bint takes_maximum, Buffers buffers
) except -1:
    cdef Py_ssize_t i
    self.n, self.takes_maximum, self.owner = n, takes_maximum, buffers.ints(n)
    self.to_point, self.to_cluster = buffers.reals(n), buffers.reals(n)
    self.share = buffers.reals(n)
    memset(self.to_point, 0, n * sizeof(double))
    memset(self.to_cluster, 0, n * sizeof(double))
    for i in range(n):
        self.owner[i], self.share[i] = i, 1
    return 0


cdef inline void note_members(
    Totals* self, Py_ssize_t slot, MemberList members
) noexcept nogil:
    cdef Py_ssize_t i, point
    for i in range(members.count):
        point = <Py_ssize_t>members.points[i]
        self.owner[point], self.share[point] = slot, members.shares[i]
    self.to_cluster[slot] = 0 if members.count else INFINITY


cdef inline void add_squares(
    Totals* self, const float* squares, double share, Py_ssize_t first,
    Py_ssize_t count,
) noexcept nogil:
    """Add one member's bounds on its squared distances to some points."""
    cdef double* totals = self.to_point + first
    cdef Py_ssize_t j
    if self.takes_maximum:
        for j in range(count):
            totals[j] = max(totals[j], <double>squares[j])
    else:
        for j in range(count):
            totals[j] += share * sqrtf(max(squares[j], <float>0))


cdef inline void list_clusters(
    Totals* self, Py_ssize_t slot, TopK* kept
) noexcept nogil:
    """Add the other clusters' keys to a slot's list, and clear the totals."""
    cdef double* totals = self.to_cluster
    cdef const double* to_point = self.to_point
    cdef const int* owner = self.owner
    cdef Py_ssize_t i, n = self.n
    cdef float key
    if self.takes_maximum:
        for i in range(n):  # `max` would be a branch, and unpredictable
            totals[owner[i]] = lane(
                larger(spread(totals[owner[i]]), spread(to_point[i])), 0
            )
    else:
        for i in range(n):
            totals[owner[i]] += self.share[i] * to_point[i]
        for i in range(n):
            totals[i] *= totals[i]
    for i in range(n):
        key = <float>totals[i]
        if key < kept.cutoff and i != slot:
            add(kept, i, key)
    for i in range(n):
        totals[i] = INFINITY if totals[i] == INFINITY else 0
    memset(self.to_point, 0, n * sizeof(double))
