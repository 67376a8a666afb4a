"""Find the candidates for a cluster's nearest, each with a lower bound.

The candidates are the clusters that contain a point from one of its members' lists. If
a point is not in a list, its distance is at least that list's bound.
"""

from libc.math cimport fabs, sqrt

from agglo._core.linkage.contraction.lists cimport MOST_LISTED, Entry, List

cdef enum:
    # A larger cluster does not search. It has many candidates, and its nearest can
    # seldom be proved.
    MOST_MEMBERS = 16


cdef struct Point:
    int cluster, next  # its cluster's slot, and the next member or -1
    double share  # of its cluster's weight


cdef struct Cluster:
    # Its slot is its highest member, from which `next` leads to the `last`.
    int count, last
    double bound  # on every cluster that is not a candidate
    double size
    double variance  # the mean squared distance of its members from their centroid


cdef struct Partition:
    const List* lists
    const double* weights
    Point* points
    Cluster* clusters  # by slot
    double margin  # relative; it covers the rounding of these bounds


cdef struct Candidate:
    int slot
    double low


cdef struct Search:
    int count, candidates
    int[MOST_MEMBERS] members
    Candidate[MOST_MEMBERS * MOST_LISTED + 1] found


cdef struct Tally:
    # By slot. `total` is 0 between searches.
    double* total
    double* highest


cdef inline int members_of(const Point* points, int slot, int* members) noexcept nogil:
    cdef int count = 0
    while slot >= 0:
        members[count], slot = slot, points[slot].next
        count += 1
    return count


cdef inline void bound_means(Partition all, Search* search, Tally tally) noexcept nogil:
    """Bound the mean distance from below.

    Start from the lists' bounds, and subtract the amount by which each entry is below
    its list's bound.
    """
    cdef const List* listed
    cdef Entry entry
    cdef Point other
    cdef double* total = tally.total
    cdef double share, bound, whole = 0
    cdef int i, e, slot, count = 0
    for i in range(search.count):
        listed = all.lists + search.members[i]
        share, bound = all.points[search.members[i]].share, listed.bound
        whole += share * bound
        for e in range(listed.count):
            entry = listed.entries[e]
            other = all.points[entry.point]
            search.found[count].slot = other.cluster
            count += total[other.cluster] == 0
            total[other.cluster] += share * other.share * (bound - entry.low)
    whole -= all.margin * fabs(whole)
    for i in range(count):
        slot = search.found[i].slot
        search.found[i].low, total[slot] = whole - total[slot] * (1 + all.margin), 0
    search.candidates = count


cdef inline void bound_wards(Partition all, Search* search, Tally tally) noexcept nogil:
    """Do the same for Ward's distance, through the mean square between members.

    Points of weights v and w, at a Ward's distance t, have the square t² (v + w) / 2vw.
    """
    cdef const List* listed
    cdef Entry entry
    cdef const Cluster* own = all.clusters + search.members[0]
    cdef const Cluster* other
    cdef double* total = tally.total
    cdef double weight, bound, low, whole = 0, weighed = 0
    cdef int i, e, slot, count = 0
    for i in range(search.count):
        listed, weight = all.lists + search.members[i], all.weights[search.members[i]]
        bound = <double>listed.bound * max(listed.bound, 0)
        whole += bound
        weighed += weight * bound
        for e in range(listed.count):
            entry = listed.entries[e]
            slot = search.found[count].slot = all.points[entry.point].cluster
            count += total[slot] == 0
            total[slot] += (weight + all.weights[entry.point]) * (
                bound - <double>entry.low * max(entry.low, 0)
            )
    for i in range(count):
        slot = search.found[i].slot
        other = all.clusters + slot
        low = (
            (whole * other.size + weighed * other.count) * (1 - all.margin)
            - total[slot]
            - 2 * own.size * other.size * (own.variance + other.variance)
        )
        search.found[i].low = sqrt(max(low, 0) / (own.size + other.size))
        total[slot] = 0
    search.candidates = count


cdef inline void count_entries(
    Partition all, const List* listed, Tally tally
) noexcept nogil:
    """Count a list's entries in each cluster, and find the highest."""
    cdef int e, slot
    cdef double low
    for e in range(listed.count):
        slot, low = all.points[listed.entries[e].point].cluster, listed.entries[e].low
        low = max(low, tally.highest[slot]) if tally.total[slot] else low
        tally.highest[slot] = low
        tally.total[slot] += 1


cdef inline void bound_maxima(
    Partition all, Search* search, Tally tally
) noexcept nogil:
    """Bound the longest distance.

    All members of a candidate must be in the list with the highest bound.
    """
    cdef const List* widest = all.lists + search.members[0]
    cdef const List* listed
    cdef Candidate* found = search.found
    cdef int i, e, c, slot, count = 0
    cdef bint is_whole
    for i in range(1, search.count):
        if all.lists[search.members[i]].bound > widest.bound:
            widest = all.lists + search.members[i]
    count_entries(all, widest, tally)
    for e in range(widest.count):
        slot = all.points[widest.entries[e].point].cluster
        found[count] = Candidate(slot, tally.highest[slot])
        count += tally.total[slot] == all.clusters[slot].count
        tally.total[slot] = 0
    for i in range(search.count):
        listed = all.lists + search.members[i]
        if listed == widest:
            continue
        count_entries(all, listed, tally)
        for c in range(count):
            slot = found[c].slot
            is_whole = tally.total[slot] == all.clusters[slot].count
            found[c].low = max(
                found[c].low, tally.highest[slot] if is_whole else listed.bound
            )
        for e in range(listed.count):
            tally.total[all.points[listed.entries[e].point].cluster] = 0
    search.candidates = count


cdef inline void lead_with_least(Candidate* found, int count) noexcept nogil:
    cdef int i, first = 0
    cdef double least = found[0].low
    for i in range(1, count):
        first = i if found[i].low < least else first
        least = min(found[i].low, least)
    found[0], found[first] = found[first], found[0]


cdef inline int keep_within(Candidate* found, int count, double limit) noexcept nogil:
    cdef int i, kept = 0
    for i in range(count):
        found[kept] = found[i]
        kept += found[i].low <= limit
    return kept
