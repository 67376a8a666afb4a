from agglo._core.merge.clusters cimport Clusters
from agglo._core.merge.history cimport History
from agglo._core.merge.index cimport Index
from agglo._core.merge.space cimport Neighbour, Space


cdef class Geometry(Space):
    cdef Index index
    cdef Clusters clusters
    cdef History history
    # The search in hand: its best score, and all that were close when offered.
    cdef Py_ssize_t previous, count
    cdef double best, to_previous, margin
    cdef Neighbour* close
