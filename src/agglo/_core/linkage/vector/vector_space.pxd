from agglo._core.linkage.space cimport Neighbour, Space
from agglo._core.linkage.vector.centroids cimport Clusters
from agglo._core.linkage.vector.index cimport Index
from agglo._core.linkage.vector.tie_replay cimport TieReplay


cdef class VectorSpace(Space):
    cdef Index index
    cdef Clusters clusters
    cdef TieReplay history
    # The search in hand: its best score, and all that were close when offered.
    cdef Py_ssize_t previous, count
    cdef double relative, absolute, best, to_previous, margin
    cdef Neighbour* close
