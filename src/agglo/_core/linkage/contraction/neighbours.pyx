"""List each point's nearest neighbours, in one pass over the distances in order.

A point's neighbours are assigned to buckets by their numbers, and each bucket keeps its
three least distances. The least of all the third distances is a bound. Any distance
below it is first or second in its bucket, and so has been kept. This needs no branch,
so the pass takes the same time on any data.

A distance is kept as a key: its float32 bits, as an integer that sorts in the same
order, with the neighbour's place in the bucket instead of the last few bits.
"""

cimport cython
from libc.stdint cimport INT32_MAX, INT32_MIN, int32_t
from libc.string cimport memcpy

from agglo._core.distance.extremes cimport (
    Extremes,
    no_extremes,
    overall_range,
    take_in,
)
from agglo._core.distance.source cimport Source
from agglo._core.linkage.contraction.lists cimport MOST_LISTED, Entry, List
from agglo._core.linkage.lance_williams cimport weigh_row
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.simd cimport (
    FLOAT_LANES,
    as_ints,
    ints,
    larger_ints,
    load_floats,
    load_ints,
    smaller_ints,
    spread_ints,
    store_ints,
)
from agglo._core.runtime.threads cimport Team

import numpy as np

cdef enum:
    # A point has this many buckets for earlier points, and as many for later ones.
    # By the birthday problem, some bucket holds three of its nearest 20 to 30. The
    # number is prime, so that data with a period, as of 24 or 96, spread over them all.
    BUCKETS = 31
    WIDTH = 32  # the buckets fill whole vectors, with one idle lane
    DEPTH = 3  # distances that a bucket keeps
    KEYS = DEPTH * WIDTH
    RUN = 8 * BUCKETS  # distances that are read at a time
    BAND = 128  # points whose lists make one block of work

# A little under the largest float32.
cdef double LARGEST = 1e38


cdef inline ints keys_of(const double* distances) noexcept nogil:
    cdef float[16] narrow
    cdef int k
    for k in range(FLOAT_LANES):
        narrow[k] = <float>distances[k]
    cdef ints bits = as_ints(load_floats(narrow))
    return bits ^ ((bits >> 31) & spread_ints(INT32_MAX))


cdef inline float value_of(int key) noexcept nogil:
    cdef float value
    key ^= (key >> 31) & INT32_MAX
    memcpy(&value, &key, sizeof(float))
    return value


cdef inline void insert(int* buckets, ints key) noexcept nogil:
    """Put a key in each of some neighbouring buckets, whose keys are in order."""
    cdef int rank
    cdef ints held
    for rank in range(DEPTH):
        held = load_ints(<int32_t*>buckets + rank * WIDTH)
        store_ints(<int32_t*>buckets + rank * WIDTH, smaller_ints(held, key))
        key = larger_ints(held, key)


