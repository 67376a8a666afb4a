"""Merge, round by round, the clusters that the lists prove to be each other's nearest.

Under a reducible method such a pair is in the tree, whatever else is merged first
(Bruynooghe 1977; de Rham 1980). A cluster's candidates are the clusters that hold an
entry of its members' lists, and it has a bound on all the others. The lists give a
lower bound for each candidate, and only the best are scored from the distances.

Ties are left alone: a cluster with two nearest is never merged here.
"""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memset

from agglo._core.distance.source cimport Source
from agglo._core.linkage.contraction.lists cimport MOST_LISTED, Entry, List
from agglo._core.linkage.lance_williams cimport Method, Union, merged, read_method
from agglo._core.linkage.space cimport Merge
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.threads cimport Team

import numpy as np

cdef enum:
    # These bound the work of one search, whatever the data.
    MOST_MEMBERS = 16
    MOST_PAIRS = 2 * MOST_MEMBERS * MOST_MEMBERS
    BAND = 32  # searches in one block of work
    # A round costs a look at every open cluster, so it must merge one in this many.
    LEAST_YIELD = 128
    UNPROVED = -1
    GONE = -2


cdef struct Point:
    int cluster, next  # its cluster's slot, and the next member or -1
    double share  # of its cluster's weight


cdef struct Cluster:
    # Its slot is its highest member, which starts the chain of members.
    int count, last
    int nearest  # a slot, UNPROVED or GONE
    int round  # in which it was made or absorbed
    double distance  # to the nearest
    double bound  # on every cluster that is not a candidate
    double size
    double variance  # the mean squared distance of its members from their centroid


cdef struct Candidate:
    int slot
    double low


cdef struct Search:
    int count, candidates
    int[2 * MOST_MEMBERS] members
    Candidate[MOST_MEMBERS * MOST_LISTED + 1] found
    double* tally  # by slot; all 0 between searches


cdef inline void lead_with_least(Candidate* found, int count) noexcept nogil:
    cdef int i, first = 0
    cdef double least = INFINITY
    for i in range(count):
        first = i if found[i].low < least else first
        least = min(found[i].low, least)
    found[0], found[first] = found[first], found[0]


cdef inline int keep_within(Candidate* found, int count, double limit) noexcept nogil:
    cdef int i, kept = 0
    for i in range(count):
        found[kept] = found[i]
        kept += found[i].low <= limit
    return kept


