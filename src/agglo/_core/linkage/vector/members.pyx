"""Clusters that are scored from their members: complete, average and weighted linkage.

Each cluster keeps its members in one run of memory. Every cluster that it was made from
is a contiguous *part* of that run. To score two clusters, the newer one is split until
a pair of parts has a cached score, or is small enough to compute. So each pair of
points is computed about once.

Complete linkage also skips the parts whose bounding balls or boxes rule out a longer
distance, as ParChain does (Yu and others, VLDB 2021). On two columns, the other methods
use a multipole series to sum the distances between distant parts.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy

from agglo._core.linkage.vector.capsule cimport fit_capsule, most_between_capsules
from agglo._core.linkage.vector.centroids cimport Clusters, MemberList
from agglo._core.linkage.vector.member_pairs cimport Block, Run, farthest_from, total_of
from agglo._core.linkage.vector.multipole cimport degree_for, series_total
from agglo._core.structures.pair_cache cimport PairCache, look_up, open_cache, remember
from agglo._core.structures.ragged cimport Ragged, run_of

cdef enum:
    # Up to this many columns, a run holds its members' coordinates.
    COPIED_COLUMNS = 32
    QUEUE = 1024  # blocks that are planned before any is computed
    # Amounts of work, in pairs times columns. Above the first, a cache lookup saves
    # time. Above the second, a split may find cached parts. The third is enough for a
    # thread.
    WORTH_CACHING = 64
    WORTH_SPLITTING = 4096
    TASK = 16384
    # A series costs about this many distances for each point.
    SERIES_COST = 24
    # If finding a longest distance takes more steps than this, capsules are used too.
    # They are for parts of at least FITTED points, in at most LINEAR columns.
    MANY_STEPS = 512
    FITTED = 8
    LINEAR = 4


cdef struct Part:
    int left, right, count
    bint cached  # whether the cache may hold a pair of which this is one
    bint cached_within  # the same, for this or any part of it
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
    cdef Ragged runs
    cdef Py_ssize_t copied, made, queued, queued_work, tasks
    cdef bint takes_maximum, pruning, planar
    cdef int* part_in
    cdef Part* parts
    cdef double* balls  # for each part, a centre and a radius
    cdef double* boxes  # for each part, the lowest and then the highest coordinates
    cdef double* capsules  # for each union; the radius is -1 until it is fitted
    cdef Pair* stack
    cdef PairCache cache
    cdef Run run_a, run_b
    cdef Job[QUEUE] jobs
    cdef int[QUEUE + 1] task_start

    def __init__(self, *arguments):
        Clusters.__init__(self, *arguments)
        cdef Py_ssize_t slot, n = self.n
        cdef double* run
        self.by_members, self.made = True, n
        self.copied = self.d if self.d <= COPIED_COLUMNS else 0
        self.takes_maximum = self.method.takes_maximum
        self.pruning = self.takes_maximum and self.copied
        self.planar = self.d == 2 and not self.takes_maximum
        self.runs = Ragged(n, (self.copied + 2) * sizeof(double), 2 * n)
        self.part_in = self.buffers.ints(n)
        self.parts = <Part*>self.buffers.take(2 * n, sizeof(Part))
        self.stack = <Pair*>self.buffers.take(n + 2, sizeof(Pair))
        if self.pruning or self.planar:
            self.balls = self.buffers.reals(2 * n * (self.d + 1))
        if self.pruning:
            self.boxes = self.buffers.reals(4 * n * self.d)
        open_cache(&self.cache, self.buffers, min(4 * n, 1 << 21))
        for slot in range(n):
            self.part_in[slot] = slot
            self.parts[slot] = Part(-1, -1, 1, False, False, 0)
            run = <double*>self.runs.reserve(1)
            run[0], run[1] = 1, slot
            if self.copied:
                self.locate(slot, NULL, run + 2, 1)
            self.runs.assign(slot, 1)
            self.enclose(slot)
            if self.pruning:
                memcpy(self.box_of(slot), run + 2, self.d * sizeof(double))
                memcpy(self.box_of(slot) + self.d, run + 2, self.d * sizeof(double))
            if slot % 4096 == 0:
                self.team.poll()

    cdef inline Run run_in(self, Py_ssize_t slot) noexcept nogil:
        return Run(<double*>run_of(self.runs, slot), self.runs.count[slot])

    cdef MemberList members_of(self, Py_ssize_t slot) noexcept nogil:
        cdef Run run = self.run_in(slot)
        return MemberList(run.count, run.rows + run.count, run.rows)

    cdef inline double* box_of(self, Py_ssize_t part) noexcept nogil:
        return self.boxes + 2 * part * self.d

    cdef inline void enclose(self, Py_ssize_t slot) noexcept nogil:
        cdef double* ball
        if self.pruning or (self.planar and self.runs.count[slot] > SERIES_COST):
            ball = self.balls + self.part_in[slot] * (self.d + 1)
            self.locate(slot, NULL, ball, 1)
            ball[self.d] = sqrt(farthest_from(ball, self.run_in(slot), self.d))

    cdef void merge(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        cdef double share = self.share_of(a, b), rest = self.share_of(b, a)
        cdef int left = self.part_in[a], right = self.part_in[b]
        Clusters.merge(self, a, b)
        cdef Py_ssize_t i, k, count = self.parts[left].count + self.parts[right].count
        cdef double* rows = <double*>self.runs.reserve(count)
        cdef Run first = self.run_in(a), second = self.run_in(b)
        # A share that has underflowed to a subnormal would slow the arithmetic down.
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
        self.runs.count[a] = 0
        self.runs.assign(b, count)
        self.parts[self.made] = Part(
            left, right, count, False,
            self.parts[left].cached_within or self.parts[right].cached_within, share,
        )
        cdef double* box = self.box_of(self.made)
        for k in range(self.d if self.pruning else 0):
            box[k] = min(self.box_of(left)[k], self.box_of(right)[k])
        for k in range(self.d, 2 * self.d if self.pruning else 0):
            box[k] = max(self.box_of(left)[k], self.box_of(right)[k])
        self.part_in[b] = self.made
        self.made += 1
        self.enclose(b)

    cdef double score(self, Py_ssize_t a, Py_ssize_t b, double limit) except -1 nogil:
        cdef double value
        if self.part_in[a] < self.part_in[b]:
            a, b = b, a
        cdef int newer = self.part_in[a], older = self.part_in[b]
        cdef Py_ssize_t pairs = <Py_ssize_t>self.parts[newer].count
        pairs *= self.parts[older].count
        if pairs == 1 and not self.pruning:
            return self.squared_distance(a, b)
        self.run_a, self.run_b = self.run_in(a), self.run_in(b)
        if pairs * self.d <= WORTH_CACHING:
            self.work.spend(pairs * self.work.costs.member_pair)
            value = self.total(Block(0, self.run_a.count, 0, self.run_b.count, 0))
        elif not (
            self.parts[newer].cached and self.parts[older].cached
            and look_up(&self.cache, newer, older, &value)
        ):
            limit = limit if self.takes_maximum else INFINITY
            value = self.combine(newer, older, limit)
            if value > limit:
                return value
            remember(&self.cache, newer, older, value)
            self.parts[newer].cached = self.parts[newer].cached_within = True
            self.parts[older].cached = self.parts[older].cached_within = True
        return value if self.takes_maximum else value * value

    cdef inline double total(self, Block block) noexcept nogil:
        return total_of(
            block, self.run_a, self.run_b, &self.rows, self.copied, self.takes_maximum
        )

    cdef inline double fold(self, double total, double value) noexcept nogil:
        return max(total, value) if self.takes_maximum else total + value

    cdef inline double upper_bound(self, int a, int b) noexcept nogil:
        """Bound the squared distances between two parts from above."""
        cdef const double* one = self.balls + a * (self.d + 1)
        cdef const double* other = self.balls + b * (self.d + 1)
        cdef const double* box_a = self.box_of(a)
        cdef const double* box_b = self.box_of(b)
        cdef double side, by_balls = 0, by_boxes = 0
        cdef Py_ssize_t k, d = self.d
        for k in range(d):
            by_balls += (one[k] - other[k]) * (one[k] - other[k])
            side = max(box_a[d + k] - box_b[k], box_b[d + k] - box_a[k])
            by_boxes += side * side
        by_balls = sqrt(by_balls) + one[d] + other[d]
        # The boxes' bound rounds as a distance does. The balls' needs a margin.
        return min(by_boxes, by_balls * by_balls * (1 + 1e-13))

    cdef inline const double* capsule_of(self, Side side, Run run) except NULL nogil:
        cdef Py_ssize_t i, size = 2 * self.d + 1
        if self.capsules == NULL:
            with gil:
                self.capsules = self.buffers.reals(self.n * size)
            for i in range(self.n):
                self.capsules[i * size + size - 1] = -1
        cdef double* capsule = self.capsules + (side.part - self.n) * size
        cdef Py_ssize_t count = self.parts[side.part].count
        if capsule[size - 1] < 0:
            self.work.spend(count * self.d)
            fit_capsule(
                run.rows + 2 * run.count + side.start, run.count, count, self.d, capsule
            )
        return capsule

    cdef double combine(self, int newer, int older, double limit) except -1 nogil:
        """Return the mean distance, or the longest squared if within `limit`."""
        cdef Pair* top = self.stack + 1
        cdef Pair pair
        cdef Part* a
        cdef Part* b
        cdef Side* split
        cdef Job job
        cdef Py_ssize_t work, steps = 0
        cdef double value, total = 0
        self.stack[0] = Pair(Side(newer, 0, 1), Side(older, 0, 1))
        self.queued = self.queued_work = self.tasks = 0
        while top > self.stack and total <= limit:
            self.work.spend(self.work.costs.descent * (1 + self.pruning * self.d / 4.0))
            top -= 1
            pair = top[0]
            a, b = self.parts + pair.a.part, self.parts + pair.b.part
            work = <Py_ssize_t>a.count * b.count * self.d
            split = &pair.a if pair.a.part > pair.b.part else &pair.b
            if self.pruning:
                if self.upper_bound(pair.a.part, pair.b.part) <= total:
                    continue
                steps += 1
                if (
                    steps > MANY_STEPS and self.d <= LINEAR
                    and min(a.count, b.count) >= FITTED
                    and total >= most_between_capsules(
                        self.capsule_of(pair.a, self.run_a),
                        self.capsule_of(pair.b, self.run_b), self.d,
                    )
                ):
                    continue
                if work <= 4 * WORTH_CACHING:
                    self.work.spend(a.count * b.count * self.work.costs.member_pair)
                    total = max(total, self.total(block_of(pair, a, b)))
                    continue
                split = &pair.a if a.count > b.count else &pair.b
            elif a.cached and b.cached and look_up(
                &self.cache, split.part, min(pair.a.part, pair.b.part), &value
            ):
                value *= 1 if self.takes_maximum else pair.a.share * pair.b.share
                total = self.fold(total, value)
                continue
            elif self.planar and work > series_work(a, b):
                if self.plan_series(pair, &job):
                    total = self.push(job, series_work(a, b), total)
                    continue
            elif work <= WORTH_SPLITTING or split.part < self.n or not (
                a.cached_within and b.cached_within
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
                self.upper_bound(top.a.part, top.b.part)
                > self.upper_bound(pair.a.part, pair.b.part)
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
        if work > 4 * TASK and max(block.count_a, block.count_b) > 32:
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
        self.work.spend(work / <double>self.d * self.work.costs.member_pair)
        if self.queued == 0 or self.queued_work >= TASK:
            self.task_start[self.tasks] = self.queued
            self.tasks, self.queued_work = self.tasks + 1, 0
        self.jobs[self.queued] = job
        self.queued, self.queued_work = self.queued + 1, self.queued_work + work
        return self.flush(total) if self.queued == QUEUE else total

    cdef double flush(self, double total) except -1 nogil:
        cdef Py_ssize_t i
        self.task_start[self.tasks] = self.queued
        if self.tasks > 1 and self.team.worth(0.4 * TASK * self.tasks) > 1:
            self.team.run(run_task, <void*>self, self.tasks)
        else:
            for i in range(self.tasks):
                self.compute(i)
            self.team.poll()
        for i in range(self.queued):
            total = self.fold(total, self.jobs[i].block.value)
        self.queued = self.tasks = 0
        return total

    cdef void compute(self, Py_ssize_t task) noexcept nogil:
        cdef Py_ssize_t i
        cdef Job* job
        cdef Run a, b
        for i in range(self.task_start[task], self.task_start[task + 1]):
            job = &self.jobs[i]
            if job.degree == 0:
                job.block.value = self.total(job.block)
                continue
            a, b = (self.run_b, self.run_a) if job.swapped else (self.run_a, self.run_b)
            job.block.value = series_total(
                job.block, a, b, self.balls + 3 * job.part, job.degree
            )


cdef inline Block block_of(Pair pair, Part* a, Part* b) noexcept nogil:
    return Block(pair.a.start, a.count, pair.b.start, b.count, 0)


cdef inline Py_ssize_t series_work(Part* a, Part* b) noexcept nogil:
    return (<Py_ssize_t>a.count + b.count) * 2 * SERIES_COST


cdef void run_task(void* members, Py_ssize_t task, int worker) noexcept nogil:
    (<Members>members).compute(task)
