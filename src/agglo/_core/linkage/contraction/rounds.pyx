"""Merge, round by round, the clusters that the lists prove to be each other's nearest.

Under a reducible method such a pair is in the tree, whatever else is merged first
(Murtagh 1983). A cluster's best candidates are scored from the distances between
members. The nearest of them is proved if it beats the cluster's bound on all others.

A cluster with two equally near neighbours is never merged here.
"""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memset

from agglo._core.distance.source cimport Source
from agglo._core.linkage.contraction.candidates cimport (
    MOST_MEMBERS,
    Candidate,
    Cluster,
    Partition,
    Point,
    Search,
    Tally,
    bound_maxima,
    bound_means,
    bound_wards,
    keep_within,
    lead_with_least,
    members_of,
)
from agglo._core.linkage.contraction.lists cimport List
from agglo._core.linkage.lance_williams cimport Method, Union, merged, read_method
from agglo._core.linkage.space cimport Merge, Neighbour
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.threads cimport Team

import numpy as np

cdef enum:
    # A search gives up if it would read more pairs than one large candidate can need.
    MOST_PAIRS = 2 * MOST_MEMBERS * MOST_MEMBERS
    BATCH = 16  # searches that read their pairs together, so that cache misses overlap
    BAND = 4 * BATCH  # searches in one block of work
    # A round looks at every open cluster, so it must merge at least one in this many.
    LEAST_YIELD = 128
    # Values for a nearest slot: none is proved, or the cluster itself has merged.
    UNPROVED = -1
    GONE = -2


cdef struct Batch:
    # One worker's searches, and the pairs of points that they wait for.
    Search[BATCH] searches
    int pairs
    int[(BATCH + 1) * MOST_PAIRS] these, those
    double[BATCH * MOST_PAIRS] distances
    Tally tally


