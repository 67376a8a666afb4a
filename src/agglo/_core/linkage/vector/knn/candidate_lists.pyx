"""Candidate lists, for many columns, where no spatial tree prunes.

Each cluster lists a few others with lower bounds on their scores, and has a cutoff
under the scores of all the rest. Under a reducible method those bounds survive other
clusters' merges, and a union's follow from its parts' by the update formula. Only a
list that no longer proves its best is made anew, by brute force.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy, memset

from agglo._core.linkage.lance_williams cimport COMPLETE, Union, merged
from agglo._core.linkage.vector.index cimport Index, Query
from agglo._core.linkage.vector.knn.brute_force cimport BruteForce
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.structures.ragged cimport Ragged, run_of
from agglo._core.structures.top_k cimport Entry, TopK, finish
from agglo._core.structures.union_find cimport find_root

cdef enum:
    BATCH = 768  # lists that are made at once
    # Moving the origin costs about as much as making this many lists.
    FEW = 32
    MOST_ORIGINS = 8  # that are tried for one set of lists
    # A list is loose if its cutoff is less than this many times the rounding error.
    TIGHTNESS = 20
    # From this many columns, scoring members can take longer than making a list anew.
    # That takes about as long as a pair of members for every so many points.
    WIDE = 64
    POINTS_PER_PAIR = 6
    # Once the clusters' values outgrow the second cache, a list waits for memory, and
    # this many take little longer than one.
    TOGETHER = 6
    CACHED_VALUES = 1 << 20
    MOST_TRIED = 256  # slots, which take far less time than a list does

# Stands for an infinite cutoff, which would turn products into NaN.
cdef float FAR = 1e37
# Stands for an infinite size. Row weights are scaled to lie far below it.
cdef double HUGE_SIZE = 1e30


cdef struct Parts:
    # Of the listed parts of a cluster: at most their size, and either their highest key
    # or the sum of their sizes times how far their distances are under the cutoff.
    double size, total


cdef inline double rounded_down(float key) noexcept nogil:
    """Undo what a few dozen float32 operations have rounded up, in tiny keys too."""
    return max(key * (1 - 1e-5) - 1e-36, 0.0)


cdef inline float as_key(double value) noexcept nogil:
    return <float>min(value, 0.1 * FAR)


@cython.final
cdef class CandidateLists(Index):
    """Lists of `length` candidates, or as many for each member if those are scored.

    Without `renews`, a search that its list cannot prove ends with a limit of -1.
    """

    cdef public bint renews
    cdef BruteForce brute_force
    cdef Ragged lists
    cdef Py_ssize_t length, searches
    cdef float* cutoff
    cdef int* parent
    cdef int* place  # of each slot in the list in hand, or -1
    # The last search in which each slot was offered, and what it scored.
    cdef Py_ssize_t* offered
    cdef float* scored
    cdef Entry* entries
    cdef TopK[BATCH] batch
    # Times are counts of merges: when each cluster was made, and when it was last
    # ranked. `turn` goes round the slots, in search of worn lists.
    cdef int* born
    cdef int* ranked
    cdef int now, turn
    # For `tighten`: when each list last named live clusters only, each cluster's size
    # before its last merge, and what is known of each entry of the list in hand.
    cdef int* updated
    cdef double* last_size
    cdef Parts* parts

    def __init__(self, BruteForce brute_force not None, Py_ssize_t length):
        self.brute_force, self.clusters = brute_force, brute_force.clusters
        self.team, self.length, self.quadratic = self.clusters.team, length, True
        self.renews = True
        cdef Py_ssize_t slot, count, n = self.clusters.n
        self.lists = Ragged(n, sizeof(Entry), (length + 3) * n + length)
        self.cutoff = <float*>self.buffers.take(n, sizeof(float))
        self.scored = <float*>self.buffers.take(n, sizeof(float))
        self.parent, self.place = self.buffers.ints(n), self.buffers.ints(n)
        self.offered = self.buffers.indices(n)
        self.born = <int*>memset(self.buffers.ints(3 * n), 0, 3 * n * sizeof(int))
        self.ranked, self.updated = self.born + n, self.born + 2 * n
        self.last_size = self.buffers.reals(n)
        if self.clusters.by_members and (
            self.clusters.method.uses_sizes or self.clusters.method.formula == COMPLETE
        ):
            self.parts = <Parts*>self.buffers.take(n, sizeof(Parts))
        self.entries = <Entry*>self.buffers.take(
            2 * (n + BATCH * length), sizeof(Entry)
        )
        for slot in range(n):
            self.parent[slot], self.offered[slot], self.cutoff[slot] = slot, 0, 0
            self.place[slot] = slot
        cdef Buffers scratch = Buffers()
        cdef TopK* lists = <TopK*>scratch.take(n, sizeof(TopK))
        cdef Entry* entries = <Entry*>scratch.take(2 * length * n, sizeof(Entry))
        with nogil:
            self.clear(lists, n, entries)
            brute_force.rank_all(lists)
            count = self.keep_all(self.place, n, lists, self.place)
            if count >= FEW:
                brute_force.centre_on(self.place[count // 2])
                self.prepare(self.place, count)
        memset(self.place, -1, n * sizeof(int))

    cdef void keep(self, Py_ssize_t slot, TopK* kept) noexcept nogil:
        """Make the top k the list of a slot."""
        self.lists.count[slot], self.cutoff[slot] = 0, kept.cutoff
        memcpy(
            self.lists.reserve(kept.count), kept.entries, kept.count * sizeof(Entry)
        )
        self.lists.assign(slot, kept.count)
        self.updated[slot] = self.now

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
            self.keep(slot, lists + i)
            many += self.is_loose(slot, self.cutoff[slot])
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
            # Groups far from the origin are ranked again, from one of their own.
            # That is given up once an origin mends less than an eighth of the lists.
            if loose < FEW or (attempt and 8 * loose > 7 * count):
                break
            count = loose
            self.brute_force.centre_on(slots[count // 2])
        return 0

    cdef int set_components(self, const int* component) except -1 nogil:
        self.brute_force.component = component
        return 0

    cdef inline double score_under(self, float key) noexcept nogil:
        return INFINITY if key >= FAR else rounded_down(key) / self.brute_force.scale

    cdef inline bint is_outside(self, Py_ssize_t slot, Py_ssize_t other) noexcept nogil:
        cdef const int* component = self.brute_force.component
        return component == NULL or component[other] != component[slot]

    cdef double search_quickly(self, Query* query) except -1 nogil:
        cdef Entry* entries = <Entry*>run_of(self.lists, query.slot)
        cdef Py_ssize_t i, count = self.lists.count[query.slot]
        for i in range(count):
            bring_least(entries + i, count - i)
            if self.score_under(entries[i].key) > query.limit:
                break
            if self.is_outside(query.slot, entries[i].slot):
                query.offer(query, entries[i].slot)
        return self.score_under(self.cutoff[query.slot])

    cdef Py_ssize_t update_list(self, Py_ssize_t slot) noexcept nogil:
        """Point a list at live clusters, once each. Leaves `place` set for them."""
        cdef Entry* entries = <Entry*>run_of(self.lists, slot)
        cdef Py_ssize_t i, count = 0
        cdef Entry entry
        cdef int other
        for i in range(self.lists.count[slot]):
            entry = entries[i]
            other = find_root(self.parent, entry.slot)
            if other == slot or entry.key >= self.cutoff[slot] or not (
                (self.clusters.method.reducible or other == entry.slot)
                and self.is_outside(slot, other)
            ):
                continue
            if self.place[other] < 0:
                self.place[other], entries[count] = count, Entry(other, entry.key)
                if self.parts != NULL:
                    self.parts[count] = Parts(0, 0)
                count += 1
            elif entry.key < entries[self.place[other]].key:
                entries[self.place[other]].key = entry.key
            if self.parts != NULL:
                self.note_part(slot, entry, self.parts + self.place[other])
        if self.parts != NULL and self.cutoff[slot] < FAR:
            count = self.tighten(entries, count, self.cutoff[slot])
        self.lists.count[slot], self.updated[slot] = count, self.now
        return count

    cdef inline void note_part(
        self, Py_ssize_t slot, Entry entry, Parts* parts
    ) noexcept nogil:
        cdef double size = self.clusters.size[entry.slot]
        if self.born[entry.slot] > self.updated[slot]:
            size = self.last_size[entry.slot]
        size *= 1 + 1e-9  # for the rounding of sums of weights
        parts.size += size
        if self.clusters.method.formula == COMPLETE:
            parts.total = max(parts.total, <double>entry.key)
        else:
            parts.total += size * (sqrt(self.cutoff[slot]) - sqrt(entry.key))

    cdef Py_ssize_t tighten(
        self, Entry* entries, Py_ssize_t count, float cutoff
    ) noexcept nogil:
        """Raise the keys of unions, whose unlisted parts lie beyond the cutoff."""
        cdef Py_ssize_t i, kept = 0
        cdef double size, key
        cdef Entry entry
        for i in range(count):
            entry, size = entries[i], self.clusters.size[entries[i].slot]
            if self.clusters.method.formula != COMPLETE:
                key = max(sqrt(cutoff) - self.parts[i].total / size, 0.0)
                key *= key * (1 - 1e-6)  # so that float32 cannot round it up
            else:
                key = cutoff if self.parts[i].size < size else self.parts[i].total
            entries[kept] = Entry(entry.slot, max(entry.key, <float>key))
            self.place[entry.slot] = kept if key < cutoff else -1
            kept += key < cutoff
        return kept

    cdef bint is_too_dear(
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
        if self.score_under(self.cutoff[query.slot]) <= query.limit:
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
            elif i == 2 and is_old and self.is_too_dear(query, entries + i, count - i):
                self.cutoff[query.slot] = 0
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

    cdef bint is_worn(self, int slot) noexcept nogil:
        """Say whether every pair in a live cluster's list has changed since its key."""
        cdef Entry* entries = <Entry*>run_of(self.lists, slot)
        cdef int i, other, ranked = self.ranked[slot]
        if self.parent[slot] != slot or ranked == self.now:
            return False
        for i in range(self.lists.count[slot] if self.born[slot] <= ranked else 0):
            other = entries[i].slot
            if self.parent[other] == other and self.born[other] <= ranked:
                return False
        return True

    cdef int rank_with_others(self, int slot, TopK* kept) except -1 nogil:
        """Rank for one slot, and renew a few lists that are likely to fail next."""
        cdef Entry* entries = <Entry*>run_of(self.lists, slot)
        cdef int[TOGETHER] slots
        cdef int other
        cdef Py_ssize_t i, count = 1, n = self.clusters.n
        cdef Py_ssize_t near = min(self.lists.count[slot], <int>TOGETHER)
        cdef bint pays = (
            self.clusters.method.reducible and not self.clusters.by_members
            and (n - self.now) * self.clusters.d > CACHED_VALUES
        )
        slots[0], self.ranked[slot] = slot, self.now
        for i in range(near + MOST_TRIED if pays else 0):
            if i < near:  # the chain goes on to one of these
                bring_least(entries + i, self.lists.count[slot] - i)
                other = entries[i].slot
            else:
                other = self.turn = (self.turn + 1) % n
            if self.is_worn(other):
                slots[count], self.ranked[other] = other, self.now
                count += 1
                if count == TOGETHER:
                    break
        self.clear(self.batch, count, self.entries)
        self.brute_force.rank(slots, count, self.batch)
        kept[0] = self.batch[0]
        for i in range(1, count):
            finish(&self.batch[i])
            if self.batch[i].cutoff > self.cutoff[slots[i]]:
                self.keep(slots[i], &self.batch[i])
        return 0

    cdef int search(self, Query* query) except -1 nogil:
        cdef int slot = query.slot
        cdef Py_ssize_t i, n = self.clusters.n, count = self.update_list(slot)
        cdef Py_ssize_t members = self.clusters.members_of(slot).count
        cdef Py_ssize_t length = self.length * max(members, 1)
        cdef Py_ssize_t k = length
        cdef Entry* entries = <Entry*>run_of(self.lists, slot)
        cdef TopK kept
        cdef bint centred = False
        self.searches += 1
        for i in range(count):
            self.place[entries[i].slot] = -1
        query.work += count
        if not self.renews:
            query.limit = min(query.limit, self.score_under(self.cutoff[slot]))
        self.offer_all(query, entries, count, True)
        if not self.renews:
            if self.score_under(self.cutoff[slot]) <= query.limit:
                query.limit = -1
            return 0
        if self.cutoff[slot] >= FAR and count == 0:
            self.cutoff[slot] = 0  # only younger clusters are left
        while self.cutoff[slot] < FAR and (
            self.score_under(self.cutoff[slot]) <= query.limit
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
            self.cutoff[slot] = kept.cutoff
            self.team.poll()
            if self.score_under(kept.cutoff) > query.limit or kept.cutoff >= FAR:
                kept.k = min(length, n)
                finish(&kept)
                self.keep(slot, &kept)
                break
            k *= 8
        return 0

    cdef inline float bound_to_union(
        self, Union pair, float to_a, float to_b, double size
    ) noexcept nogil:
        """Bound the key from a union to a cluster, given bounds from its parts."""
        cdef double a = max(rounded_down(to_a), pair.d_ab)
        cdef double b = max(rounded_down(to_b), pair.d_ab)
        if self.clusters.squared:
            return as_key(merged(self.clusters.method.formula, pair, a, b, size))
        pair.d_ab = sqrt(pair.d_ab)
        a = merged(self.clusters.method.formula, pair, sqrt(a), sqrt(b), size)
        return as_key(a * a)

    cdef int merge(self, Py_ssize_t a, Py_ssize_t b, double score) except -1 nogil:
        cdef Union pair = Union(
            self.clusters.size[a], self.clusters.size[b],
            min(score * self.brute_force.scale, 0.1 * FAR), 0,
        )
        self.clusters.merge(a, b)
        self.brute_force.remove(a)
        self.brute_force.update(b)
        if self.clusters.method.reducible:
            self.join(a, b, pair)
        else:
            self.lists.count[b] = self.cutoff[b] = 0
        self.lists.count[a], self.parent[a] = 0, b
        self.now += 1
        self.born[b], self.last_size[b] = self.now, pair.size_b
        return 0

    cdef void note_growth(self, Py_ssize_t slot) noexcept nogil:
        self.brute_force.update(slot)  # scores only rise, so the keys still bound them

    cdef void join(self, Py_ssize_t a, Py_ssize_t b, Union pair) noexcept nogil:
        cdef Entry* first = <Entry*>run_of(self.lists, a)
        cdef Entry* second = <Entry*>run_of(self.lists, b)
        cdef Py_ssize_t i, at, count = self.update_list(a)
        cdef TopK kept = TopK(self.entries, 0, 0, FAR)
        cdef float cutoff_a = self.cutoff[a], cutoff_b = self.cutoff[b]
        for i in range(count):
            self.place[first[i].slot] = -1
        cdef Py_ssize_t others = self.update_list(b)
        # Ward's formula is monotone in the third cluster's size, so its ends bound it.
        if min(cutoff_a, cutoff_b) < FAR:
            kept.cutoff = min(
                self.bound_to_union(pair, cutoff_a, cutoff_b, 0),
                self.bound_to_union(pair, cutoff_a, cutoff_b, HUGE_SIZE),
            )
        for i in range(count):
            at, self.place[first[i].slot] = self.place[first[i].slot], -1
            self.list_joint(
                &kept, pair, first[i].slot, b, first[i].key,
                cutoff_b if at < 0 else second[at].key,
            )
        for i in range(others):
            if self.place[second[i].slot] >= 0:
                self.place[second[i].slot] = -1
                self.list_joint(
                    &kept, pair, second[i].slot, a, cutoff_a, second[i].key
                )
        self.lists.count[a] = 0
        self.keep(b, &kept)

    cdef inline void list_joint(
        self, TopK* kept, Union pair, int other, Py_ssize_t partner, float to_a,
        float to_b,
    ) noexcept nogil:
        cdef double size = 0.5 / self.clusters.half_inverse_size(other)
        cdef float key = self.bound_to_union(pair, to_a, to_b, size)
        kept.entries[kept.count] = Entry(other, key)
        kept.count += other != partner and key < kept.cutoff


cdef inline void bring_least(Entry* entries, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, best = 0
    for i in range(1, count):
        if entries[i].key < entries[best].key:
            best = i
    entries[0], entries[best] = entries[best], entries[0]
