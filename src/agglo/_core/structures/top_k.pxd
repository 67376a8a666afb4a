"""Keep the k lowest keys of a stream, and a lower bound on all the other keys."""


cdef struct Entry:
    int slot
    float key


cdef struct TopK:
    Entry* entries  # room for 2 * k
    int count, k
    float cutoff


cdef inline void trim(TopK* kept) noexcept nogil:
    """Select the k lowest by quickselect, and lower the cutoff to the next."""
    cdef Entry* entries = kept.entries
    cdef int i, below, equal, low = 0, high = kept.count, rank = kept.k
    cdef float a, b, c, pivot
    cdef Entry entry
    if kept.count <= rank:
        return
    while True:
        a, b = entries[low].key, entries[(low + high) // 2].key
        c = entries[high - 1].key
        pivot, below = max(min(a, b), min(max(a, b), c)), low
        for i in range(low, high):  # always swapping avoids a branch
            entry = entries[i]
            entries[i], entries[below] = entries[below], entry
            below += entry.key < pivot
        if below > rank:
            high = below
        elif below > low and below < rank:
            low = below
        else:
            equal = below
            for i in range(below, high if below < rank else below):
                entry = entries[i]
                entries[i], entries[equal] = entries[equal], entry
                equal += entry.key == pivot
            if below == rank or equal > rank:
                break
            low = equal
    kept.count, kept.cutoff = rank, min(kept.cutoff, pivot)


cdef inline void add(TopK* kept, int slot, float key) noexcept nogil:
    if key < kept.cutoff:
        kept.entries[kept.count] = Entry(slot, key)
        kept.count += 1
        if kept.count == 2 * kept.k:
            trim(kept)


cdef inline void finish(TopK* kept) noexcept nogil:
    """Leave the keys under the cutoff, sorted, whatever order the stream had."""
    cdef Entry* entries = kept.entries
    cdef int i, at, count = 0, step = 1
    cdef Entry entry
    trim(kept)
    for i in range(kept.count):
        entries[count] = entries[i]
        count += entries[i].key < kept.cutoff
    kept.count = count
    while step < count // 16:  # Shell's sort, which is an insertion sort if short
        step = 3 * step + 1
    while step:
        for i in range(step, count):
            entry, at = entries[i], i
            while at >= step and precedes(entry, entries[at - step]):
                entries[at] = entries[at - step]
                at -= step
            entries[at] = entry
        step //= 3


cdef inline bint precedes(Entry a, Entry b) noexcept nogil:
    return (a.key < b.key) | ((a.key == b.key) & (a.slot < b.slot))
