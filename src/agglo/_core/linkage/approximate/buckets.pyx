"""Find candidates by comparing the clusters that share a bucket.

A bucket holds the clusters that have its centre among their few nearest, as in an
inverted file (Jégou, Douze and Schmid 2011) with multiple assignment. They are rounded
from that centre, so the estimates are as fine as the bucket is small.

Each list keeps the lowest entries that were offered to it, whatever their order. So
threads can share the lists without changing the result.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memset

import numpy as np

from agglo._core.linkage.approximate.byte_products cimport (
    MOST_PANEL,
    PANEL,
    ROWS,
    Rounded,
    pack_panel,
    round_to_bytes,
)
from agglo._core.linkage.approximate.candidate_graph cimport (
    CandidateGraph,
    Graph,
    fetch,
    half_inverse_size,
    list_of,
    locate,
    score,
)
from agglo._core.linkage.approximate.entries cimport (
    LENGTH,
    Entry,
    clear,
    insert,
    make_entry,
    place_for,
    replace,
    score_in,
    slot_in,
)
from agglo._core.linkage.approximate.positions cimport square_between
from agglo._core.linkage.approximate.tiles cimport Block, Tile, fill_tile, same_parents
from agglo._core.runtime.atomics cimport load_relaxed, pause
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.simd cimport lowest_bit, prefetch
from agglo._core.runtime.threads cimport Team

cdef extern from * nogil:
    # A lock of one byte. Unlike an exchange, releasing it does not stall the core.
    bint is_taken "__sync_lock_test_and_set"(char* lock, char taken)
    void release "__sync_lock_release"(char* lock)

cdef enum:
    MOST_PROBES = 32  # the limit on n_probes, so that a panel's lists fit on the stack
    LOCK_BYTES = 8  # apart, so that threads seldom want the same cache line
    AHEAD = 3  # centroids that are fetched ahead of their use

PROBES_LIMIT = MOST_PROBES
# An estimate below this many times its error is replaced by the exact score.
cdef double DOUBTFUL = 4


@cython.final
cdef class Buckets:
    """Searches among a graph's clusters. `magnify` brings their spread near 1."""

    cdef CandidateGraph owner
    cdef Graph* graph
    cdef Team team
    cdef double magnify, unit
    cdef Py_ssize_t d, words
    # The current job.
    cdef Block* blocks  # for each worker
    cdef Block rounded_centres
    cdef char* locks  # of each list
    cdef const int[::1] members, homes
    cdef const Py_ssize_t[::1] starts
    cdef const double[::1] origin
    cdef double[:, ::1] centres
    cdef int[:, ::1] nearest
    cdef double step  # of the progress bar, for each block

    def __init__(self, CandidateGraph graph not None, double magnify):
        self.owner, self.graph, self.team = graph, &graph.graph, graph.team
        self.magnify, self.unit = magnify, 1 / (magnify * magnify)
        self.d, self.words = self.graph.d, (self.graph.d + 3) // 4

    cdef Block new_block(self, Buffers buffers, Py_ssize_t count) except *:
        cdef Py_ssize_t room = (count // MOST_PANEL + 1) * MOST_PANEL
        cdef Py_ssize_t total = (room + MOST_PANEL) * self.words + 7 * room
        cdef int32_t* at = <int32_t*>buffers.ints(total)
        memset(at, 0, total * sizeof(int32_t))
        cdef int32_t* rows = at + 7 * room
        return Block(
            <uint8_t*>rows, rows + room * self.words, <float*>at, <float*>at + room,
            <float*>at + 2 * room, <float*>at + 3 * room, <float*>at + 4 * room,
            at + 5 * room, at + 6 * room,
        )

    cdef Buffers new_blocks(self, Py_ssize_t count):
        cdef Buffers buffers = Buffers()
        self.blocks = <Block*>buffers.take(self.team.size, sizeof(Block))
        for worker in range(self.team.size):
            self.blocks[worker] = self.new_block(buffers, count)
        return buffers

    cdef inline void put(
        self, Block* block, Py_ssize_t i, double* position, const double* origin,
        double variance,
    ) noexcept nogil:
        cdef Rounded rounded = round_to_bytes(
            position, origin, self.magnify, variance, self.d,
            block.rows + 4 * self.words * i,
        )
        block.base[i], block.factor[i] = rounded.base, rounded.factor
        block.error[i], block.offset[i] = rounded.error, rounded.offset
        block.h[i] = 0.5

    cdef inline float cutoff_for(self, Entry last) noexcept nogil:
        # The slack covers the rounding of an entry, and of the test in `fill_tile`.
        return score_in(last) * self.magnify * self.magnify * (1 + 2.0**-18) + 2.0**-120

    def find_nearest(
        self, const int[::1] members not None, double[:, ::1] centres not None,
        const double[::1] origin not None, int n_probes, double share,
    ):
        """Return each member's nearest centres, as n_probes rows, its home first.

        This is `share` of the work that the progress bar shows.
        """
        cdef Py_ssize_t i, count = centres.shape[0], panels
        if not 1 <= n_probes <= min(count, MOST_PROBES):
            raise ValueError("n_probes is out of range")
        buffers = self.new_blocks(MOST_PANEL)
        self.rounded_centres = self.new_block(buffers, count)
        cdef double[:, ::1] copy = np.array(centres)
        for i in range(count):
            self.put(&self.rounded_centres, i, &copy[i, 0], &origin[0], 0)
        self.nearest = nearest = np.empty((n_probes, members.shape[0]), np.intc)
        self.members, self.centres, self.origin = members, centres, origin
        panels = (members.shape[0] + PANEL - 1) // PANEL
        self.step = share * self.team.size / panels
        with nogil:
            self.team.run(nearest_block, <void*>self, panels)
        self.nearest = None
        return nearest

    cdef void probe(self, Py_ssize_t first, int worker) noexcept nogil:
        cdef Block* block = self.blocks + worker
        cdef double* position = self.owner.scratch + 2 * self.d * worker
        cdef Py_ssize_t j, r, top, centres = self.centres.shape[0]
        cdef Py_ssize_t count = min(self.members.shape[0] - first, <Py_ssize_t>PANEL)
        cdef int length = self.nearest.shape[0]
        cdef Entry[MOST_PANEL * MOST_PROBES] lists
        cdef const double* centre
        cdef Entry entry
        cdef Tile tile
        cdef uint64_t hits
        cdef double square, error
        for j in range(count):
            if j + AHEAD < count:
                fetch(self.graph, self.members[first + j + AHEAD])
            locate(self.graph, self.members[first + j], position)
            self.put(block, j, position, &self.origin[0], 0)
            block.cutoff[j] = INFINITY
        clear(lists, count * length)
        pack_panel(block.rows, self.words, block.panel)
        for top from 0 <= top < centres by ROWS:
            if not fill_tile(&tile, &self.rounded_centres, top, block, 0, self.words):
                continue
            for r in range(min(centres - top, <Py_ssize_t>ROWS)):
                hits = tile.hits[r] & ((<uint64_t>1 << count) - 1)
                while hits:
                    j = lowest_bit(hits)
                    hits &= hits - 1
                    square = tile.squares[r * PANEL + j]
                    error = block.error[j] + self.rounded_centres.error[top + r]
                    if square < DOUBTFUL * error:
                        locate(self.graph, self.members[first + j], position)
                        centre = &self.centres[top + r, 0]
                        square = square_between(position, centre, self.d)
                    else:
                        square = (square + error) * self.unit
                    entry = make_entry(square, False, top + r, 0)
                    replace(&lists[j * length], length - 1, entry)
                    block.cutoff[j] = self.cutoff_for(lists[(j + 1) * length - 1])
        for j in range(count):
            for r in range(length):
                self.nearest[r, first + j] = slot_in(lists[j * length + r], 0)

    def move_centres(
        self, const int[::1] members not None, const Py_ssize_t[::1] starts not None,
        double[:, ::1] centres not None,
    ):
        """Move each centre to the mean of its bucket, unless that is empty."""
        self.members, self.starts, self.centres = members, starts, centres
        with nogil:
            self.team.run(mean_block, <void*>self, self.centres.shape[0])

    cdef void move_centre(self, Py_ssize_t bucket, int worker) noexcept nogil:
        cdef double* position = self.owner.scratch + 2 * self.d * worker
        cdef double* centre = &self.centres[bucket, 0]
        cdef Py_ssize_t i, k, d = self.d, start = self.starts[bucket]
        cdef double share
        for i in range(start, self.starts[bucket + 1]):
            locate(self.graph, self.members[i], position)
            share = 1.0 / (i - start + 1)
            for k in range(d):
                centre[k] += (position[k] - centre[k]) * share

    def compare(
        self, const int[::1] members not None, const Py_ssize_t[::1] starts not None,
        const int[::1] homes not None, double[:, ::1] centres not None, double share,
    ):
        """Offer each pair in a bucket to both their lists.

        Bucket b holds members[starts[b]:starts[b + 1]], and is the home of the first
        homes[b] of them.
        """
        cdef Buffers buffers = self.new_blocks(np.diff(starts).max())
        self.locks = <char*>buffers.take(self.graph.rows.n, LOCK_BYTES)
        memset(self.locks, 0, self.graph.rows.n * LOCK_BYTES)
        self.members, self.starts, self.homes = members, starts, homes
        self.centres, self.step = centres, share * self.team.size / centres.shape[0]
        with nogil:
            self.team.run(compare_block, <void*>self, self.centres.shape[0])

    cdef inline Py_ssize_t fetch_member(
        self, const int* slots, Py_ssize_t i, Py_ssize_t count
    ) noexcept nogil:
        """Prefetch the data of member i, and return i + 1."""
        prefetch(self.graph.clusters + slots[min(i + AHEAD, count - 1)], 0, 3)
        prefetch(self.graph.parent + slots[i], 0, 2)
        prefetch(self.locks + <Py_ssize_t>slots[i] * LOCK_BYTES, 1, 2)
        prefetch(list_of(self.graph, slots[i]), 0, 2)
        prefetch(list_of(self.graph, slots[i]) + LENGTH - 1, 0, 2)
        fetch(self.graph, slots[i])
        return i + 1

    cdef inline void put_member(
        self, Block* block, Py_ssize_t i, int slot, const double* centre,
        double* scratch,
    ) noexcept nogil:
        cdef Entry* last = list_of(self.graph, slot) + LENGTH - 1
        locate(self.graph, slot, scratch)
        self.put(block, i, scratch, centre, self.graph.clusters[slot].variance)
        block.cutoff[i] = self.cutoff_for(load_relaxed(<int64_t*>last))
        block.h[i] = half_inverse_size(self.graph, slot)
        block.parent[i] = self.graph.parent[slot]

    cdef void compare_bucket(self, Py_ssize_t bucket, int worker) noexcept nogil:
        cdef Py_ssize_t count = self.starts[bucket + 1] - self.starts[bucket]
        if count < 2:
            return
        cdef const int* slots = &self.members[self.starts[bucket]]
        cdef Graph* graph = self.graph
        cdef Block* block = self.blocks + worker
        cdef double* positions = self.owner.scratch + 2 * self.d * worker
        cdef Py_ssize_t i, j, left, top, right, located, fetched = 0
        cdef Tile tile
        cdef uint64_t hits, inside
        cdef double square, key
        for left from 0 <= left < count by PANEL:
            right, located = min(left + PANEL, count), -1
            for i in range(left, right):
                while fetched < min(i + AHEAD, count):
                    fetched = self.fetch_member(slots, fetched, count)
                self.put_member(block, i, slots[i], &self.centres[bucket, 0], positions)
            pack_panel(block.rows + 4 * self.words * left, self.words, block.panel)
            inside = (<uint64_t>1 << right - left) - 1
            for top from 0 <= top < right by ROWS:
                if fetched < min(right + PANEL, count):  # the products hide the wait
                    fetched = self.fetch_member(slots, fetched, count)
                if not fill_tile(&tile, block, top, block, left, self.words):
                    continue
                for i in range(top, min(top + ROWS, right)):
                    if not tile.hits[i - top]:
                        continue
                    hits = tile.hits[i - top] & inside & ~same_parents(block, i, left)
                    if i >= left:
                        hits &= ~<uint64_t>0 << i - left
                    while hits:
                        j = left + lowest_bit(hits)
                        hits &= hits - 1
                        square = tile.squares[(i - top) * PANEL + j - left]
                        key = max(square, 0.0) / (<double>block.h[i] + block.h[j])
                        key *= self.unit
                        if square < DOUBTFUL * (block.error[i] + block.error[j]):
                            # Such a close pair is also compared in the home bucket of
                            # one of the two.
                            if i >= self.homes[bucket]:
                                continue
                            if located != i:
                                located = i
                                locate(graph, slots[i], positions)
                            key = max(key, score(graph, slots[i], slots[j], positions))
                        self.offer(block.cutoff + i, slots[i], slots[j], key)
                        self.offer(block.cutoff + j, slots[j], slots[i], key)

    cdef inline void offer(
        self, float* cutoff, int owner, int slot, double key
    ) noexcept nogil:
        cdef Entry* entries = list_of(self.graph, owner)
        if key > cutoff[0] * self.unit:
            return
        # Most pairs meet in several buckets, and can be rejected without the lock.
        cdef Entry entry = make_entry(key, False, slot, owner)
        cdef int at = place_for(entries, entry)
        cdef Entry seen = load_relaxed(<int64_t*>entries + at)
        if seen <= entry and (at == LENGTH - 1 or slot_in(seen, owner) == slot):
            return
        while is_taken(self.locks + <Py_ssize_t>owner * LOCK_BYTES, 1):
            pause()
        insert(entries, entry)
        cutoff[0] = self.cutoff_for(entries[LENGTH - 1])
        release(self.locks + <Py_ssize_t>owner * LOCK_BYTES)

    cdef inline void advance_bar(self, int worker) noexcept nogil:
        if worker == 0:
            self.team.done += self.step


cdef void nearest_block(void* job, Py_ssize_t panel, int worker) noexcept nogil:
    (<Buckets>job).probe(panel * PANEL, worker)
    (<Buckets>job).advance_bar(worker)


cdef void mean_block(void* job, Py_ssize_t bucket, int worker) noexcept nogil:
    (<Buckets>job).move_centre(bucket, worker)


cdef void compare_block(void* job, Py_ssize_t bucket, int worker) noexcept nogil:
    (<Buckets>job).compare_bucket(bucket, worker)
    (<Buckets>job).advance_bar(worker)


def fill(
    const int[::1] slots not None, const int[:, ::1] nearest not None,
    const Py_ssize_t[::1] starts not None,
):
    """List the members of each bucket, those that rank it highest first, until full."""
    cdef Py_ssize_t rank, i, bucket
    cdef Py_ssize_t[::1] ends = np.array(starts)
    result = np.empty(starts[starts.shape[0] - 1], np.intc)
    cdef int[::1] members = result
    with nogil:
        for rank in range(nearest.shape[0]):
            for i in range(nearest.shape[1]):
                bucket = nearest[rank, i]
                if ends[bucket] < starts[bucket + 1]:
                    members[ends[bucket]] = slots[i]
                    ends[bucket] += 1
    return result
