from agglo._core.distance.metrics cimport Metric
from agglo._core.distance.rows cimport Rows
from agglo._core.distance.source cimport Source
from agglo._core.linkage.lance_williams cimport Formula
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.threads cimport Team
from agglo._core.structures.pair_cache cimport PairCache


cdef struct Node:
    int left, right, count
    # The first of the rows, if all of a node's rows are identical; else -1.
    int twin
    double height  # SciPy's, or -1 until it is asked for


cdef struct Frame:
    int newer, older, stage
    double to_left, to_right


cdef class TieReplay:
    cdef object rows
    cdef Source stored
    cdef Rows table
    cdef Formula method
    cdef Metric metric
    cdef Team team
    cdef Buffers buffers
    cdef Node* nodes
    cdef int* node_in
    cdef int made
    cdef PairCache memo
    cdef Frame* stack

    cdef void record(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil
    cdef double distance(self, Py_ssize_t a, Py_ssize_t b) except -1 nogil
    cdef bint is_noted(self, int u, int v) noexcept nogil
    cdef double replay(self, int u, int v) except -1 nogil
