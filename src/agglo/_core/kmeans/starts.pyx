"""Make many starts on a small table. Each thread makes whole starts.

A step on such a table takes microseconds, which is too short to share, and shorter than
passing the GIL to another thread. So a thread holds the GIL only as it begins and ends.
"""

from libc.math cimport NAN
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy

from agglo._core.kmeans.points cimport Arena, address
from agglo._core.runtime.atomics cimport exchange, fetch_add
from agglo._core.runtime.threads cimport Team

import numpy as np


cdef class Seeder:
    """Chooses the initial centres of a start."""

    cdef Py_ssize_t draw(self, uint64_t seed, Team team) except -1 nogil:
        with gil:
            raise NotImplementedError


cdef class MedianFinder:
    """Moves the centres in a step of k-medians."""

    cdef const double* update(
        self, const int32_t* labels, const char* touched, const double* old, Team team
    ) except NULL nogil:
        with gil:
            raise NotImplementedError


cdef class Runner:
    """Takes the steps of a start."""

    cdef int run(
        self, const double* centres, Limits limits, End* end, Team team
    ) except -1 nogil:
        with gil:
            raise NotImplementedError


cdef class Starts:
    """`parts` has a seeder and a runner for each thread. `shape` is the centres'."""

    cdef object parts
    cdef Py_ssize_t k, d
    cdef Limits limits
    # The starts of the current call to `make`.
    cdef Py_ssize_t count, claimed
    cdef uint64_t* seeds
    cdef End* ends
    cdef double* centres

    def __init__(self, parts, shape, max_iter, least_shift):
        self.parts, (self.k, self.d) = parts, shape
        self.limits = Limits(max_iter, least_shift)

    def make(self, seeds, Team team):
        """Return each start's total cost, centres, steps and whether it converged.

        The total is NaN if the start could not give every cluster a row.
        """
        cdef Arena arena = Arena()
        cdef Py_ssize_t i
        self.count, self.claimed = len(seeds), 0
        centres = np.empty((self.count, self.k, self.d))
        self.centres = <double*>address(centres)
        self.ends = <End*>arena.zeros(self.count * sizeof(End))
        self.seeds = <uint64_t*>arena.zeros(8 * self.count)
        for i in range(self.count):
            self.seeds[i] = seeds[i]
        team.each(self._work, len(self.parts))
        cdef const End* ends = self.ends
        return [
            (ends[i].total, centres[i], ends[i].n_iter, ends[i].converged)
            for i in range(self.count)
        ]

    def _work(self, thread):
        """Make starts until none is left."""
        cdef Seeder seeder = self.parts[thread][0]
        cdef Runner runner = self.parts[thread][1]
        cdef Team alone = Team()
        cdef Py_ssize_t start, size = self.k * self.d
        cdef End* end
        try:
            with nogil:
                while (start := fetch_add(&self.claimed, 1)) < self.count:
                    end = self.ends + start
                    end.total = NAN
                    if seeder.draw(self.seeds[start], alone) == self.k:
                        runner.run(seeder.seeds, self.limits, end, alone)
                        memcpy(self.centres + start * size, end.centres, 8 * size)
        finally:
            exchange(&self.claimed, self.count)  # after Ctrl-C, the others stop too
