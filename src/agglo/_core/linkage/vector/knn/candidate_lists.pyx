"""An index of candidate lists, for many columns, where a k-d tree can skip little.

Each cluster lists a few others, with lower bounds on their scores. It also has a
*cutoff*, which is a lower bound on the scores of all unlisted clusters.
`list_updates.pxd` keeps these bounds valid as clusters merge. A list is rebuilt by
brute force only when it can no longer prove which cluster is nearest.
"""

cimport cython
from libc.math cimport INFINITY

from agglo._core.linkage.lance_williams cimport Union
from agglo._core.linkage.vector.index cimport Index, Query
from agglo._core.linkage.vector.knn.brute_force cimport BruteForce
from agglo._core.linkage.vector.knn.list_updates cimport (
    FAR,
    Lists,
    as_key,
    entries_of,
    is_outside,
    join,
    keep,
    open_lists,
    rounded_down,
    update_list,
)
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.structures.ragged cimport Ragged
from agglo._core.structures.top_k cimport Entry, TopK, finish

cdef enum:
    BATCH = 768  # lists that are made at once
    # Moving the origin costs about as much as making this many lists.
    FEW = 32
    MOST_ORIGINS = 8  # that are tried for one set of lists
    # A list is loose if its cutoff is less than this many times the rounding error.
    TIGHTNESS = 20
    # From WIDE columns, scoring members can take longer than rebuilding a list. A
    # rebuild takes about as long as one pair of members for every POINTS_PER_PAIR
    # points.
    WIDE = 64
    POINTS_PER_PAIR = 6
    # Once the clusters' values outgrow the second cache, a list waits for memory, and
    # this many take little longer than one.
    TOGETHER = 6
    CACHED_VALUES = 1 << 20
    MOST_TRIED = 256  # slots, which take far less time than a list does