@cython.final
cdef class Rounds:
    cdef Source source
    cdef Method method
    cdef Partition all
    cdef bint averages
    cdef double lightest
    cdef Py_ssize_t waiting, merged
    cdef int* queue  # the clusters that wait for a search
    cdef Neighbour* answers  # in the same order
    # By slot: its nearest, and the round in which it was made or absorbed.
    cdef Neighbour* nearest
    cdef int* changed
    cdef Batch* batches
    cdef Merge* merges

    cdef inline double raised(self, double distance) noexcept nogil:
        return distance + self.all.margin * fabs(distance)

    cdef void search(self, Batch* batch, Py_ssize_t start, int count) noexcept nogil:
        """Find the nearest of some queued clusters, where one is clearly nearest."""
        cdef Search* search
        cdef double limit
        cdef int s
        # The most promising candidate is scored first, and rules out most others.
        for s in range(count):
            self.open_search(self.queue[start + s], &batch.searches[s], batch.tally)
        self.score(batch, count, 0, 1)
        for s in range(count):
            search = &batch.searches[s]
            if search.candidates:
                limit = self.all.clusters[search.members[0]].bound
                limit = min(self.raised(search.found[0].low), limit)
                search.candidates = 1 + keep_within(
                    &search.found[1], search.candidates - 1, limit
                )
        self.score(batch, count, 1, MOST_PAIRS + 2)
        for s in range(count):
            self.answers[start + s] = self.conclude(&batch.searches[s])

    cdef void open_search(self, int slot, Search* search, Tally tally) noexcept nogil:
        cdef int c
        search.count = members_of(self.all.points, slot, search.members)
        if self.averages:
            bound_means(self.all, search, tally)
        elif self.method.euclidean:
            bound_wards(self.all, search, tally)
        else:
            bound_maxima(self.all, search, tally)
        for c in range(search.candidates if search.count > 1 else 0):
            if search.found[c].slot == slot:
                search.candidates -= 1
                search.found[c] = search.found[search.candidates]
                break
        if search.candidates:
            lead_with_least(search.found, search.candidates)
            if search.found[0].low >= self.all.clusters[slot].bound:
                search.candidates = 0

    cdef Neighbour conclude(self, Search* search) noexcept nogil:
        if search.candidates == 0:
            return Neighbour(UNPROVED, 0)
        lead_with_least(search.found, search.candidates)
        cdef Candidate best = search.found[0]
        cdef double limit = self.raised(best.low)
        if limit >= self.all.clusters[search.members[0]].bound or keep_within(
            &search.found[1], search.candidates - 1, limit
        ):
            return Neighbour(UNPROVED, 0)
        return Neighbour(best.slot, best.low)

    cdef void score(self, Batch* batch, int count, int first, int stop) noexcept nogil:
        """Replace the bounds of candidates first..stop-1 by their distances."""
        cdef Search* search
        cdef int s, c, at = 0
        batch.pairs = 0
        for s in range(count):
            self.ask(batch, &batch.searches[s], first, stop)
        self.source.gather(batch.these, batch.those, batch.pairs, batch.distances)
        for s in range(count):
            search = &batch.searches[s]
            for c in range(first, min(stop, search.candidates)):
                search.found[c].low = self.distance(
                    search, &batch.those[at], &batch.distances[at]
                )
                at += search.count * self.all.clusters[search.found[c].slot].count

    cdef void ask(
        self, Batch* batch, Search* search, int first, int stop
    ) noexcept nogil:
        """Add a search's pairs to the batch, or end it if they are too many."""
        cdef int c, i, other, at = batch.pairs
        for c in range(first, min(stop, search.candidates)):
            other = search.found[c].slot
            while other >= 0:
                for i in range(search.count):
                    batch.these[at + i], batch.those[at + i] = search.members[i], other
                at, other = at + search.count, self.all.points[other].next
            if at - batch.pairs > MOST_PAIRS:
                search.candidates = 0
                return
        batch.pairs = at

    cdef inline double distance(
        self, Search* search, const int* those, const double* distances
    ) noexcept nogil:
        """Return the distance to a cluster, from the distances between members."""
        cdef const Point* points = self.all.points
        cdef const Cluster* a = self.all.clusters + search.members[0]
        cdef const Cluster* b = self.all.clusters + those[0]
        cdef double d, part, total = 0
        cdef int i, j
        if not (self.averages or self.method.euclidean):
            total = distances[0]
            for i in range(a.count * b.count):
                total = max(total, distances[i])
            return total
        for j in range(b.count):
            part = 0
            for i in range(a.count):
                d = distances[j * a.count + i]
                d = d if self.averages else d * d
                part += points[search.members[i]].share * d
            total += points[those[j * a.count]].share * part
        if self.averages:
            return total
        total = max(total - a.variance - b.variance, 0)
        return sqrt(total * (2 * a.size * b.size / (a.size + b.size)))

    cdef void join(self, int low, int high, int round) noexcept nogil:
        cdef Cluster* a = self.all.clusters + low
        cdef Cluster* b = self.all.clusters + high
        cdef double height = self.nearest[high].distance, size = a.size + b.size
        cdef double share_a = a.size / size if self.method.uses_sizes else 0.5
        cdef double share_b = b.size / size if self.method.uses_sizes else 0.5
        cdef double bound = merged(
            self.method.formula, Union(a.size, b.size, height, 0), a.bound, b.bound,
            self.lightest,
        )
        if self.method.euclidean:
            # Ward's formula is monotone in the outsider's size, which may be huge.
            bound = min(bound, sqrt(a.bound**2 + b.bound**2 - height**2))
            b.variance = (
                share_a * a.variance + share_b * b.variance + height**2 / (2 * size)
            )
        self.relabel(low, high, share_a)
        self.relabel(high, high, share_b)
        self.all.points[b.last].next = low
        b.count, b.last, b.size, b.bound = a.count + b.count, a.last, size, bound
        self.nearest[low].slot, self.nearest[high].slot = GONE, UNPROVED
        self.changed[low] = self.changed[high] = round
        self.merges[self.merged] = Merge(low, high, height, 0)
        self.merged += 1

    cdef inline void relabel(self, int member, int slot, double share) noexcept nogil:
        while member >= 0:
            self.all.points[member].cluster = slot
            self.all.points[member].share *= share
            member = self.all.points[member].next

    cdef int run(self, int* open, Team team) except -1 nogil:
        """Merge until few merges are left to prove. `open` has room for each slot.

        A cluster stays open while it has a proved nearest, and searches again when
        that one merges. Merges bring nothing nearer, so a failed search is final.
        """
        cdef Py_ssize_t i, before, opened, count = 0
        cdef int slot, other, round = 0
        cdef Neighbour* nearest = self.nearest
        while self.waiting:
            team.run(search_block, <void*>self, (self.waiting + BAND - 1) // BAND)
            round, before = round + 1, self.merged
            for i in range(self.waiting):
                nearest[self.queue[i]] = self.answers[i]
            for i in range(self.waiting):
                slot = open[count] = self.queue[i]
                count, other = count + 1, nearest[slot].slot
                if other >= 0 and nearest[other].slot == slot:
                    self.join(min(slot, other), max(slot, other), round)
            if (self.merged - before) * LEAST_YIELD < count:
                break
            opened, count, self.waiting = count, 0, 0
            for i in range(opened):
                slot = open[count] = self.queue[self.waiting] = open[i]
                other = nearest[slot].slot
                if other >= 0 and self.changed[other] < round:
                    count += 1
                elif other >= 0 or other != GONE and self.changed[slot] == round:
                    self.waiting += self.all.clusters[slot].count <= MOST_MEMBERS
        return 0


cdef void search_block(void* job, Py_ssize_t band, int worker) noexcept nogil:
    cdef Py_ssize_t start, stop = min((band + 1) * BAND, (<Rounds>job).waiting)
    for start from band * BAND <= start < stop by BATCH:
        (<Rounds>job).search(
            (<Rounds>job).batches + worker, start, min(stop - start, BATCH)
        )


def prove_merges(
    Source source not None, const unsigned char[:, ::1] lists not None, method,
    const double[::1] weights not None, const unsigned char[::1] pinned not None,
    double margin, Team team not None,
):
    """Return the merges that `lists` prove, and three values for each point.

    These are its cluster's slot, its share of that cluster, and that cluster's
    variance. Points that are `pinned` stay alone. Distances within a relative `margin`
    tie.
    """
    cdef Rounds job = Rounds()
    cdef Buffers buffers = Buffers()
    cdef Py_ssize_t i, n = source.n, workers = min(team.size, n // BAND + 1)
    merges, slots, facts = np.empty((n, 4)), np.empty(n, np.intc), np.empty((2, n))
    cdef double[:, ::1] out = merges, by_point = facts
    cdef int[::1] slot_of = slots
    cdef Point* points = <Point*>buffers.take(n, sizeof(Point))
    cdef Cluster* clusters = <Cluster*>buffers.take(n, sizeof(Cluster))
    cdef double* tallies = buffers.reals(2 * n * workers)
    cdef const List* listed = <const List*>&lists[0, 0]
    job.all = Partition(listed, &weights[0], points, clusters, margin)
    job.source, job.method, job.averages = source, read_method(method), method.averages
    job.queue, job.changed = buffers.ints(2 * n + 2), buffers.ints(n)
    job.nearest = <Neighbour*>buffers.take(2 * n, sizeof(Neighbour))
    job.answers, job.merges = job.nearest + n, <Merge*>&out[0, 0]
    job.batches, job.lightest = <Batch*>buffers.take(workers, sizeof(Batch)), INFINITY
    with nogil:
        memset(tallies, 0, 2 * n * workers * sizeof(double))
        for i in range(workers):
            job.batches[i].tally = Tally(tallies + 2 * n * i, tallies + 2 * n * i + n)
        for i in range(n):
            points[i] = Point(i, -1, 1)
            clusters[i] = Cluster(1, i, listed[i].bound, weights[i], 0)
            job.nearest[i], job.changed[i] = Neighbour(UNPROVED, 0), 0
            job.lightest = min(job.lightest, weights[i])
            job.queue[job.waiting] = i
            job.waiting += not pinned[i]
        job.run(job.queue + n + 1, team)
        for i in range(n):
            slot_of[i], by_point[0, i] = points[i].cluster, points[i].share
            by_point[1, i] = clusters[slot_of[i]].variance
    return merges[:job.merged], slots, facts[0], facts[1]
