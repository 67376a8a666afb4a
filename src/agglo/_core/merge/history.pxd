from agglo._core.buffers cimport Buffers
from agglo._core.distances cimport Source
from agglo._core.merge.memo cimport Memo
from agglo._core.merge.rules cimport Method
from agglo._core.merge.table cimport Table
from agglo._core.metrics cimport Metric
from agglo._core.team cimport Team


cdef struct Node:
    int left, right, count
    # The first of the rows, if all of a node's rows are identical; else -1.
    int twin
    double height  # SciPy's, or -1 until it is asked for


cdef struct Frame:
    int newer, older, stage
    double to_left, to_right


cdef class History:
    cdef object rows
    cdef Source stored
    cdef Table table
    cdef Method method
    cdef Metric metric
    cdef Team team
    cdef Buffers buffers
    cdef Node* nodes
    cdef int* node_in
    cdef int made
    cdef Memo memo
    cdef Frame* stack

    cdef void record(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil
    cdef double distance(self, Py_ssize_t a, Py_ssize_t b) except -1 nogil
    cdef bint is_noted(self, int u, int v) noexcept nogil
    cdef double replay(self, int u, int v) except -1 nogil
