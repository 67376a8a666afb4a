"""A k-d tree of centroids, for few columns.

Each node holds the boxes of up to eight children, feature by feature, so that one
pass of vector instructions bounds them all. Splits are at the middle of a box's
longest side, which heavy tails do not upset. A search starts in its own leaf and
works outward. A merge moves one centroid and widens its boxes, and the tree is
rebuilt when two thirds of it are dead.
"""

cimport cython
from libc.math cimport INFINITY, fabs

import numpy as np

from agglo._core.merge.clusters cimport Clusters, are_twins
from agglo._core.merge.index cimport Index, Query
from agglo._core.merge.rules cimport SINGLE, WARD
from agglo._core.simd cimport (
    LANES,
    at_most,
    counting,
    doubles,
    if_less,
    larger,
    least_lane,
    load,
    lowest_bit,
    smaller,
    spread,
    store,
)

cdef extern from * nogil:
    int take_next "__sync_fetch_and_add"(int* counter, int step)

cdef enum:
    FAN = 8
    GROUP = 16  # entries of a leaf that are tested at once
    # A subtree of up to this many entries is built in one block of work.
    SMALL = 2048
    MOST_COLUMNS = 256
    REBUILD = 3

WIDEST = MOST_COLUMNS


cdef struct Node:
    # A child is a node, or a leaf of `count` entries from position ~child.
    int[FAN] child
    int[FAN] count
    int parent  # as node * FAN + lane, like every link; -1 for the root
    unsigned int live  # a bit for each child that is not empty
    int start, stop  # the positions that it was built from


cdef struct Walk:
    Query* query
    double* centre
    double ease, extra, slack
    # The query's limit, widened by the rounding of the centroids in the tree.
    double reach
    Py_ssize_t at, work
    bint weighted


cdef struct Plane:
    char unused
cdef struct AnyWidth:
    char unused
ctypedef fused Width:
    Plane
    AnyWidth


