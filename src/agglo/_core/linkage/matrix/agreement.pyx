"""Check, pair by pair, that stored distances are those of some coordinates."""

from libc.math cimport fabs

from agglo._core.distance.source cimport Source
from agglo._core.runtime.threads cimport Team

cdef enum:
    RUN = 512  # distances that are compared while they are in the first cache
    BAND = 8  # rows in one block of work


cdef struct Check:
    void* stored
    void* squares
    double error
    bint failed


cdef void check_band(void* context, Py_ssize_t band, int worker) noexcept nogil:
    cdef Check* job = <Check*>context
    cdef double[RUN] given, square
    cdef double error = job.error
    cdef Py_ssize_t i, c, start, count, misses = 0, n = (<Source>job.stored).n
    for i in range(band * BAND, min((band + 1) * BAND, n)):
        if job.failed:
            return
        for start from i + 1 <= start < n by RUN:
            count = min(n - start, RUN)
            (<Source>job.stored).fill(i, start, start + count, given)
            (<Source>job.squares).fill(i, start, start + count, square)
            for c in range(count):
                # |x - y| = |x² - y²| / (x + y), without a square root.
                misses += (
                    fabs(square[c] - given[c] * given[c]) > error * (given[c] + error)
                )
        if misses:
            job.failed = True


def agree(Source stored not None, Source squares not None, double error, Team team):
    """Say whether each distance is within `error` of the root of its square."""
    cdef Check job = Check(<void*>stored, <void*>squares, error, stored.n != squares.n)
    with nogil:
        team.run(check_band, &job, (stored.n + BAND - 1) // BAND)
    return not job.failed
