"""Clusters scored from their members: complete, average and weighted linkage.

Each cluster keeps its members in one run, in which every earlier cluster is a
contiguous part. A score is put together by splitting the newer cluster until a
pair of parts has been scored before, or is small enough to compute. So each pair of
points is computed about once. Complete linkage also passes over the parts whose
bounding balls cannot hold a longer distance. In a plane, the other methods sum the
distances between far parts by a series.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy

from agglo._core.linkage.lance_williams cimport COMPLETE
from agglo._core.linkage.vector.centroids cimport Clusters, Roster, are_twins
from agglo._core.linkage.vector.member_pairs cimport Block, Run, farthest_from, total_of
from agglo._core.linkage.vector.multipole cimport degree_for, distant_total
from agglo._core.structures.pair_cache cimport PairCache, open_memo, recall, remember
from agglo._core.structures.ragged cimport Ragged, run_of

cdef enum:
    # Up to this many columns, a run holds its members' coordinates.
    COPIED_COLUMNS = 32
    QUEUE = 1024
    # Work, in pairs times columns: worth a note, worth a split, and one thread's turn.
    NOTED = 64
    SPLIT = 4096
    TURN = 16384
    # A series costs about this many distances for each point.
    EXPANDED = 24


cdef struct Part:
    int left, right, count
    bint noted  # whether the memo may hold a pair of which this is one
    bint noted_within  # the same, for this or any part of it
    double share  # of the left part


cdef struct Side:
    int part, start
    double share


cdef struct Pair:
    Side a, b


cdef struct Job:
    Block block
    # For a series: its degree, and the part that it is about, which is in run a
    # unless `swapped`. Otherwise the degree is 0.
    int degree, part
    bint swapped


# Up to this many, complete linkage's distances are also `pdist`'s, bit for bit.
EXACT_COLUMNS = COPIED_COLUMNS


@cython.final
cdef class Members(Clusters):
    cdef Ragged shelves
    cdef Py_ssize_t copied, made, queued, queued_work, turns
    cdef bint longest, pruning, planar
    cdef int* part_in
    cdef Part* parts
    cdef double* balls  # for each part, a centre and a radius
    cdef Pair* stack
    cdef PairCache memo
    cdef Run run_a, run_b
    cdef Job[QUEUE] jobs
    cdef int[QUEUE + 1] turn_start

    def __init__(self, *arguments):
        Clusters.__init__(self, *arguments)
        cdef Py_ssize_t slot, n = self.n
        cdef double* run
        self.by_members, self.made = True, n
        self.copied = self.d if self.d <= COPIED_COLUMNS else 0
        self.longest = self.method == COMPLETE
        self.pruning = self.longest and self.copied
        self.planar = self.d == 2 and not self.longest
        self.shelves = Ragged(n, (self.copied + 2) * sizeof(double), 2 * n)
        self.part_in = self.buffers.ints(n)
        self.parts = <Part*>self.buffers.take(2 * n, sizeof(Part))
        self.stack = <Pair*>self.buffers.take(n + 2, sizeof(Pair))
        if self.pruning or self.planar:
            self.balls = self.buffers.reals(2 * n * (self.d + 1))
        open_memo(&self.memo, self.buffers, min(4 * n, 1 << 21))
        for slot in range(n):
            self.part_in[slot] = slot
            self.parts[slot] = Part(-1, -1, 1, False, False, 0)
            run = <double*>self.shelves.reserve(1)
            run[0], run[1] = 1, slot
            if self.copied:
                self.locate(slot, NULL, run + 2, 1)
            self.shelves.assign(slot, 1)
            self.enclose(slot)
            if slot % 4096 == 0:
                self.team.poll()

    cdef inline Run run_in(self, Py_ssize_t slot) noexcept nogil:
        return Run(<double*>run_of(self.shelves, slot), self.shelves.count[slot])

    cdef Roster roster(self, Py_ssize_t slot) noexcept nogil:
        cdef Run run = self.run_in(slot)
        return Roster(run.count, run.rows + run.count, run.rows)

    cdef inline void enclose(self, Py_ssize_t slot) noexcept nogil:
        cdef double* ball
        if self.pruning or (self.planar and self.shelves.count[slot] > EXPANDED):
            ball = self.balls + self.part_in[slot] * (self.d + 1)
            self.locate(slot, NULL, ball, 1)
            ball[self.d] = sqrt(farthest_from(ball, self.run_in(slot), self.d))

    cdef void merge(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        cdef double share = self.share_of(a, b), rest = self.share_of(b, a)
        cdef bint twins = are_twins(self, a, b)
        cdef int left = self.part_in[a], right = self.part_in[b]
        Clusters.merge(self, a, b)
        if twins:  # one member serves for all of them
            self.shelves.start[b], self.part_in[b] = self.shelves.start[a], left
            self.shelves.count[a] = 0
            return
        cdef Py_ssize_t i, k, count = self.parts[left].count + self.parts[right].count
        cdef double* rows = <double*>self.shelves.reserve(count)
        cdef Run first = self.run_in(a), second = self.run_in(b)
        # A share too small to count would only slow the arithmetic down.
        for i in range(first.count):
            rows[i] = max(share * first.rows[i], 1e-100)
        for i in range(second.count):
            rows[first.count + i] = max(rest * second.rows[i], 1e-100)
        for k in range(1, self.copied + 2):
            memcpy(rows + k * count, first.rows + k * first.count, 8 * first.count)
            memcpy(
                rows + k * count + first.count, second.rows + k * second.count,
                8 * second.count,
            )
        self.shelves.count[a] = 0
        self.shelves.assign(b, count)
        self.parts[self.made] = Part(
            left, right, count, False,
            self.parts[left].noted_within or self.parts[right].noted_within, share,
        )
        self.part_in[b] = self.made
        self.made += 1
        self.enclose(b)

    cdef double score(self, Py_ssize_t a, Py_ssize_t b, double limit) except -1 nogil:
        cdef double value
        if self.ledger is not None:
            value = self.ledger.distance(self.line_of[a], self.line_of[b])
            return value if self.longest else value * value
        if self.part_in[a] < self.part_in[b]:
            a, b = b, a
        cdef int newer = self.part_in[a], older = self.part_in[b]
        cdef Py_ssize_t pairs = <Py_ssize_t>self.parts[newer].count
        pairs *= self.parts[older].count
        if pairs == 1 and not self.pruning:
            return self.gap(a, b)
        self.run_a, self.run_b = self.run_in(a), self.run_in(b)
        if pairs * self.d <= NOTED:
            value = self.total(Block(0, self.run_a.count, 0, self.run_b.count, 0))
        elif not (
            self.parts[newer].noted and self.parts[older].noted
            and recall(&self.memo, newer, older, &value)
        ):
            value = self.combine(newer, older, limit if self.longest else INFINITY)
            if self.longest and value > limit:
                return value
            remember(&self.memo, newer, older, value)
            self.parts[newer].noted = self.parts[newer].noted_within = True
            self.parts[older].noted = self.parts[older].noted_within = True
        return value if self.longest else value * value

    cdef inline double total(self, Block block) noexcept nogil:
        return total_of(
            block, self.run_a, self.run_b, &self.table, self.copied, self.longest
        )

    cdef inline double fold(self, double total, double value) noexcept nogil:
        return max(total, value) if self.longest else total + value

    cdef inline double span(self, int a, int b) noexcept nogil:
        """Bound the squared distances between two parts from above."""
        cdef const double* one = self.balls + a * (self.d + 1)
        cdef const double* other = self.balls + b * (self.d + 1)
        cdef double far = 0
        cdef Py_ssize_t k
        for k in range(self.d):
            far += (one[k] - other[k]) * (one[k] - other[k])
        far = sqrt(far) + one[self.d] + other[self.d]
        return far * far * (1 + 1e-12)

    cdef double combine(self, int newer, int older, double limit) except -1 nogil:
        """Return the mean distance, or the longest squared if within `limit`."""
        cdef Pair* top = self.stack + 1
        cdef Pair pair
        cdef Part* a
        cdef Part* b
        cdef Side* split
        cdef Job job
        cdef Py_ssize_t work
        cdef double value, total = 0
        self.stack[0] = Pair(Side(newer, 0, 1), Side(older, 0, 1))
        self.queued = self.queued_work = self.turns = 0
        while top > self.stack and total <= limit:
            top -= 1
            pair = top[0]
            a, b = self.parts + pair.a.part, self.parts + pair.b.part
            work = <Py_ssize_t>a.count * b.count * self.d
            split = &pair.a if pair.a.part > pair.b.part else &pair.b
            if self.pruning:
                if self.span(pair.a.part, pair.b.part) <= total:
                    continue
                if work <= 4 * NOTED:
                    total = max(total, self.total(block_of(pair, a, b)))
                    continue
                split = &pair.a if a.count > b.count else &pair.b
            elif a.noted and b.noted and recall(
                &self.memo, split.part, min(pair.a.part, pair.b.part), &value
            ):
                value *= 1 if self.longest else pair.a.share * pair.b.share
                total = self.fold(total, value)
                continue
            elif self.planar and work > series_work(a, b):
                if self.plan_series(pair, &job):
                    total = self.push(job, series_work(a, b), total)
                    continue
            elif work <= SPLIT or split.part < self.n or not (
                a.noted_within and b.noted_within
            ):
                total = self.enqueue(block_of(pair, a, b), total)
                continue
            a = self.parts + split.part
            value = split.share
            split.part, split.share = a.left, value * a.share
            top[0] = pair
            split.start += self.parts[a.left].count
            split.part, split.share = a.right, value * (1 - a.share)
            top[1] = pair
            if self.pruning and (
                self.span(top.a.part, top.b.part) > self.span(pair.a.part, pair.b.part)
            ):
                top[0], top[1] = top[1], top[0]
            top += 2
        return self.flush(total)

    cdef bint plan_series(self, Pair pair, Job* job) noexcept nogil:
        """Say whether two parts are far enough apart, and expand the smaller."""
        job.swapped = self.balls[3 * pair.a.part + 2] > self.balls[3 * pair.b.part + 2]
        if job.swapped:
            pair.a, pair.b = pair.b, pair.a
        job.block = block_of(pair, self.parts + pair.a.part, self.parts + pair.b.part)
        job.part = pair.a.part
        job.degree = degree_for(self.balls + 3 * job.part, self.balls + 3 * pair.b.part)
        return job.degree > 0

    cdef double enqueue(self, Block block, double total) except -1 nogil:
        """Queue a block, in pieces small enough to share out and to interrupt."""
        cdef Py_ssize_t work = <Py_ssize_t>block.count_a * block.count_b * self.d
        cdef Block rest = block
        cdef Job job
        if work > 4 * TURN and max(block.count_a, block.count_b) > 32:
            if block.count_a > block.count_b:
                block.count_a = block.count_a // 16 * 8
                rest.start_a += block.count_a
                rest.count_a -= block.count_a
            else:
                block.count_b = block.count_b // 16 * 8
                rest.start_b += block.count_b
                rest.count_b -= block.count_b
            return self.enqueue(rest, self.enqueue(block, total))
        job.block, job.degree, job.part, job.swapped = block, 0, -1, False
        return self.push(job, work, total)

    cdef inline double push(
        self, Job job, Py_ssize_t work, double total
    ) except -1 nogil:
        if self.queued == 0 or self.queued_work >= TURN:
            self.turn_start[self.turns] = self.queued
            self.turns, self.queued_work = self.turns + 1, 0
        self.jobs[self.queued] = job
        self.queued, self.queued_work = self.queued + 1, self.queued_work + work
        return self.flush(total) if self.queued == QUEUE else total

    cdef double flush(self, double total) except -1 nogil:
        cdef Py_ssize_t i
        self.turn_start[self.turns] = self.queued
        if self.turns > 1 and self.team.worth(0.4 * TURN * self.turns) > 1:
            self.team.run(take_turn, <void*>self, self.turns)
        else:
            for i in range(self.turns):
                self.compute(i)
            self.team.poll()
        for i in range(self.queued):
            total = self.fold(total, self.jobs[i].block.value)
        self.queued = self.turns = 0
        return total

    cdef void compute(self, Py_ssize_t turn) noexcept nogil:
        cdef Py_ssize_t i
        cdef Job* job
        cdef Run a, b
        for i in range(self.turn_start[turn], self.turn_start[turn + 1]):
            job = &self.jobs[i]
            if job.degree == 0:
                job.block.value = self.total(job.block)
                continue
            a, b = (self.run_b, self.run_a) if job.swapped else (self.run_a, self.run_b)
            job.block.value = distant_total(
                job.block, a, b, self.balls + 3 * job.part, job.degree
            )


cdef inline Block block_of(Pair pair, Part* a, Part* b) noexcept nogil:
    return Block(pair.a.start, a.count, pair.b.start, b.count, 0)


cdef inline Py_ssize_t series_work(Part* a, Part* b) noexcept nogil:
    return (<Py_ssize_t>a.count + b.count) * 2 * EXPANDED


cdef void take_turn(void* members, Py_ssize_t turn, int worker) noexcept nogil:
    (<Members>members).compute(turn)