@cython.final
cdef class KdTree(Index):
    """The clusters, indexed by position.

    `entries` has a row for each feature, then the ease, then the extra or the group.
    `boxes` has, for each node, rows of FAN lows and highs for each of those.
    """

    cdef Py_ssize_t d, stride, built, live, leaf_size, box_size
    cdef bint weighted, eases_vary
    cdef double rounding
    cdef double[MOST_COLUMNS] origin
    cdef double* entries
    cdef double* boxes
    cdef Node* nodes
    cdef int* slot_at
    cdef int* link_at
    cdef int* position_of
    cdef int* queue
    cdef int nodes_made, queued, wave

    def __init__(self, Clusters clusters not None, const double[::1] origin not None):
        cdef Py_ssize_t k, slot, n = clusters.n
        if clusters.d > MOST_COLUMNS:
            raise ValueError(f"A k-d tree takes at most {WIDEST} columns.")
        self.clusters, self.team, self.d = clusters, clusters.team, clusters.d
        # Points need no rounding, but a centroid's grows with its distance from here.
        for k in range(self.d):
            self.origin[k] = 0 if clusters.method == SINGLE else origin[k]
        self.rounding = 0 if clusters.method == SINGLE else 4e-16
        self.weighted = clusters.method == WARD or clusters.spreading
        self.eases_vary = self.weighted or clusters.reach != NULL
        self.leaf_size = GROUP if self.d < 4 else 2 * GROUP
        self.stride = (n + 2 * GROUP) // 16 * 16 + 8
        self.box_size = 2 * FAN * (self.d + 2)
        self.entries = self.buffers.reals((self.d + 2) * self.stride)
        # A node has FAN children, or more entries than a leaf and only leaves.
        cdef Py_ssize_t most = n // (FAN - 1) + 2
        self.nodes = <Node*>self.buffers.take(most, sizeof(Node))
        self.boxes = self.buffers.reals(most * self.box_size)
        self.queue = self.buffers.ints(most)
        self.slot_at, self.link_at = self.buffers.ints(n), self.buffers.ints(n)
        self.position_of = self.buffers.ints(n)
        with nogil:
            for slot in range(n):
                if clusters.is_indexed(slot):
                    self.place(slot, self.live)
                    self.live += 1
                if slot % 65536 == 0:
                    self.team.poll()
            self.build()

    def order(self):
        """Return the slots in the tree's order, in which near ones are close."""
        return np.array(<int[:self.live]>self.slot_at)

    def adopt(self, Clusters clusters not None):
        """Switch to the same clusters, put in `order`."""
        cdef Py_ssize_t i
        self.clusters = clusters
        for i in range(self.live):
            self.slot_at[i] = self.position_of[i] = i

    cdef inline void place(self, Py_ssize_t slot, Py_ssize_t at) noexcept nogil:
        self.clusters.locate(slot, self.origin, self.entries + at, self.stride)
        self.entries[self.d * self.stride + at] = self.clusters.ease(slot)
        self.entries[(self.d + 1) * self.stride + at] = self.clusters.extra(slot)
        self.slot_at[at], self.position_of[slot] = slot, at

    cdef inline void move(self, Py_ssize_t source, Py_ssize_t target) noexcept nogil:
        cdef Py_ssize_t k
        cdef double* row = self.entries
        for k in range(self.d + 2):
            row[k * self.stride + target] = row[k * self.stride + source]
        self.slot_at[target] = self.slot_at[source]
        self.position_of[self.slot_at[target]] = target

    cdef inline double* box_of(self, Py_ssize_t link) noexcept nogil:
        """Feature k's low is at [2 * k * FAN], and its high FAN further on."""
        return self.boxes + <size_t>link // FAN * self.box_size + <size_t>link % FAN

    # Building

    cdef int build(self) except -1 nogil:
        """Build from the first `live` positions, large nodes a level at a time."""
        cdef int end
        self.built, self.nodes_made, self.queued, self.wave = self.live, 1, 1, 0
        self.nodes[0].parent, self.queue[0] = -1, 0
        self.nodes[0].start, self.nodes[0].stop = 0, self.live
        while self.wave < self.queued:
            end = self.queued
            self.team.run(divide_block, <void*>self, end - self.wave)
            self.wave = end
            self.team.poll()
        return 0

    cdef void divide(self, int index) noexcept nogil:
        cdef Node* node = self.nodes + index
        cdef int[FAN] start
        cdef int i, lane, fullest = 0, lanes = 1, fewer, child
        start[0], node.count[0] = node.start, node.stop - node.start
        self.measure(index * FAN, start[0], node.count[0], 0, self.d)
        while lanes < FAN and node.count[fullest] > self.leaf_size:
            fewer = self.halve(index * FAN + fullest, start[fullest], node.count[fullest])
            start[lanes] = start[fullest] + fewer
            node.count[lanes], node.count[fullest] = node.count[fullest] - fewer, fewer
            self.measure(index * FAN + fullest, start[fullest], fewer, 0, self.d)
            self.measure(index * FAN + lanes, start[lanes], node.count[lanes], 0, self.d)
            lanes += 1
            for lane in range(lanes):
                if node.count[lane] > node.count[fullest]:
                    fullest = lane
        node.live = (1 << lanes) - 1
        for lane in range(lanes, FAN):
            self.measure(index * FAN + lane, start[0], 1, 0, self.d + 2)
            self.box_of(index * FAN + lane)[(2 * self.d + 1) * FAN] = 0
        for lane in range(lanes):
            fewer = node.count[lane] if self.eases_vary else 1
            self.measure(index * FAN + lane, start[lane], fewer, self.d, self.d + 2)
            if node.count[lane] <= self.leaf_size:
                node.child[lane] = ~start[lane]
                for i in range(start[lane], start[lane] + node.count[lane]):
                    self.link_at[i] = index * FAN + lane
                    self.position_of[self.slot_at[i]] = i
                continue
            node.child[lane] = child = take_next(&self.nodes_made, 1)
            self.nodes[child].parent = index * FAN + lane
            self.nodes[child].start = start[lane]
            self.nodes[child].stop = start[lane] + node.count[lane]
            if node.stop - node.start <= SMALL:
                self.divide(child)
            else:
                self.queue[take_next(&self.queued, 1)] = child

    cdef inline void measure(
        self, int link, Py_ssize_t start, Py_ssize_t count, Py_ssize_t first,
        Py_ssize_t stop,
    ) noexcept nogil:
        """Set a child's box, for features first..stop-1."""
        cdef double* box = self.box_of(link)
        cdef const double* values
        cdef doubles lows, highs
        cdef double low, high
        cdef Py_ssize_t k, i
        for k in range(first, stop):
            values = self.entries + k * self.stride + start
            if count < LANES:
                low = high = values[0]
                for i in range(1, count):
                    low, high = min(low, values[i]), max(high, values[i])
            else:
                lows = highs = load(values + count - LANES)
                for i from 0 <= i < count - LANES by LANES:
                    lows = smaller(load(values + i), lows)
                    highs = larger(load(values + i), highs)
                low, high = least_lane(lows), -least_lane(-highs)
            box[2 * k * FAN], box[(2 * k + 1) * FAN] = low, high

    cdef int halve(self, int link, Py_ssize_t start, int count) noexcept nogil:
        """Put the entries below the middle of the longest side first; count them."""
        cdef const double* box = self.box_of(link)
        cdef Py_ssize_t k, axis = 0, i, fewer = 0, strays = 0, others = 0
        cdef double side, longest = 0
        for k in range(self.d):
            side = box[(2 * k + 1) * FAN] - box[2 * k * FAN]
            if side > longest:
                axis, longest = k, side
        cdef double middle = box[2 * axis * FAN] + 0.5 * longest
        cdef double* values = self.entries + axis * self.stride + start
        for i in range(count):
            fewer += values[i] < middle
        if fewer == 0 or fewer == count:  # no room between them: any split will do
            return count // 2
        # List the entries on the wrong side, without branches, then swap them.
        cdef int* left = self.link_at + start
        cdef int* right = left + fewer
        cdef int* slots = self.slot_at + start
        for i in range(fewer):
            left[strays] = i
            strays += values[i] >= middle
        for i in range(fewer, count):
            right[others] = i
            others += values[i] < middle
        for k in range(self.d + 2 * self.eases_vary):
            values = self.entries + k * self.stride + start
            for i in range(strays):
                values[left[i]], values[right[i]] = values[right[i]], values[left[i]]
        for i in range(strays):
            slots[left[i]], slots[right[i]] = slots[right[i]], slots[left[i]]
        return fewer

    # Searching

    cdef inline Py_ssize_t walk_from(self, Query* query, bint back) except -1 nogil:
        # With the number of columns a constant, the compiler unrolls the loops.
        if self.d == 2:
            return walk_from(<Plane*>NULL, self, query, back)
        return walk_from(<AnyWidth*>NULL, self, query, back)

    cdef int search(self, Query* query) except -1 nogil:
        self.walk_from(query, False)
        return 0

    cdef int search_reaching(self, Query* query) except -1 nogil:
        self.walk_from(query, True)
        return 0

    def effort(self, Py_ssize_t searches):
        """Return the mean number of tests in a search somewhat past a point's nearest.

        Searches late in a clustering are about that wide.
        """
        cdef Py_ssize_t i, total = 0
        cdef Query query
        for i in range(searches):
            query = Query(
                self.slot_at[(2 * i + 1) * self.live // (2 * searches)], INFINITY,
                keep_nearest, <void*>self.clusters,
            )
            self.walk_from(&query, False)
            query.limit, query.offer = 1.8 * query.limit, ignore
            total += self.walk_from(&query, False)
        return total / <double>searches

    # Changing

    cdef int regroup(self, const int* group) except -1 nogil:
        """Keep each entry's group as its extra, and a child's if it has only one."""
        cdef double* groups = self.entries + (self.d + 1) * self.stride
        cdef const double* below
        cdef Node* node
        cdef int index, lane, i, count
        cdef bint mixed
        self.group = group
        for i in range(self.live):
            groups[i] = group[self.slot_at[i]]
        for index in range(self.nodes_made - 1, -1, -1):
            node = self.nodes + index
            for lane in range(lowest_bit(~node.live)):
                if node.child[lane] < 0:
                    below, count = groups + ~node.child[lane], node.count[lane]
                else:
                    below = self.box_of(node.child[lane] * FAN) + 2 * (self.d + 1) * FAN
                    count = lowest_bit(~self.nodes[node.child[lane]].live)
                mixed = False
                for i in range(1, count):
                    mixed |= below[i] != below[0]
                self.box_of(index * FAN + lane)[2 * (self.d + 1) * FAN] = (
                    -1 if mixed else below[0]
                )
        return 0

    cdef int merge(self, Py_ssize_t a, Py_ssize_t b, double score) except -1 nogil:
        cdef Py_ssize_t stays = self.position_of[a], gone = stays
        cdef bint twins = are_twins(self.clusters, a, b)
        if not twins:
            # The union lies nearer to its heavier part.
            if self.clusters.size[a] > self.clusters.size[b]:
                gone = self.position_of[b]
            else:
                stays = self.position_of[b]
        self.clusters.merge(a, b)
        self.place(b, stays)
        self.widen(stays)
        if twins:
            return 0
        cdef int grown = self.link_at[stays], shrunk = self.link_at[gone]
        self.remove(gone)
        if REBUILD * self.live < self.built and self.live > self.leaf_size:
            self.rebuild()
        elif self.clusters.method == WARD or self.clusters.reach != NULL:
            self.lower_ease(grown)
            if shrunk != grown:
                self.lower_ease(shrunk)
        return 0

    cdef void note_reach(self, Py_ssize_t slot) noexcept nogil:
        cdef Py_ssize_t at = self.position_of[slot]
        self.entries[self.d * self.stride + at] = self.clusters.reach[slot]
        self.widen(at)
        self.lower_ease(self.link_at[at])

    cdef inline void lower_ease(self, int link) noexcept nogil:
        """Renew the highest ease above a leaf, or big clusters would search far."""
        cdef Node* node = self.nodes + link // FAN
        cdef const double* eases = self.entries + self.d * self.stride
        cdef Py_ssize_t row = (2 * self.d + 1) * FAN
        cdef double ease = highest(eases + ~node.child[link % FAN], node.count[link % FAN])
        while link >= 0 and ease < self.box_of(link)[row]:
            self.box_of(link)[row] = ease
            ease = highest(self.box_of(link - link % FAN) + row, FAN)
            link = self.nodes[link // FAN].parent

    cdef inline void widen(self, Py_ssize_t at) noexcept nogil:
        cdef int link = self.link_at[at]
        cdef bint outside = True
        cdef Py_ssize_t k
        cdef double value
        cdef double* box
        while outside and link >= 0:
            box, outside = self.box_of(link), False
            for k in range(self.d + 2):
                value = self.entries[k * self.stride + at]
                # Only the highest ease and the lowest extra are ever read.
                outside |= (value < box[0]) & (k != self.d)
                outside |= (value > box[FAN]) & (k <= self.d)
                box[0], box[FAN] = min(box[0], value), max(box[FAN], value)
                box += 2 * FAN
            link = self.nodes[link // FAN].parent

    cdef inline void remove(self, Py_ssize_t at) noexcept nogil:
        cdef int link = self.link_at[at], lane = link % FAN
        cdef Node* node = self.nodes + link // FAN
        node.count[lane] -= 1
        cdef Py_ssize_t last = ~node.child[lane] + node.count[lane]
        if at != last:
            self.move(last, at)
        self.slot_at[last] = -1
        self.live -= 1
        if node.count[lane] == 0:
            node.live &= ~(1U << lane)
            while node.live == 0:
                link = node.parent
                node = self.nodes + link // FAN
                node.live &= ~(1U << link % FAN)

    cdef int rebuild(self) except -1 nogil:
        cdef Py_ssize_t at, count = 0
        for at in range(self.built):
            if self.slot_at[at] >= 0:
                self.move(at, count)
                count += 1
        return self.build()


cdef inline unsigned int sift(
    KdTree self, Walk* walk, const doubles* gaps, int vectors, const double* eases,
    const double* extras, double* keys,
) noexcept nogil:
    """Flag the lanes within reach, and write bounds on their scores to `keys`."""
    cdef doubles own = spread(walk.extra), reach = spread(walk.reach), other, ease
    cdef unsigned int hits = 0
    cdef int v
    if walk.weighted:
        for v in range(vectors):
            other = gaps[v] + (load(extras + v * LANES) + own)
            ease = load(eases + v * LANES) + spread(walk.ease)
            hits |= at_most(other, reach * ease) << v * LANES
            store(keys + v * LANES, other / ease)
        return hits
    for v in range(vectors):
        hits |= at_most(gaps[v], reach) << v * LANES
        store(keys + v * LANES, gaps[v])
    if self.group != NULL:
        for v in range(vectors):
            other = load(extras + v * LANES) - own
            hits &= ~(at_most(other * other, spread(0)) << v * LANES)
    return hits


cdef inline void set_reach(Walk* walk) noexcept nogil:
    # For any h, (x + e)² is at most (1 + h) x² + (1 + 1 / h) e².
    cdef double limit = walk.query.limit
    walk.reach = min(
        (1 + 2e-3) * limit + 1e3 * walk.slack, (1 + 2e-12) * limit + 1e12 * walk.slack
    )


cdef int scan_leaf(
    Width* width, KdTree self, Walk* walk, Py_ssize_t start, int count
) except -1 nogil:
    cdef doubles[8] gaps
    cdef double[GROUP] keys
    cdef doubles step, centre
    cdef const double* row
    cdef Py_ssize_t k, d = 2 if Width is Plane else self.d
    cdef unsigned int hits
    cdef int v, i
    while count > 0:
        row = self.entries + start
        for v in range(GROUP // LANES):
            gaps[v] = spread(0)
        for k in range(d):
            centre = spread(walk.centre[k])
            for v in range(GROUP // LANES):
                step = load(row + v * LANES) - centre
                gaps[v] = gaps[v] + step * step
            row += self.stride
        hits = sift(self, walk, gaps, GROUP // LANES, row, row + self.stride, keys)
        hits &= (1U << min(count, <int>GROUP)) - 1
        hits &= ~(<unsigned int>(<size_t>(walk.at - start) < GROUP) << (walk.at - start & 15))
        while hits:
            i = take_least(&hits, keys)
            if keys[i] > walk.reach:
                break
            walk.query.offer(walk.query, self.slot_at[start + i])
            set_reach(walk)
        walk.work += 1
        start, count = start + GROUP, count - GROUP
    return 0


cdef inline unsigned int test_children(
    Width* width, KdTree self, Walk* walk, int index, double* keys
) noexcept nogil:
    cdef doubles[4] gaps
    cdef doubles step, centre
    cdef const double* box = self.boxes + index * self.box_size
    cdef Py_ssize_t k, d = 2 if Width is Plane else self.d
    cdef int v
    for v in range(FAN // LANES):
        gaps[v] = spread(0)
    for k in range(d):
        centre = spread(walk.centre[k])
        for v in range(FAN // LANES):
            step = larger(load(box + v * LANES), centre)
            step = smaller(load(box + FAN + v * LANES), step) - centre
            gaps[v] = gaps[v] + step * step
        box += 2 * FAN
    walk.work += 1
    # After the features come the highest ease and the lowest extra.
    return self.nodes[index].live & sift(
        self, walk, gaps, FAN // LANES, box + FAN, box + 2 * FAN, keys
    )


cdef int descend(
    Width* width, KdTree self, Walk* walk, int index, unsigned int hits,
    const double* keys,
) except -1 nogil:
    """Search a node's flagged children, the nearest first."""
    cdef Node* node = self.nodes + index
    cdef double[FAN] inner_keys
    cdef unsigned int inner
    cdef int i
    while hits:
        i = take_least(&hits, keys)
        if keys[i] > walk.reach:
            break
        if node.child[i] < 0:
            scan_leaf(width, self, walk, ~node.child[i], node.count[i])
            continue
        inner = test_children(width, self, walk, node.child[i], inner_keys)
        if inner:
            descend(width, self, walk, node.child[i], inner, inner_keys)
    return 0


cdef Py_ssize_t walk_from(
    Width* width, KdTree self, Query* query, bint back
) except -1 nogil:
    """Search, and count the nodes and groups of entries that were tested."""
    cdef double[MOST_COLUMNS] centre
    cdef double[FAN] keys
    cdef Py_ssize_t k, d = 2 if Width is Plane else self.d
    cdef Walk walk
    walk.at = self.position_of[query.slot]
    cdef const double* entry = self.entries + walk.at
    cdef double size = 0
    cdef unsigned int hits
    cdef int link = self.link_at[walk.at]
    cdef Node* node = self.nodes + link // FAN
    for k in range(d):
        centre[k] = entry[k * self.stride]
        size += fabs(centre[k])
    walk.query, walk.centre, walk.work = query, centre, 0
    walk.ease, walk.extra = entry[d * self.stride], entry[(d + 1) * self.stride]
    size *= self.rounding
    walk.slack, walk.weighted = size * size, self.weighted
    if back:  # with a limit of 1, each gap is compared with the other's ease
        walk.ease, walk.slack, walk.weighted = 0, 0, True
    else:
        walk.slack /= walk.ease if self.weighted else 0.5
    set_reach(&walk)
    scan_leaf(width, self, &walk, ~node.child[link % FAN], node.count[link % FAN])
    while link >= 0:
        hits = test_children(width, self, &walk, link // FAN, keys) & ~(1U << link % FAN)
        if hits:
            descend(width, self, &walk, link // FAN, hits, keys)
        link = self.nodes[link // FAN].parent
    return walk.work


cdef inline double highest(const double* values, int count) noexcept nogil:
    """Return the highest of some positive values, or 0. May read a GROUP past them."""
    cdef doubles some, best = spread(0)
    cdef int first, v
    for first from 0 <= first < count by FAN:
        for v in range(FAN // LANES):
            some = load(values + first + v * LANES)
            some = if_less(counting(), spread(count - first - v * LANES), some, best)
            best = larger(some, best)
    return -least_lane(-best)


cdef inline int take_least(unsigned int* hits, const double* keys) noexcept nogil:
    """Clear and return the flagged lane whose key is least."""
    cdef int i, best = lowest_bit(hits[0])
    cdef unsigned int rest = hits[0] & (hits[0] - 1)
    cdef double least = keys[best]
    while rest:
        i = lowest_bit(rest)
        best = i if keys[i] < least else best
        least = min(least, keys[i])
        rest &= rest - 1
    hits[0] &= ~(1U << best)
    return best


cdef void divide_block(void* tree, Py_ssize_t block, int worker) noexcept nogil:
    (<KdTree>tree).divide((<KdTree>tree).queue[(<KdTree>tree).wave + block])


cdef double keep_nearest(Query* query, Py_ssize_t other) except -1 nogil:
    cdef double score = (<Clusters>query.context).score(query.slot, other, INFINITY)
    query.limit = min(query.limit, score)
    return score


cdef double ignore(Query* query, Py_ssize_t other) except -1 nogil:
    return 0
