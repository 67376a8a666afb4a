"""The part of `nn_chain.pyx` that other kernels call without the GIL."""

from agglo._core.linkage.space cimport Merge, Space


cdef int follow_again(object chain, Space space, Merge* out) except -1 nogil
