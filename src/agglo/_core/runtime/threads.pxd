"""The declarations of `threads.pyx`."""

# One block of a job. `worker` is below Team.size, and picks a scratch buffer.
ctypedef void (*Task)(void* context, Py_ssize_t block, int worker) noexcept nogil


cdef class Team:
    cdef readonly int size
    # The share of the whole call that is done, from 0 to 1, for the progress bar.
    cdef public double done
    # What the threads share, and the object that owns it. Only threads.pyx looks in.
    cdef void* pool
    cdef bytearray memory
    cdef double began, polled, timed, handover
    cdef object bar

    cdef int run(self, Task task, void* context, Py_ssize_t blocks) except -1 nogil
    cdef int poll(self) except -1 nogil
    cdef int worth(self, double nanoseconds) except -1 nogil
    cdef int time_handover(self) except -1 nogil
