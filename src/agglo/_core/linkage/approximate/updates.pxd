"""Keep the lists of candidates up to date while clusters merge.

An entry is scored only when it comes to the front of its list. Until then it holds a
lower bound. A union inherits the candidates of both its parts.
"""

from libc.math cimport INFINITY
from libc.string cimport memcpy

from agglo._core.linkage.approximate.candidate_graph cimport (
    AHEAD,
    Graph,
    fetch,
    list_of,
    locate,
    score,
    scratch_of,
)
from agglo._core.linkage.approximate.entries cimport (
    LENGTH,
    Entry,
    clear,
    drop_first,
    insert,
    is_empty,
    is_exact,
    make_entry,
    replace,
    score_in,
    slot_in,
)
from agglo._core.runtime.simd cimport prefetch
from agglo._core.structures.union_find cimport find_root


cdef struct Lists:
    Graph* graph
    bint reducible, exhaustive
    # By slot: the number of merges made when its list was last brought up to date.
    int* updated
    # By slot: a lower bound on the scores of unlisted clusters, unless the search
    # missed them.
    double* floors
    # The distinct clusters that are being gathered, and by slot their places, from 1.
    int* gathered
    int* place_of
    Py_ssize_t count
    # The buckets, as in `Filled` of builders/buckets.py.
    const int* members
    const Py_ssize_t* starts
    const int* home_of


cdef inline void take_entries(const Graph* graph, int slot, Entry* old) noexcept nogil:
    """Empty a list into `old`, and prefetch the data of its candidates."""
    cdef int i
    memcpy(old, list_of(graph, slot), LENGTH * sizeof(Entry))
    clear(list_of(graph, slot), LENGTH)
    for i in range(LENGTH):
        if not is_empty(old[i]):
            prefetch(graph.parent + slot_in(old[i], slot), 0, 3)
            prefetch(graph.clusters + slot_in(old[i], slot), 0, 3)


cdef inline int gather(Lists* lists, int slot, int other) noexcept nogil:
    """Return the place of `other`'s cluster among those gathered; -1 for `slot`."""
    other = find_root(lists.graph.parent, other)
    if other != slot and not lists.place_of[other]:
        lists.place_of[other], lists.gathered[lists.count] = lists.count + 1, other
        prefetch(lists.graph.clusters + other, 0, 3)
        lists.count += 1
    return lists.place_of[other] - 1


cdef inline void list_gathered(Lists* lists, int slot) noexcept nogil:
    """Make a new list from the nearest of the gathered clusters."""
    cdef Entry* entries = list_of(lists.graph, slot)
    cdef Py_ssize_t i
    cdef int other
    cdef double exact
    for i in range(min(lists.count, AHEAD)):
        fetch(lists.graph, lists.gathered[i])
    clear(entries, LENGTH)
    locate(lists.graph, slot, lists.graph.scratch)
    for i in range(lists.count):
        if i + AHEAD < lists.count:
            fetch(lists.graph, lists.gathered[i + AHEAD])
        other = lists.gathered[i]
        exact = score(lists.graph, slot, other, lists.graph.scratch)
        replace(entries, LENGTH - 1, make_entry(exact, True, other, slot))
        lists.place_of[other] = 0
    lists.count, lists.updated[slot] = 0, lists.graph.made


cdef inline bint is_current(Lists* lists, int slot, Entry entry) noexcept nogil:
    cdef int other = slot_in(entry, slot)
    return (
        is_exact(entry) and lists.graph.parent[other] == other
        and lists.graph.clusters[other].changed <= lists.updated[slot]
    )


