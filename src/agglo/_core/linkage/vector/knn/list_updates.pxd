"""Keep the lists of candidates valid as clusters merge.

Under a reducible method, a list's bounds stay valid when other clusters merge. The
bounds of a union follow from those of its parts, by the update formula.
"""

from libc.math cimport sqrt
from libc.string cimport memcpy

from agglo._core.linkage.lance_williams cimport Union, merged
from agglo._core.linkage.vector.centroids cimport Clusters
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.structures.ragged cimport Ragged, run_of
from agglo._core.structures.top_k cimport Entry, TopK
from agglo._core.structures.union_find cimport find_root


cdef extern from *:
    # Stands for an infinite cutoff, which would turn products into NaN.
    const float FAR "1e37f"
    # Stands for an infinite size. Row weights are scaled to lie far below it.
    const double HUGE_SIZE "1e30"


cdef struct Parts:
    # For the listed parts of a cluster. `size` is an upper bound on their size. Under
    # complete linkage, `total` is their highest key. Otherwise it is the sum of each
    # size times the amount by which that distance is below the cutoff.
    double size, total


cdef struct Lists:
    void* runs  # a `Ragged` of entries
    float* cutoff
    int* parent
    int* place  # of each slot in the current list, or -1
    const int* component  # unless NULL, points of the same component are passed over
    # Times are counts of merges: now, and when each cluster was made.
    int now
    int* born
    # For `tighten`: when each list last named live clusters only, each cluster's size
    # before its last merge, and what is known of each entry of the current list.
    int* updated
    double* last_size
    Parts* parts


cdef inline int open_lists(
    Lists* self, Clusters clusters, Ragged runs, Buffers buffers
) except -1:
    """Start with empty lists. The caller must keep `runs` alive."""
    cdef Py_ssize_t slot, n = clusters.n
    self.runs, self.cutoff = <void*>runs, <float*>buffers.take(n, sizeof(float))
    self.parent, self.place = buffers.ints(n), buffers.ints(n)
    self.born, self.updated = buffers.ints(n), buffers.ints(n)
    self.last_size, self.component, self.now = buffers.reals(n), NULL, 0
    self.parts = NULL
    if clusters.by_members and (
        clusters.method.uses_sizes or clusters.method.takes_maximum
    ):
        self.parts = <Parts*>buffers.take(n, sizeof(Parts))
    for slot in range(n):
        self.parent[slot], self.place[slot], self.cutoff[slot] = slot, -1, 0
        self.born[slot] = self.updated[slot] = 0
    return 0


cdef inline Entry* entries_of(Lists* self, Py_ssize_t slot) noexcept nogil:
    return <Entry*>run_of(<Ragged>self.runs, slot)


cdef inline double rounded_down(float key) noexcept nogil:
    """Undo what a few dozen float32 operations have rounded up, in tiny keys too."""
    return max(key * (1 - 1e-5) - 1e-36, 0.0)


cdef inline float as_key(double value) noexcept nogil:
    return <float>min(value, 0.1 * FAR)


cdef inline void keep(Lists* self, Py_ssize_t slot, TopK* kept) noexcept nogil:
    """Make the top k the list of a slot."""
    (<Ragged>self.runs).count[slot], self.cutoff[slot] = 0, kept.cutoff
    memcpy(
        (<Ragged>self.runs).reserve(kept.count), kept.entries,
        kept.count * sizeof(Entry),
    )
    (<Ragged>self.runs).assign(slot, kept.count)
    self.updated[slot] = self.now


cdef inline bint is_outside(
    Lists* self, Py_ssize_t slot, Py_ssize_t other
) noexcept nogil:
    cdef const int* component = self.component
    return component == NULL or component[other] != component[slot]


cdef inline Py_ssize_t update_list(
    Lists* self, Clusters clusters, Py_ssize_t slot
) noexcept nogil:
    """Point a list at live clusters, once each. Leaves `place` set for them."""
    cdef Entry* entries = entries_of(self, slot)
    cdef Py_ssize_t i, count = 0
    cdef Entry entry
    cdef int other
    for i in range((<Ragged>self.runs).count[slot]):
        entry = entries[i]
        other = find_root(self.parent, entry.slot)
        if other == slot or entry.key >= self.cutoff[slot] or not (
            (clusters.method.reducible or other == entry.slot)
            and is_outside(self, slot, other)
        ):
            continue
        if self.place[other] < 0:
            self.place[other], entries[count] = count, Entry(other, entry.key)
            if self.parts != NULL:
                self.parts[count] = Parts(0, 0)
            count += 1
        elif entry.key < entries[self.place[other]].key:
            entries[self.place[other]].key = entry.key
        if self.parts != NULL:
            note_part(self, clusters, slot, entry, self.parts + self.place[other])
    if self.parts != NULL and self.cutoff[slot] < FAR:
        count = tighten(self, clusters, entries, count, self.cutoff[slot])
    (<Ragged>self.runs).count[slot], self.updated[slot] = count, self.now
    return count