cdef inline void deal(
    const double* distances, const int* floor, ints digits, int* later, int place,
    int* earlier, ints own,
) noexcept nogil:
    """Put a point's distances to WIDTH others in its own buckets and in theirs."""
    cdef int v, lane
    cdef ints key
    for v in range(WIDTH // FLOAT_LANES):
        lane = v * FLOAT_LANES
        key = keys_of(distances + lane)
        key = larger_ints(key, load_ints(<int32_t*>floor + lane)) & digits
        insert(later + lane, key | spread_ints(place))
        insert(earlier + lane, key | own)


@cython.final
cdef class Pass:
    cdef Source source
    cdef Buffers buffers
    cdef const double* weights
    cdef Py_ssize_t n, stride
    cdef Py_ssize_t top, bottom  # the rows to read now; `top` is a multiple of BUCKETS
    cdef int places  # the bits of a key that hold a place
    # Point i has point i + 1 + b + p * BUCKETS in place p of its later bucket b.
    # Its keys start at later[i * KEYS].
    cdef int* later
    # It has point b + p * BUCKETS in place p of its earlier bucket b. Those buckets
    # start at earlier[b * stride], with point b + 1's, and BUCKETS points share KEYS.
    cdef int* earlier
    cdef Extremes[BUCKETS] extremes
    cdef List* lists

    def __init__(self, Source source):
        self.source, self.n, self.buffers = source, source.n, Buffers()
        self.places = (1 << (source.n // BUCKETS).bit_length()) - 1
        # An odd number of cache lines spreads a point's buckets over the cache's sets.
        self.stride = (self.n // BUCKETS + 1) * KEYS + 16
        self.later = self.buffers.ints(self.n * KEYS + BUCKETS * self.stride)
        self.earlier = self.later + self.n * KEYS

    cdef void read_rows(self, int bucket) noexcept nogil:
        """Read the current rows whose points fall in one of the earlier buckets."""
        cdef Py_ssize_t i
        cdef int* earlier = self.earlier + bucket * self.stride
        cdef Extremes found = no_extremes()
        if self.top:
            found = self.extremes[bucket]
        else:
            for i in range(self.stride):
                earlier[i] = INT32_MAX
        for i from self.top + bucket <= i < self.bottom by BUCKETS:
            self.read_row(i, earlier + i // BUCKETS * KEYS, &found)
        self.extremes[bucket] = found

    cdef void read_row(
        self, Py_ssize_t i, int* earlier, Extremes* found
    ) noexcept nogil:
        cdef double[RUN + 1] spare
        cdef double[WIDTH] tail
        cdef int[KEYS] later
        cdef int[WIDTH] floor  # the highest key of all, in the lanes to be ignored
        cdef const double* row = NULL
        cdef Py_ssize_t c, first, start, count = 0
        cdef int place = 0
        cdef ints digits = spread_ints(~self.places), own = spread_ints(i // BUCKETS)
        for c in range(KEYS):
            later[c] = INT32_MAX
        for c in range(WIDTH):
            floor[c] = INT32_MIN if c < BUCKETS else INT32_MAX
        for start from i + 1 <= start < self.n by RUN:
            count = min(self.n - start, RUN + 1)  # one more, for the idle lane
            row = self.source.view(i, start, start + count, spare)
            take_in(found, row, count)
            if self.weights != NULL:
                for c in range(count):
                    spare[c] = row[c]
                weigh_row(self.weights[i], spare, self.weights + start, 0, count)
                row = spare
            for first from 0 <= first <= count - WIDTH by BUCKETS:
                deal(row + first, floor, digits, later, place, earlier, own)
                earlier, place = earlier + KEYS, place + 1
        first = i + 1 + place * BUCKETS
        if first < self.n:
            for c in range(WIDTH):
                tail[c] = row[count - 1 - max(self.n - 1 - first - c, 0)]
                floor[c] = INT32_MIN if first + c < self.n else INT32_MAX
            deal(tail, floor, digits, later, place, earlier, own)
        memcpy(self.later + i * KEYS, later, sizeof(later))

    cdef void make_list(self, Py_ssize_t i) noexcept nogil:
        cdef int[2 * KEYS] keys  # by rank; in each, later buckets and then earlier ones
        cdef int[2 * KEYS] below
        cdef const int* earlier
        cdef List* listed = self.lists + i
        cdef int b, rank, k, place, count = 0, bound = INT32_MAX
        for rank in range(DEPTH):
            for b in range(WIDTH):
                keys[2 * rank * WIDTH + b] = self.later[i * KEYS + rank * WIDTH + b]
                keys[(2 * rank + 1) * WIDTH + b] = INT32_MAX
        for b in range(min(i, BUCKETS)):
            k = i - b - 1
            earlier = self.earlier + b * self.stride + k // BUCKETS * KEYS + k % BUCKETS
            for rank in range(DEPTH):
                keys[(2 * rank + 1) * WIDTH + b] = earlier[rank * WIDTH]
        for k in range(2 * (KEYS - WIDTH), 2 * KEYS):
            bound = min(bound, keys[k])
        bound = shorten(keys, bound & ~self.places, self.places + 1)
        for k in range(2 * (KEYS - WIDTH)):
            below[count] = k
            count += keys[k] < bound
        # One step down allows for the rounding to float32.
        listed.count, listed.bound = count, value_of(bound - 1)
        for rank in range(count):
            k = below[rank]
            place = (keys[k] & self.places) * BUCKETS + k % WIDTH
            listed.entries[rank] = Entry(
                place if k & WIDTH else place + i + 1,
                value_of((keys[k] & ~self.places) - 1),
            )


cdef inline int count_below(const int* keys, int bound) noexcept nogil:
    cdef int k, count = 0
    for k in range(2 * (KEYS - WIDTH)):
        count += keys[k] < bound
    return count


cdef int shorten(const int* keys, int bound, int step) noexcept nogil:
    """Lower a bound, by multiples of `step`, until the keys below it fit in a list."""
    cdef int k, count, low = bound, middle
    if count_below(keys, bound) <= MOST_LISTED and bound < INT32_MAX - step:
        return bound
    for k in range(2 * WIDTH):
        low = min(low, keys[k] & -step)
    bound = min(bound, 0x7F800000)  # the key of infinity
    while <long long>bound - low > step:
        middle = <int>((<long long>low + bound) >> 1) & -step
        count = count_below(keys, middle)
        if count > MOST_LISTED:
            bound = middle
        elif 4 * count >= 3 * MOST_LISTED:  # near enough
            return middle
        else:
            low = middle
    return low


cdef void read_block(void* job, Py_ssize_t bucket, int worker) noexcept nogil:
    (<Pass>job).read_rows(bucket)


cdef void list_block(void* job, Py_ssize_t band, int worker) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(band * BAND, min((band + 1) * BAND, (<Pass>job).n)):
        (<Pass>job).make_list(i)


def find_lists(Source source not None, const double[::1] weights, Team team not None):
    """Return the bytes of each point's `List`, and the range of the distances.

    The distances need not have been checked. The range is as from `scan.survey`, or
    None if a distance is not finite. The lists are None in that case, and also if a
    distance is too large for float32. With `weights`, the lists hold Ward's distances.
    """
    cdef Pass job = Pass(source)
    if weights is not None:
        job.weights = &weights[0]
    cdef Py_ssize_t rows = source.rows_per_block()
    with nogil:
        while job.bottom < job.n:
            job.top, job.bottom = job.bottom, min(job.bottom + rows * BUCKETS, job.n)
            team.run(read_block, <void*>job, BUCKETS)
    found = overall_range(job.extremes, BUCKETS)
    if found is None or max(-found[0], found[1]) > LARGEST:
        return None, found
    lists = np.empty((source.n, sizeof(List)), np.uint8)
    cdef unsigned char[:, ::1] room = lists
    job.lists = <List*>&room[0, 0]
    with nogil:
        team.run(list_block, <void*>job, (job.n + BAND - 1) // BAND)
    return lists, found
