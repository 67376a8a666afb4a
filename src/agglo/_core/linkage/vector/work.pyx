"""Count the work of a route, and stop it at a budget, as introsort does (Musser 1997).

A unit is about a nanosecond of a recent core. The counts follow from the data alone,
not from a clock, the threads or the CPU, so a route stops on all machines or on none.
"""

cimport cython
from libc.math cimport INFINITY

# The budget is released as the merges are made, and this share is added from the start.
# So a route that is slow from the start wastes little, and one that is nearly done can
# finish.
cdef double ADVANCE = 0.3


class OverBudget(Exception):
    """The route has cost about as much as its fallback would."""


@cython.final
cdef class Work:
    """The work on rows of `d` columns. Costs need only be right to a factor of two."""

    def __init__(self, Py_ssize_t d, double budget=INFINITY):
        self.budget, self.allowed = budget, ADVANCE * budget
        self.costs = Costs(
            node=14 + 1.5 * d,
            centroids=14 + 0.3 * d,
            member_pair=0.3 + 0.06 * d,
            descent=15,
            replayed_pair=6 + 0.5 * d,
            replayed_update=8,
            stored_pair=60,
            dense_pair=2 + 0.2 * d,
            product=0.15 + 0.003 * d,
            lone_product=0.2 + 0.015 * d,
            listing=80,
            quantizing=20 + d,
        )

    cdef int spend(self, double units) except -1 nogil:
        self.spent += units
        if self.spent > self.allowed:
            with gil:
                raise OverBudget
        return 0

    cdef void note_progress(self, double share) noexcept nogil:
        """Release the budget for this share of the merges."""
        self.allowed = (ADVANCE + share) * self.budget
