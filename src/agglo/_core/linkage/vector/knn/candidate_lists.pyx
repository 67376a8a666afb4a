"""Candidate lists, for many columns, where no spatial tree prunes.

Each cluster lists a few others with lower bounds on their scores, and has a floor
under the scores of all the rest. Under a reducible method those bounds survive other
clusters' merges, and a union's follow from its parts' by the update formula. Only a
list that no longer proves its best is made anew, by a screen of every cluster.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy, memset

from agglo._core.linkage.lance_williams cimport SINGLE, WARD, Union, merged
from agglo._core.linkage.vector.centroids cimport are_twins
from agglo._core.linkage.vector.index cimport Index, Query
from agglo._core.linkage.vector.knn.screen cimport Screen
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.structures.ragged cimport Ragged, run_of
from agglo._core.structures.top_k cimport Entry, TopK, trim
from agglo._core.structures.union_find cimport find_root

cdef enum:
    BATCH = 768
    FEW = 32

# Stands for an infinite cutoff, which would turn products into NaN.
cdef float FAR = 1e37


cdef inline double safely(float key) noexcept nogil:
    """Undo whatever float32 has rounded up, in tiny keys too."""
    return max(key * (1 - 1e-5) - 1e-36, 0.0)


cdef inline float as_key(double value) noexcept nogil:
    return <float>min(value, 0.1 * FAR)


@cython.final
cdef class Lists(Index):
    """Lists of `length` candidates, or as many for each member if those are scored."""

    cdef Screen screen
    cdef Ragged shelves
    cdef Py_ssize_t length, searches
    cdef bint reducible
    cdef double heaviest
    cdef float* floor
    cdef int* heir
    cdef int* place  # of each slot in the list in hand, or -1
    # The last search in which each slot was offered, and what it scored.
    cdef Py_ssize_t* offered
    cdef float* scored
    cdef Entry* entries
    cdef TopK[BATCH] batch

    def __init__(self, Screen screen not None, Py_ssize_t length):
        self.screen, self.clusters = screen, screen.clusters
        self.team, self.length, self.quadratic = self.clusters.team, length, True
        self.reducible = SINGLE < self.clusters.method <= WARD
        cdef Py_ssize_t slot, count = 0, n = self.clusters.n
        self.shelves = Ragged(n, sizeof(Entry), (length + 3) * n + length)
        self.floor = <float*>self.buffers.take(n, sizeof(float))
        self.scored = <float*>self.buffers.take(n, sizeof(float))
        self.heir, self.place = self.buffers.ints(n), self.buffers.ints(n)
        self.offered = self.buffers.indices(n)
        self.entries = <Entry*>self.buffers.take(
            2 * (n + BATCH * length), sizeof(Entry)
        )
        for slot in range(n):
            self.heir[slot], self.offered[slot], self.floor[slot] = slot, 0, 0
            self.heaviest += self.clusters.size[slot]
            self.place[count] = slot
            count += self.clusters.is_indexed(slot)
        cdef Buffers scratch = Buffers()
        cdef TopK* lists = <TopK*>scratch.take(count, sizeof(TopK))
        cdef Entry* entries = <Entry*>scratch.take(2 * length * count, sizeof(Entry))
        with nogil:
            self.clear(lists, count, entries)
            screen.rank_all(lists)
            count = self.keep_all(self.place, count, lists, self.place)
            if count >= FEW:
                screen.centre_on(self.place[count // 2])
                self.prepare(self.place, count)
        memset(self.place, -1, n * sizeof(int))

    cdef void keep(self, Py_ssize_t slot, TopK* kept) noexcept nogil:
        """Make a shortlist the list of a slot."""
        self.shelves.count[slot], self.floor[slot] = 0, kept.cutoff
        memcpy(
            self.shelves.reserve(kept.count), kept.entries, kept.count * sizeof(Entry)
        )
        self.shelves.assign(slot, kept.count)

    cdef void clear(
        self, TopK* lists, Py_ssize_t count, Entry* room
    ) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(count):
            lists[i] = TopK(room + 2 * self.length * i, 0, self.length, FAR)

    cdef Py_ssize_t keep_all(
        self, const int* slots, Py_ssize_t count, TopK* lists, int* blurred
    ) except -1 nogil:
        """Keep the lists, and count and write out the slots that rounding blurs."""
        cdef Py_ssize_t i, slot, many = 0
        for i in range(count):
            blurred[many] = slot = slots[i]
            trim(lists + i)
            self.keep(slot, lists + i)
            many += self.floor[slot] < 20 * self.screen.blur(slot)
            self.team.poll()
        return many

    cdef int prepare(self, int* slots, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t top, many, blurred, attempt
        for attempt in range(8):
            blurred = 0
            for top from 0 <= top < count by BATCH:
                many = min(count - top, BATCH)
                self.clear(self.batch, many, self.entries)
                self.screen.rank(slots + top, many, self.batch)
                blurred += self.keep_all(slots + top, many, self.batch, slots + blurred)
            # Groups far from the origin are screened again, from one of their own.
            if blurred < FEW or (attempt and 8 * blurred > 7 * count):
                break
            count = blurred
            self.screen.centre_on(slots[count // 2])
        return 0

    cdef int regroup(self, const int* group) except -1 nogil:
        self.group = self.screen.group = group
        return 0

    cdef inline double score_under(self, float key) noexcept nogil:
        return INFINITY if key >= FAR else safely(key) / self.screen.scale

    cdef inline bint is_outside(self, Py_ssize_t slot, Py_ssize_t other) noexcept nogil:
        return self.group == NULL or self.group[other] != self.group[slot]

    cdef double glance(self, Query* query) except -1 nogil:
        cdef Entry* entries = <Entry*>run_of(self.shelves, query.slot)
        cdef Py_ssize_t i, count = self.shelves.count[query.slot]
        for i in range(count):
            bring_least(entries + i, count - i)
            if self.score_under(entries[i].key) > query.limit:
                break
            if self.is_outside(query.slot, entries[i].slot):
                query.offer(query, entries[i].slot)
        return self.score_under(self.floor[query.slot])

    cdef Py_ssize_t tidy(self, Py_ssize_t slot) noexcept nogil:
        """Point a list at live clusters, once each. Leaves `place` set for them."""
        cdef Entry* entries = <Entry*>run_of(self.shelves, slot)
        cdef Py_ssize_t i, count = 0
        cdef Entry entry
        cdef int other
        for i in range(self.shelves.count[slot]):
            entry = entries[i]
            other = find_root(self.heir, entry.slot)
            if other == slot or entry.key >= self.floor[slot] or not (
                (self.reducible or other == entry.slot) and self.is_outside(slot, other)
            ):
                continue
            if self.place[other] < 0:
                self.place[other], entries[count] = count, Entry(other, entry.key)
                count += 1
            elif entry.key < entries[self.place[other]].key:
                entries[self.place[other]].key = entry.key
        self.shelves.count[slot] = count
        return count

    cdef int offer_all(
        self, Query* query, Entry* entries, Py_ssize_t count
    ) except -1 nogil:
        """Offer the entries within reach, the likeliest first, and raise their keys."""
        cdef Py_ssize_t i, other
        cdef double score
        for i in range(count):
            if i < 2:
                bring_least(entries + i, count - i)
            other = entries[i].slot
            if self.offered[other] != self.searches:
                if self.score_under(entries[i].key) > query.limit:
                    continue
                self.offered[other] = self.searches
                score = query.offer(query, other)
                self.scored[other] = as_key(score * self.screen.scale)
            entries[i].key = max(entries[i].key, self.scored[other])
        return 0

    cdef int search(self, Query* query) except -1 nogil:
        cdef int slot = query.slot
        cdef Py_ssize_t i, n = self.clusters.n, count = self.tidy(slot)
        cdef Py_ssize_t length = self.length * max(self.clusters.roster(slot).count, 1)
        cdef Py_ssize_t wanted = length
        cdef Entry* entries = <Entry*>run_of(self.shelves, slot)
        cdef TopK kept
        self.searches += 1
        for i in range(count):
            self.place[entries[i].slot] = -1
        self.offer_all(query, entries, count)
        if self.floor[slot] >= FAR and count == 0:
            self.floor[slot] = 0  # only younger clusters are left
        while self.floor[slot] < FAR and (
            self.score_under(self.floor[slot]) <= query.limit
        ):
            if self.screen.blur(slot) > 0.05 * query.limit * self.screen.scale > 0:
                self.screen.centre_on(slot)
            kept = TopK(self.entries, 0, min(wanted, n), FAR)
            self.screen.rank(&slot, 1, &kept)
            trim(&kept)
            self.offer_all(query, kept.entries, kept.count)
            self.floor[slot] = kept.cutoff
            self.team.poll()
            if self.score_under(kept.cutoff) > query.limit or kept.cutoff >= FAR:
                kept.wanted = min(length, n)
                trim(&kept)
                self.keep(slot, &kept)
                break
            wanted *= 8
        return 0

    cdef inline float carry(
        self, Union pair, float to_a, float to_b, double size
    ) noexcept nogil:
        """Bound the key from a union to a cluster, given bounds from its parts."""
        cdef double a = max(safely(to_a), pair.d_ab), b = max(safely(to_b), pair.d_ab)
        if self.clusters.squared:
            return as_key(merged(self.clusters.method, pair, a, b, size))
        pair.d_ab = sqrt(pair.d_ab)
        a = merged(self.clusters.method, pair, sqrt(a), sqrt(b), size)
        return as_key(a * a)

    cdef int merge(self, Py_ssize_t a, Py_ssize_t b, double score) except -1 nogil:
        cdef bint twins = are_twins(self.clusters, a, b)
        cdef Union pair = Union(
            self.clusters.size[a], self.clusters.size[b],
            min(score * self.screen.scale, 0.1 * FAR), 0,
        )
        self.clusters.merge(a, b)
        self.screen.merged(a, b, twins)
        if twins:
            self.shelves.start[b], self.floor[b] = self.shelves.start[a], self.floor[a]
            self.shelves.count[b] = self.shelves.count[a]
        elif self.reducible:
            self.join(a, b, pair)
        else:
            self.shelves.count[b] = self.floor[b] = 0
        self.shelves.count[a], self.heir[a] = 0, b
        return 0

    cdef void join(self, Py_ssize_t a, Py_ssize_t b, Union pair) noexcept nogil:
        cdef Entry* first = <Entry*>run_of(self.shelves, a)
        cdef Entry* second = <Entry*>run_of(self.shelves, b)
        cdef Py_ssize_t i, at, count = self.tidy(a)
        cdef TopK kept = TopK(self.entries, 0, 0, FAR)
        cdef float floor_a = self.floor[a], floor_b = self.floor[b]
        for i in range(count):
            self.place[first[i].slot] = -1
        cdef Py_ssize_t others = self.tidy(b)
        # Ward's formula is monotone in the third cluster's size, so its ends bound it.
        if min(floor_a, floor_b) < FAR:
            kept.cutoff = min(
                self.carry(pair, floor_a, floor_b, 0),
                self.carry(pair, floor_a, floor_b, self.heaviest),
            )
        for i in range(count):
            at, self.place[first[i].slot] = self.place[first[i].slot], -1
            self.list_joint(
                &kept, pair, first[i].slot, b, first[i].key,
                floor_b if at < 0 else second[at].key,
            )
        for i in range(others):
            if self.place[second[i].slot] >= 0:
                self.place[second[i].slot] = -1
                self.list_joint(&kept, pair, second[i].slot, a, floor_a, second[i].key)
        self.shelves.count[a] = 0
        self.keep(b, &kept)

    cdef inline void list_joint(
        self, TopK* kept, Union pair, int other, Py_ssize_t partner, float to_a,
        float to_b,
    ) noexcept nogil:
        cdef double size = 0.5 / self.clusters.ease(other)
        kept.entries[kept.count] = Entry(other, self.carry(pair, to_a, to_b, size))
        kept.count += other != partner and kept.entries[kept.count].key < kept.cutoff


cdef inline void bring_least(Entry* entries, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, best = 0
    for i in range(1, count):
        if entries[i].key < entries[best].key:
            best = i
    entries[0], entries[best] = entries[best], entries[0]
