"""A priority queue for millions of entries whose keys mostly rise.

It is a radix heap (Ahuja, Mehlhorn, Orlin and Tarjan, 1990) on the bytes of key and
item. Entries above a limit wait in buckets, by the first byte in which they differ from
the limit. The other entries are in `front`, a binary heap that stays in the cache.

Entries move to the front in batches. So the owner can drop the outdated entries of a
batch, and prefetch the data of the others.
"""

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy, memset

from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.simd cimport bits_of, lowest_bit, prefetch
from agglo._core.structures.priority_queue cimport (
    PriorityQueue,
    Queued,
    precedes,
    push,
)

cdef extern from * nogil:
    int leading_zeros "__builtin_clzll"(uint64_t bits)

cdef enum:
    ITEM_BYTES = 4
    BUCKETS = 256 * (ITEM_BYTES + 8)
    WORDS = 4 * (ITEM_BYTES + 8)  # with a bit for each bucket
    CHUNK = 64  # entries
    # A batch is long enough for its cache misses to overlap. A bucket is split if the
    # data of its entries would not stay in the cache.
    LEAST_BATCH = 32
    LARGEST_BUCKET = 128


cdef struct Bucket:
    # A list of chunks, of which only the first may have room.
    int chunk
    uint32_t count


cdef struct RadixQueue:
    PriorityQueue front
    uint64_t limit_key, limit_item
    Bucket* buckets
    uint64_t filled[WORDS]
    Queued* chunks
    int* next_chunk
    int free_chunk, chunks_used


cdef inline int open_queue(
    RadixQueue* queue, Buffers buffers, Py_ssize_t most
) except -1:
    """Make room for `most` entries at a time. Items must not be negative."""
    cdef Py_ssize_t chunks = most // CHUNK + min(most, <Py_ssize_t>BUCKETS) + 2
    memset(queue, 0, sizeof(RadixQueue))
    queue.front.entries = <Queued*>buffers.take(most, sizeof(Queued))
    queue.buckets = <Bucket*>buffers.take(BUCKETS, sizeof(Bucket))
    memset(queue.buckets, 0, BUCKETS * sizeof(Bucket))
    queue.chunks = <Queued*>buffers.take(chunks * CHUNK, sizeof(Queued))
    queue.next_chunk, queue.free_chunk = buffers.ints(chunks), -1
    return 0


cdef inline uint64_t _ordered(double key) noexcept nogil:
    """Return a whole number that sorts as the key does."""
    cdef uint64_t bits = bits_of(key + 0.0)
    return ~bits if bits >> 63 else bits | <uint64_t>1 << 63


cdef inline Queued* _chunk(RadixQueue* queue, Py_ssize_t chunk) noexcept nogil:
    return queue.chunks + chunk * CHUNK


cdef inline void _to_bucket(RadixQueue* queue, Queued entry) noexcept nogil:
    """Put an entry that is above the limit in its bucket."""
    cdef uint64_t digits = _ordered(entry.key), differing = digits ^ queue.limit_key
    cdef int chunk, index = 256 * ITEM_BYTES
    if not differing:
        digits, differing, index = entry.item, entry.item ^ queue.limit_item, 0
    cdef int byte = (63 - leading_zeros(differing)) >> 3
    index += 256 * byte + (digits >> 8 * byte & 255)
    cdef Bucket* bucket = queue.buckets + index
    if bucket.count % CHUNK == 0:
        chunk = queue.free_chunk
        if chunk < 0:
            chunk = queue.chunks_used
            queue.chunks_used += 1
        else:
            queue.free_chunk = queue.next_chunk[chunk]
        queue.next_chunk[chunk], bucket.chunk = bucket.chunk, chunk
        queue.filled[index >> 6] |= <uint64_t>1 << (index & 63)
    _chunk(queue, bucket.chunk)[bucket.count % CHUNK] = entry
    bucket.count += 1


cdef inline void enqueue(RadixQueue* queue, Queued entry) noexcept nogil:
    cdef uint64_t key = _ordered(entry.key)
    if key < queue.limit_key or (
        key == queue.limit_key and <uint64_t>entry.item <= queue.limit_item
    ):
        push(&queue.front, entry)
    else:
        _to_bucket(queue, entry)


cdef inline Queued _least(RadixQueue* queue, Bucket bucket) noexcept nogil:
    cdef Queued* entries = _chunk(queue, bucket.chunk)
    cdef Queued least = entries[0]
    cdef int i, count
    while bucket.count:
        entries, count = _chunk(queue, bucket.chunk), (bucket.count - 1) % CHUNK + 1
        bucket = Bucket(queue.next_chunk[bucket.chunk], bucket.count - count)
        for i from 0 <= i < CHUNK by 4:
            prefetch(_chunk(queue, bucket.chunk) + i, 0, 3)
        for i in range(count):
            if precedes(entries[i], least):
                least = entries[i]
    return least


cdef inline void _raise_limit(RadixQueue* queue, int index) noexcept nogil:
    """Raise the limit to the most that a bucket can hold."""
    cdef int byte = index >> 8
    cdef uint64_t* digits = &queue.limit_item
    if byte >= ITEM_BYTES:
        digits, byte = &queue.limit_key, byte - ITEM_BYTES
        queue.limit_item = 0xFFFFFFFFU
    cdef uint64_t digit = (digits[0] >> 8 * byte & ~(<uint64_t>255)) | (index & 255)
    digits[0] = ((digit + 1) << 8 * byte) - 1


cdef inline Py_ssize_t next_batch(RadixQueue* queue) noexcept nogil:
    """Write the least entries into the empty front's array, and count them.

    They are in no order. The owner must `push` those that it keeps, first to last.
    """
    cdef Queued* batch = queue.front.entries
    cdef Queued* entries
    cdef Queued least
    cdef Bucket bucket
    cdef Py_ssize_t taken = 0
    cdef int i, index, chunk, count, word = 0
    cdef bint is_split
    while taken < LEAST_BATCH and word < WORDS:
        if not queue.filled[word]:
            word += 1
            continue
        index = 64 * word + lowest_bit(queue.filled[word])
        queue.filled[word] &= queue.filled[word] - 1
        bucket = queue.buckets[index]
        queue.buckets[index].count = 0
        is_split = bucket.count > LARGEST_BUCKET
        if is_split:
            least, word = _least(queue, bucket), 0
            queue.limit_key, queue.limit_item = _ordered(least.key), least.item
        else:
            _raise_limit(queue, index)
        while bucket.count:
            chunk, count = bucket.chunk, (bucket.count - 1) % CHUNK + 1
            entries = _chunk(queue, chunk)
            bucket = Bucket(queue.next_chunk[chunk], bucket.count - count)
            if is_split:
                for i in range(count):
                    prefetch(_chunk(queue, bucket.chunk) + i, 0, 3)
                    if entries[i].key == least.key and entries[i].item == least.item:
                        batch[taken] = entries[i]
                        taken += 1
                    else:
                        _to_bucket(queue, entries[i])
            else:
                memcpy(batch + taken, entries, count * sizeof(Queued))
                taken += count
            queue.next_chunk[chunk], queue.free_chunk = queue.free_chunk, chunk
    return taken
