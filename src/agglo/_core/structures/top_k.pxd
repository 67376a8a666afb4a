"""Keep the few lowest keys of a stream, and a cutoff that all others reach."""


cdef struct Entry:
    int slot
    float key


cdef struct TopK:
    Entry* entries  # room for 2 * wanted
    int count, wanted
    float cutoff


cdef inline void trim(TopK* kept) noexcept nogil:
    """Select the `wanted` lowest, and lower the cutoff to the next."""
    cdef Entry* entries = kept.entries
    cdef int i, below, equal, low = 0, high = kept.count, rank = kept.wanted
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
        if kept.count == 2 * kept.wanted:
            trim(kept)
