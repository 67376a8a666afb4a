"""How often the loops over a graph look for Ctrl-C."""

from agglo._core.runtime.threads cimport Team

cdef enum:
    # Even steps that all miss the cache take only milliseconds for this many.
    POLL_EVERY = 1 << 15


cdef inline int pace(Team team, Py_ssize_t step) except -1 nogil:
    if step & (POLL_EVERY - 1) == POLL_EVERY - 1:
        team.poll()
    return 0