cdef inline double update(Lists* lists, int slot) noexcept nogil:
    """Bring the nearest candidate to the front of a list, and return its score."""
    cdef Graph* graph = lists.graph
    cdef Entry* entries = list_of(graph, slot)
    cdef Entry[LENGTH] old
    cdef Py_ssize_t i
    cdef int other
    cdef double bound, exact = 0
    fetch(graph, slot)
    take_entries(graph, slot, old)
    for i in range(LENGTH):
        if is_empty(old[i]):
            break
        if is_current(lists, slot, old[i]):
            insert(entries, old[i])
        elif not lists.exhaustive:  # otherwise the union's list has the pair
            other = find_root(graph.parent, slot_in(old[i], slot))
            bound = score_in(old[i])
            if not lists.reducible:  # a union may be nearer than its parts were
                if graph.clusters[other].changed > lists.updated[slot]:
                    bound = 0
            if other != slot:
                insert(entries, make_entry(bound, False, other, slot))
    lists.updated[slot] = lists.graph.made
    if is_empty(entries[0]):  # all its candidates have merged into it
        other = lists.home_of[slot]
        for i in range(lists.starts[other], lists.starts[other + 1]):
            gather(lists, slot, lists.members[i])
        list_gathered(lists, slot)
        if is_empty(entries[0]):
            return INFINITY
    fetch(graph, slot_in(entries[0], slot))
    locate(graph, slot, lists.graph.scratch)
    other = -1
    while not is_exact(entries[0]):
        other = slot_in(entries[0], slot)
        if not is_exact(entries[1]):  # an empty place counts as exact
            fetch(graph, slot_in(entries[1], slot))
        exact = score(graph, slot, other, lists.graph.scratch)
        drop_first(entries)
        insert(entries, make_entry(exact, True, other, slot))
    if other == slot_in(entries[0], slot):
        return exact
    return score(graph, slot, slot_in(entries[0], slot), lists.graph.scratch)


cdef inline void inherit(
    Lists* lists, int a, int b, double size_b, double height
) noexcept nogil:
    """Give the union in slot b the best candidates of its parts a and b.

    The Lance-Williams formula gives their bounds. If a part does not list a candidate,
    the formula uses that part's floor as the score.
    """
    cdef Graph* graph = lists.graph
    cdef double[2][2 * LENGTH] bounds
    cdef double[2] floors
    cdef double size_a = graph.clusters[a].size, size, bound
    cdef Entry* entries
    cdef int side, part, i, other, at
    for side in range(2):
        part = b if side else a
        entries, floors[side] = list_of(graph, part), max(lists.floors[part], height)
        for i in range(2 * LENGTH):
            bounds[side][i] = INFINITY
        for i in range(0 if lists.exhaustive else LENGTH):
            if not is_empty(entries[i]):
                at = gather(lists, b, slot_in(entries[i], part))
                if at >= 0:
                    bounds[side][at] = min(bounds[side][at], score_in(entries[i]))
    if not lists.reducible:  # the union may be nearer to any of them
        list_gathered(lists, b)
        return
    clear(entries, LENGTH)
    for i in range(lists.count):
        other = lists.gathered[i]
        lists.place_of[other] = 0
        for side in range(2):
            if bounds[side][i] == INFINITY:
                bounds[side][i] = floors[side]
        size = graph.clusters[other].size if graph.grows_with_size else 0
        bound = (size_a + size) * bounds[0][i] + (size_b + size) * bounds[1][i]
        bound = max((bound - size * height) / (size_a + size_b + size), 0.0)
        replace(entries, LENGTH - 1, make_entry(bound, False, other, b))
    lists.count = 0
    lists.floors[b] = min(
        (size_a * floors[0] + size_b * floors[1]) / (size_a + size_b),
        score_in(entries[LENGTH - 1]),
    )


cdef inline void rescore_list(
    Lists* lists, int slot, int worker, int* others, double* scores
) noexcept nogil:
    """Score a list's outdated entries. Move them to `others` and `scores`, if given."""
    cdef Graph* graph = lists.graph
    cdef int i, other, count = 0
    cdef double* positions = scratch_of(graph, worker)
    cdef Entry* entries = list_of(graph, slot)
    cdef Entry[LENGTH] old
    cdef int[LENGTH] stale
    cdef double exact
    take_entries(graph, slot, old)
    for i in range(LENGTH):
        if is_empty(old[i]):
            break
        other = slot_in(old[i], slot)
        if is_current(lists, slot, old[i]):
            insert(entries, make_entry(score_in(old[i]), False, other, slot))
            continue
        stale[count] = other if others else graph.parent[other]
        count += stale[count] != slot
    for i in range(min(count, AHEAD)):
        fetch(graph, stale[i])
    if count:
        locate(graph, slot, positions)
    for i in range(count):
        if i + AHEAD < count:
            fetch(graph, stale[i + AHEAD])
        exact = score(graph, slot, stale[i], positions)
        if others == NULL:
            insert(entries, make_entry(exact, False, stale[i], slot))
        else:
            others[i], scores[i] = stale[i], exact
