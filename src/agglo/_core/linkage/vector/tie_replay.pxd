"""The declarations of `tie_replay.pyx`."""

from agglo._core.distance.metrics cimport Metric
from agglo._core.distance.rows cimport Rows
from agglo._core.distance.source cimport Source
from agglo._core.linkage.lance_williams cimport Method
from agglo._core.linkage.vector.dense_replay cimport Dense, Node
from agglo._core.linkage.vector.work cimport Work
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.threads cimport Team
from agglo._core.structures.pair_cache cimport PairCache


cdef struct Frame:
    # One call of the recursion. Its stage counts the values that it has been given.
    int newer, older, stage
    double to_left, to_right


cdef class TieReplay:
    cdef object array  # owns the memory of `rows`
    cdef Source stored
    cdef Rows rows
    cdef Method method
    cdef Metric metric
    cdef Team team
    cdef Work work
    cdef Buffers buffers
    cdef Node* nodes
    cdef int* node_in  # each slot, or -1 once it is empty
    cdef int made
    cdef PairCache cache
    cdef Frame* stack
    cdef Dense dense
    cdef Buffers dense_buffers
    cdef int last_larger  # of the last pair that might have been replayed densely

    cdef void record(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil
    cdef double distance(self, Py_ssize_t a, Py_ssize_t b) except -1 nogil
    cdef bint is_cached(self, int u, int v) noexcept nogil
    cdef bint may_reuse_parts(self, int u, int v) noexcept nogil
    cdef bint suits_dense(self, int u, int v) noexcept nogil
    cdef double replay_densely(self, int u, int v) except -1 nogil
    cdef void keep(self, int u, int v, double value) noexcept nogil
    cdef double replay(self, int u, int v) except -1 nogil
