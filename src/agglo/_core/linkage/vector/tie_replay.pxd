from agglo._core.distance.metrics cimport Metric
from agglo._core.distance.rows cimport Rows
from agglo._core.distance.source cimport Source
from agglo._core.linkage.lance_williams cimport Method
from agglo._core.linkage.vector.work cimport Work
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.threads cimport Team
from agglo._core.structures.pair_cache cimport PairCache


cdef struct Node:
    int left, right, count
    # The first of the rows, if all of a node's rows are identical; else -1.
    int copy_of
    double height  # SciPy's, or -1 until it is asked for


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

    cdef void record(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil
    cdef double distance(self, Py_ssize_t a, Py_ssize_t b) except -1 nogil
    cdef bint is_cached(self, int u, int v) noexcept nogil
    cdef double replay(self, int u, int v) except -1 nogil