@cython.final
cdef class CandidateLists(Index):
    """Lists of `length` candidates, or as many for each member if those are scored.

    Without `renews`, a search that its list cannot prove ends with a limit of -1.
    """

    cdef public bint renews
    cdef BruteForce brute_force
    cdef Ragged runs
    cdef Lists lists
    cdef Py_ssize_t length, searches
    # The last search in which each slot was offered, and what it scored.
    cdef Py_ssize_t* offered
    cdef float* scored
    cdef Entry* entries
    cdef TopK[BATCH] batch
    cdef int* ranked  # when each list was last made
    cdef int turn  # goes round the slots, in search of stale lists

    def __init__(self, BruteForce brute_force not None, Py_ssize_t length):
        self.brute_force, self.clusters = brute_force, brute_force.clusters
        self.team, self.length, self.quadratic = self.clusters.team, length, True
        self.renews = True
        cdef Py_ssize_t slot, count, n = self.clusters.n
        self.runs = Ragged(n, sizeof(Entry), (length + 3) * n + length)
        open_lists(&self.lists, self.clusters, self.runs, self.buffers)
        self.scored = <float*>self.buffers.take(n, sizeof(float))
        self.offered, self.ranked = self.buffers.indices(n), self.buffers.ints(n)
        self.entries = <Entry*>self.buffers.take(
            2 * (n + BATCH * length), sizeof(Entry)
        )
        cdef Buffers scratch = Buffers()
        cdef int* slots = scratch.ints(n)
        for slot in range(n):
            slots[slot], self.offered[slot], self.ranked[slot] = slot, 0, 0
        cdef TopK* lists = <TopK*>scratch.take(n, sizeof(TopK))
        cdef Entry* entries = <Entry*>scratch.take(2 * length * n, sizeof(Entry))
        with nogil:
            self.clear(lists, n, entries)
            brute_force.rank_all(lists)
            count = self.keep_all(slots, n, lists, slots)
            if count >= FEW:
                brute_force.centre_on(slots[count // 2])
                self.prepare(slots, count)

    cdef void clear(
        self, TopK* lists, Py_ssize_t count, Entry* room
    ) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(count):
            lists[i] = TopK(room + 2 * self.length * i, 0, self.length, FAR)

    cdef inline bint is_loose(self, Py_ssize_t slot, float cutoff) noexcept nogil:
        return cutoff < TIGHTNESS * self.brute_force.error_at(slot)

    cdef Py_ssize_t keep_all(
        self, const int* slots, Py_ssize_t count, TopK* lists, int* loose
    ) except -1 nogil:
        """Keep the lists, and count and write out the slots whose lists are loose."""
        cdef Py_ssize_t i, slot, many = 0
        for i in range(count):
            loose[many] = slot = slots[i]
            finish(lists + i)
            keep(&self.lists, slot, lists + i)
            many += self.is_loose(slot, self.lists.cutoff[slot])
            self.team.poll()
        return many

    cdef int prepare(self, int* slots, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t top, many, loose, attempt
        for attempt in range(MOST_ORIGINS):
            loose = 0
            for top from 0 <= top < count by BATCH:
                many = min(count - top, BATCH)
                self.clear(self.batch, many, self.entries)
                self.brute_force.rank(slots + top, many, self.batch)
                loose += self.keep_all(slots + top, many, self.batch, slots + loose)
            # Groups far from the origin are ranked again, with one of their members as
            # the origin. This stops when a new origin improves less than an eighth of
            # the lists.
            if loose < FEW or (attempt and 8 * loose > 7 * count):
                break
            count = loose
            self.brute_force.centre_on(slots[count // 2])
        return 0

    cdef int set_components(self, const int* component) except -1 nogil:
        self.brute_force.component = self.lists.component = component
        return 0

    cdef inline double score_under(self, float key) noexcept nogil:
        return INFINITY if key >= FAR else rounded_down(key) / self.brute_force.scale

    cdef double search_quickly(self, Query* query) except -1 nogil:
        cdef Entry* entries = entries_of(&self.lists, query.slot)
        cdef Py_ssize_t i, count = self.runs.count[query.slot]
        for i in range(count):
            bring_least(entries + i, count - i)
            if self.score_under(entries[i].key) > query.limit:
                break
            if is_outside(&self.lists, query.slot, entries[i].slot):
                query.offer(query, entries[i].slot)
        return self.score_under(self.lists.cutoff[query.slot])

    cdef bint is_too_slow(
        self, Query* query, Entry* entries, Py_ssize_t count
    ) noexcept nogil:
        """Say whether a new list would take less time than scoring these entries."""
        if not self.clusters.by_members or self.clusters.d < WIDE:
            return False
        cdef double pairs = 0, own = self.clusters.members_of(query.slot).count
        cdef Py_ssize_t i
        for i in range(count):
            if self.score_under(entries[i].key) <= query.limit:
                # Each member of the other is first fetched from memory.
                pairs += (own + 2) * self.clusters.members_of(entries[i].slot).count
        # If the likeliest have not beaten the cutoff, the rest will seldom do so.
        if self.score_under(self.lists.cutoff[query.slot]) <= query.limit:
            pairs *= 4
        return pairs * POINTS_PER_PAIR > self.clusters.n * max(own / 6, 1.0)

    cdef int offer_all(
        self, Query* query, Entry* entries, Py_ssize_t count, bint is_old
    ) except -1 nogil:
        """Offer the entries within reach, the likeliest first, and raise their keys.

        An old list may be given up instead, by setting its cutoff to 0.
        """
        cdef Py_ssize_t i, other
        cdef double score
        for i in range(count):
            if i < 2:
                bring_least(entries + i, count - i)
            elif i == 2 and is_old and self.is_too_slow(query, entries + i, count - i):
                self.lists.cutoff[query.slot] = 0
                break
            other = entries[i].slot
            if self.offered[other] != self.searches:
                if self.score_under(entries[i].key) > query.limit:
                    continue
                self.offered[other] = self.searches
                score = query.offer(query, other)
                self.scored[other] = as_key(score * self.brute_force.scale)
            entries[i].key = max(entries[i].key, self.scored[other])
        return 0

    cdef bint is_stale(self, int slot) noexcept nogil:
        """Say whether every pair in a live cluster's list has changed since its key."""
        cdef Entry* entries = entries_of(&self.lists, slot)
        cdef int i, other, ranked = self.ranked[slot]
        if self.lists.parent[slot] != slot or ranked == self.lists.now:
            return False
        for i in range(self.runs.count[slot] if self.lists.born[slot] <= ranked else 0):
            other = entries[i].slot
            if self.lists.parent[other] == other and self.lists.born[other] <= ranked:
                return False
        return True

    cdef int rank_with_others(self, int slot, TopK* kept) except -1 nogil:
        """Rank for one slot, and renew a few lists that are likely to fail next."""
        cdef Entry* entries = entries_of(&self.lists, slot)
        cdef int[TOGETHER] slots
        cdef int other
        cdef Py_ssize_t i, count = 1, n = self.clusters.n
        cdef Py_ssize_t near = min(self.runs.count[slot], <int>TOGETHER)
        cdef bint pays = (
            self.clusters.method.reducible and not self.clusters.by_members
            and (n - self.lists.now) * self.clusters.d > CACHED_VALUES
        )
        slots[0], self.ranked[slot] = slot, self.lists.now
        for i in range(near + MOST_TRIED if pays else 0):
            if i < near:  # the chain goes on to one of these
                bring_least(entries + i, self.runs.count[slot] - i)
                other = entries[i].slot
            else:
                other = self.turn = (self.turn + 1) % n
            if self.is_stale(other):
                slots[count], self.ranked[other] = other, self.lists.now
                count += 1
                if count == TOGETHER:
                    break
        self.clear(self.batch, count, self.entries)
        self.brute_force.rank(slots, count, self.batch)
        kept[0] = self.batch[0]
        for i in range(1, count):
            finish(&self.batch[i])
            if self.batch[i].cutoff > self.lists.cutoff[slots[i]]:
                keep(&self.lists, slots[i], &self.batch[i])
        return 0

    cdef int search(self, Query* query) except -1 nogil:
        cdef int slot = query.slot
        cdef Py_ssize_t i, n = self.clusters.n
        cdef Py_ssize_t count = update_list(&self.lists, self.clusters, slot)
        cdef Py_ssize_t members = self.clusters.members_of(slot).count
        cdef Py_ssize_t length = self.length * max(members, 1)
        cdef Py_ssize_t k = length
        cdef Entry* entries = entries_of(&self.lists, slot)
        cdef TopK kept
        cdef bint centred = False
        self.searches += 1
        for i in range(count):
            self.lists.place[entries[i].slot] = -1
        query.work += count
        if not self.renews:
            query.limit = min(query.limit, self.score_under(self.lists.cutoff[slot]))
        self.offer_all(query, entries, count, True)
        if not self.renews:
            if self.score_under(self.lists.cutoff[slot]) <= query.limit:
                query.limit = -1
            return 0
        if self.lists.cutoff[slot] >= FAR and count == 0:
            self.lists.cutoff[slot] = 0  # only younger clusters are left
        while self.lists.cutoff[slot] < FAR and (
            self.score_under(self.lists.cutoff[slot]) <= query.limit
        ):
            kept = TopK(self.entries, 0, min(k, n), FAR)
            if k == self.length < n:
                self.rank_with_others(slot, &kept)
            else:
                self.brute_force.rank(&slot, 1, &kept)
            finish(&kept)
            if k > length:
                query.work += kept.count * self.clusters.work.costs.listing
            if not centred and self.is_loose(slot, kept.cutoff) and (
                self.score_under(kept.cutoff) <= query.limit
            ):
                centred = True
                self.brute_force.centre_on(slot)
                continue
            self.offer_all(query, kept.entries, kept.count, False)
            self.lists.cutoff[slot] = kept.cutoff
            self.team.poll()
            if self.score_under(kept.cutoff) > query.limit or kept.cutoff >= FAR:
                kept.k = min(length, n)
                finish(&kept)
                keep(&self.lists, slot, &kept)
                break
            k *= 8
        return 0

    cdef int merge(self, Py_ssize_t a, Py_ssize_t b, double score) except -1 nogil:
        cdef Union pair = Union(
            self.clusters.size[a], self.clusters.size[b],
            min(score * self.brute_force.scale, 0.1 * FAR), 0,
        )
        self.clusters.merge(a, b)
        self.brute_force.remove(a)
        self.brute_force.update(b)
        if self.clusters.method.reducible:
            join(&self.lists, self.clusters, a, b, pair, self.entries)
        else:
            self.runs.count[b] = self.lists.cutoff[b] = 0
        self.runs.count[a], self.lists.parent[a] = 0, b
        self.lists.now += 1
        self.lists.born[b], self.lists.last_size[b] = self.lists.now, pair.size_b
        return 0

    cdef void note_growth(self, Py_ssize_t slot) noexcept nogil:
        self.brute_force.update(slot)  # scores only rise, so the keys still bound them


cdef inline void bring_least(Entry* entries, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, best = 0
    for i in range(1, count):
        if entries[i].key < entries[best].key:
            best = i
    entries[0], entries[best] = entries[best], entries[0]