@cython.final
cdef class Rounds:
    cdef Source source
    cdef Method method
    cdef bint averages
    cdef double margin, lightest
    cdef Py_ssize_t n, waiting, merged
    cdef const List* lists
    cdef const double* weights
    cdef Point* points
    cdef Cluster* clusters
    cdef int* queue  # the clusters that wait for a search
    cdef double* tallies
    cdef Merge* merges

    cdef inline int members_of(self, int slot, int* members) noexcept nogil:
        cdef int count = 0
        while slot >= 0:
            members[count], slot = slot, self.points[slot].next
            count += 1
        return count

    cdef void bound_means(self, Search* search) noexcept nogil:
        """Bound the mean over pairs: it is the lists' bounds, less what is listed."""
        cdef const List* listed
        cdef Entry entry
        cdef Point other
        cdef double* tally = search.tally
        cdef double share, bound, whole = 0
        cdef int i, e, count = 0
        for i in range(search.count):
            listed = self.lists + search.members[i]
            share, bound = self.points[search.members[i]].share, listed.bound
            whole += share * bound
            for e in range(listed.count):
                entry = listed.entries[e]
                other = self.points[entry.point]
                search.found[count].slot = other.cluster
                count += tally[other.cluster] == 0
                tally[other.cluster] += share * other.share * (bound - entry.low)
        whole -= self.margin * fabs(whole)
        for i in range(count):
            search.found[i].low = whole - tally[search.found[i].slot] * (1 + self.margin)
            tally[search.found[i].slot] = 0
        search.candidates = count

    cdef void bound_centroids(self, Search* search) noexcept nogil:
        """Do the same for Ward's distance, through the squares between members.

        Points of weights v and w at a Ward's distance t are t² (v + w) / 2vw apart.
        """
        cdef const List* listed
        cdef Entry entry
        cdef const Cluster* own = self.clusters + search.members[0]
        cdef const Cluster* other
        cdef double* tally = search.tally
        cdef double weight, bound, low, whole = 0, weighed = 0
        cdef int i, e, slot, count = 0
        for i in range(search.count):
            listed = self.lists + search.members[i]
            weight = self.weights[search.members[i]]
            bound = <double>listed.bound * max(listed.bound, 0)
            whole += bound
            weighed += weight * bound
            for e in range(listed.count):
                entry = listed.entries[e]
                slot = search.found[count].slot = self.points[entry.point].cluster
                count += tally[slot] == 0
                tally[slot] += (weight + self.weights[entry.point]) * (
                    bound - <double>entry.low * max(entry.low, 0)
                )
        for i in range(count):
            slot = search.found[i].slot
            other = self.clusters + slot
            low = (
                (whole * other.size + weighed * other.count) * (1 - self.margin)
                - tally[slot]
                - 2 * own.size * other.size * (own.variance + other.variance)
            )
            search.found[i].low = sqrt(max(low, 0) / (own.size + other.size))
            tally[slot] = 0
        search.candidates = count

    cdef void bound_maxima(self, Search* search) noexcept nogil:
        """Bound the longest distance. Only the list that reaches furthest names anyone.

        A cluster that is not wholly in that list lies beyond its bound.
        """
        cdef const List* listed = self.lists + search.members[0]
        cdef double* tally = search.tally
        cdef int i, e, slot, count = 0
        for i in range(1, search.count):
            if self.lists[search.members[i]].bound > listed.bound:
                listed = self.lists + search.members[i]
        cdef double bound = listed.bound
        for e in range(listed.count):
            slot = search.found[count].slot = self.points[listed.entries[e].point].cluster
            tally[slot] += 1
            count += tally[slot] == self.clusters[slot].count
        for e in range(listed.count):
            tally[self.points[listed.entries[e].point].cluster] = 0
        for i in range(count):
            search.found[i].low = -INFINITY
        search.candidates = count
        cdef int member, c
        for member in range(search.count):
            listed = self.lists + search.members[member]
            for e in range(listed.count):
                slot = self.points[listed.entries[e].point].cluster
                tally[slot] += 1
                tally[self.n + slot] = max(
                    tally[self.n + slot], 1 / (<double>listed.bound - listed.entries[e].low)
                )
            for c in range(count):
                slot = search.found[c].slot
                bound = listed.bound
                if tally[slot] == self.clusters[slot].count:
                    bound -= (1 + self.margin) / tally[self.n + slot]
                search.found[c].low = max(search.found[c].low, bound)
            for e in range(listed.count):
                slot = self.points[listed.entries[e].point].cluster
                tally[slot] = tally[self.n + slot] = 0

    cdef bint score(self, Search* search, Candidate* found, int count) noexcept nogil:
        """Replace some candidates' bounds by their distances, if that is little work.

        All pairs of members are asked for at once, so that the cache misses overlap.
        """
        cdef int[MOST_PAIRS + 2 * MOST_MEMBERS] others
        cdef double[MOST_PAIRS] pairs
        cdef int c, start = 0, width = 0
        for c in range(count):
            width += self.members_of(found[c].slot, &others[width])
            if width * search.count > MOST_PAIRS:
                return False
        self.source.gather(others, width, search.members, search.count, pairs)
        for c in range(count):
            found[c].low = self.distance(
                search, &others[start], &pairs[start * search.count]
            )
            start += self.clusters[found[c].slot].count
        return True

    cdef inline double distance(
        self, Search* search, const int* others, const double* pairs
    ) noexcept nogil:
        """Return the distance to a cluster, from the distances between members."""
        cdef const Cluster* a = self.clusters + search.members[0]
        cdef const Cluster* b = self.clusters + others[0]
        cdef double d, part, total = 0
        cdef int i, j
        if not (self.averages or self.method.euclidean):
            total = pairs[0]
            for i in range(a.count * b.count):
                total = max(total, pairs[i])
            return total
        for j in range(b.count):
            part = 0
            for i in range(a.count):
                d = pairs[j * a.count + i]
                part += self.points[search.members[i]].share * (
                    d if self.averages else d * d
                )
            total += self.points[others[j]].share * part
        if self.averages:
            return total
        total = max(total - a.variance - b.variance, 0)
        return sqrt(total * (2 * a.size * b.size / (a.size + b.size)))

    cdef void find_nearest(self, int slot, Search* search) noexcept nogil:
        """Give a cluster its nearest, if that is clearly nearer than any other."""
        cdef Cluster* own = self.clusters + slot
        cdef Candidate* found = search.found
        cdef int i, count
        search.count = self.members_of(slot, search.members)
        if self.averages:
            self.bound_means(search)
        elif self.method.euclidean:
            self.bound_centroids(search)
        else:
            self.bound_maxima(search)
        own.nearest = UNPROVED
        for i in range(search.candidates):
            found[i].low = INFINITY if found[i].slot == slot else found[i].low
        # The most promising candidate is scored first, and rules out most others.
        lead_with_least(found, search.candidates)
        if search.candidates == 0 or found[0].low >= own.bound:
            return
        self.score(search, found, 1)
        count = keep_within(
            found + 1, search.candidates - 1, min(self.raised(found[0].low), own.bound)
        )
        if count and not self.score(search, found + 1, count):
            return
        lead_with_least(found, count + 1)
        cdef double limit = self.raised(found[0].low)
        if limit < own.bound and keep_within(found + 1, count, limit) == 0:
            own.nearest, own.distance = found[0].slot, found[0].low

    cdef inline double raised(self, double distance) noexcept nogil:
        return distance + self.margin * fabs(distance)

    cdef void join(self, int low, int high, int round) noexcept nogil:
        cdef Cluster* a = self.clusters + low
        cdef Cluster* b = self.clusters + high
        cdef double height = b.distance, size = a.size + b.size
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
        self.points[b.last].next = low
        b.count, b.last, b.size, b.bound = a.count + b.count, a.last, size, bound
        a.nearest, b.nearest, a.round, b.round = GONE, UNPROVED, round, round
        self.merges[self.merged] = Merge(low, high, height, 0)
        self.merged += 1

    cdef inline void relabel(self, int member, int slot, double share) noexcept nogil:
        while member >= 0:
            self.points[member].cluster = slot
            self.points[member].share *= share
            member = self.points[member].next

    cdef int run(self, int* open, Team team) except -1 nogil:
        """Merge until few merges are left to prove. `open` has room for each slot."""
        cdef Py_ssize_t i, before, count = 0, opened, round = 0
        cdef int slot, other
        cdef Cluster* clusters = self.clusters
        while self.waiting:
            round += 1
            team.run(search_block, <void*>self, (self.waiting + BAND - 1) // BAND)
            before = self.merged
            for i in range(self.waiting):
                slot = open[count] = self.queue[i]
                count += 1
                other = clusters[slot].nearest
                if other >= 0 and clusters[other].nearest == slot:
                    self.join(min(slot, other), max(slot, other), round)
            if (self.merged - before) * LEAST_YIELD < count:
                break
            opened, count, self.waiting = count, 0, 0
            for i in range(opened):
                slot = open[count] = self.queue[self.waiting] = open[i]
                other = clusters[slot].nearest
                if other >= 0 and clusters[other].round < round:
                    count += 1
                elif other >= 0 or other != GONE and clusters[slot].round == round:
                    self.waiting += clusters[slot].count <= MOST_MEMBERS
        return 0


cdef void search_block(void* job, Py_ssize_t band, int worker) noexcept nogil:
    cdef Search search
    cdef Py_ssize_t i
    search.tally = (<Rounds>job).tallies + 2 * worker * (<Rounds>job).n
    for i in range(band * BAND, min((band + 1) * BAND, (<Rounds>job).waiting)):
        (<Rounds>job).find_nearest((<Rounds>job).queue[i], &search)


def prove_merges(
    Source source not None, const unsigned char[:, ::1] lists not None, method,
    const double[::1] weights not None, const unsigned char[::1] pinned not None,
    double margin, Team team not None,
):
    """Return the merges that `lists` prove, and what they make of each point.

    That is its cluster's slot, its share of that cluster, and that cluster's variance.
    Points that are `pinned` stay alone. Distances within a relative `margin` tie.
    """
    cdef Rounds job = Rounds()
    cdef Buffers buffers = Buffers()
    cdef Py_ssize_t i, n = source.n
    merges, slots, facts = np.empty((n, 4)), np.empty(n, np.intc), np.empty((2, n))
    cdef double[:, ::1] out = merges, by_point = facts
    cdef int[::1] slot_of = slots
    job.source, job.method, job.averages = source, read_method(method), method.averages
    job.n, job.margin, job.lightest = n, margin, INFINITY
    job.lists, job.weights = <const List*>&lists[0, 0], &weights[0]
    job.points = <Point*>buffers.take(n, sizeof(Point))
    job.clusters = <Cluster*>buffers.take(n, sizeof(Cluster))
    job.queue, job.merges = buffers.ints(2 * n + 2), <Merge*>&out[0, 0]
    job.tallies = buffers.reals(2 * n * team.size)
    with nogil:
        memset(job.tallies, 0, 2 * n * team.size * sizeof(double))
        for i in range(n):
            job.points[i] = Point(i, -1, 1)
            job.clusters[i] = Cluster(
                1, i, UNPROVED, 0, 0, job.lists[i].bound, weights[i], 0
            )
            job.lightest = min(job.lightest, weights[i])
            job.queue[job.waiting] = i
            job.waiting += not pinned[i]
        job.run(job.queue + n + 1, team)
        for i in range(n):
            slot_of[i], by_point[0, i] = job.points[i].cluster, job.points[i].share
            by_point[1, i] = job.clusters[slot_of[i]].variance
    return merges[:job.merged], slots, facts[0], facts[1]