cdef inline void note_part(
    Lists* self, Clusters clusters, Py_ssize_t slot, Entry entry, Parts* parts
) noexcept nogil:
    cdef double size = clusters.size[entry.slot]
    if self.born[entry.slot] > self.updated[slot]:
        size = self.last_size[entry.slot]
    size *= 1 + 1e-9  # for the rounding of sums of weights
    parts.size += size
    if clusters.method.takes_maximum:
        parts.total = max(parts.total, <double>entry.key)
    else:
        parts.total += size * (sqrt(self.cutoff[slot]) - sqrt(entry.key))


cdef inline Py_ssize_t tighten(
    Lists* self, Clusters clusters, Entry* entries, Py_ssize_t count, float cutoff
) noexcept nogil:
    """Raise the keys of unions, whose unlisted parts lie beyond the cutoff."""
    cdef Py_ssize_t i, kept = 0
    cdef double size, key
    cdef Entry entry
    for i in range(count):
        entry, size = entries[i], clusters.size[entries[i].slot]
        if not clusters.method.takes_maximum:
            key = max(sqrt(cutoff) - self.parts[i].total / size, 0.0)
            key *= key * (1 - 1e-6)  # so that float32 cannot round it up
        else:
            key = cutoff if self.parts[i].size < size else self.parts[i].total
        entries[kept] = Entry(entry.slot, max(entry.key, <float>key))
        self.place[entry.slot] = kept if key < cutoff else -1
        kept += key < cutoff
    return kept


cdef inline float bound_to_union(
    Lists* self, Clusters clusters, Union pair, float to_a, float to_b, double size
) noexcept nogil:
    """Bound the key from a union to a cluster, given bounds from its parts."""
    cdef double a = max(rounded_down(to_a), pair.d_ab)
    cdef double b = max(rounded_down(to_b), pair.d_ab)
    if clusters.squared:
        return as_key(merged(clusters.method.formula, pair, a, b, size))
    pair.d_ab = sqrt(pair.d_ab)
    a = merged(clusters.method.formula, pair, sqrt(a), sqrt(b), size)
    return as_key(a * a)


cdef inline void join(
    Lists* self, Clusters clusters, Py_ssize_t a, Py_ssize_t b, Union pair, Entry* room
) noexcept nogil:
    """Give b, which a has just joined, a list made from both of theirs."""
    cdef Entry* first = entries_of(self, a)
    cdef Entry* second = entries_of(self, b)
    cdef Py_ssize_t i, at, count = update_list(self, clusters, a)
    cdef TopK kept = TopK(room, 0, 0, FAR)
    cdef float cutoff_a = self.cutoff[a], cutoff_b = self.cutoff[b]
    for i in range(count):
        self.place[first[i].slot] = -1
    cdef Py_ssize_t others = update_list(self, clusters, b)
    # Ward's formula is monotone in the third cluster's size, so its ends bound it.
    if min(cutoff_a, cutoff_b) < FAR:
        kept.cutoff = min(
            bound_to_union(self, clusters, pair, cutoff_a, cutoff_b, 0),
            bound_to_union(self, clusters, pair, cutoff_a, cutoff_b, HUGE_SIZE),
        )
    for i in range(count):
        at, self.place[first[i].slot] = self.place[first[i].slot], -1
        list_joint(
            self, clusters, &kept, pair, first[i].slot, b, first[i].key,
            cutoff_b if at < 0 else second[at].key,
        )
    for i in range(others):
        if self.place[second[i].slot] >= 0:
            self.place[second[i].slot] = -1
            list_joint(
                self, clusters, &kept, pair, second[i].slot, a, cutoff_a, second[i].key
            )
    (<Ragged>self.runs).count[a] = 0
    keep(self, b, &kept)


cdef inline void list_joint(
    Lists* self, Clusters clusters, TopK* kept, Union pair, int other,
    Py_ssize_t partner, float to_a, float to_b,
) noexcept nogil:
    cdef double size = 0.5 / clusters.half_inverse_size(other)
    cdef float key = bound_to_union(self, clusters, pair, to_a, to_b, size)
    kept.entries[kept.count] = Entry(other, key)
    kept.count += other != partner and key < kept.cutoff
