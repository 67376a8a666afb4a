"""Ward's and average linkage of sparse rows, without a distance matrix."""

cimport cython
from libc.math cimport INFINITY, NAN
from libc.string cimport memset

from agglo._core.distance.inverted cimport invert, transfer
from agglo._core.distance.sparse_rows cimport SparseRows, open_sparse_rows
from agglo._core.linkage.space cimport Neighbour, Space
from agglo._core.linkage.sparse.clusters cimport (
    BLOCK,
    Bound,
    Clusters,
    mean_of,
    scale_of,
    set_bound,
    set_bounds,
)
from agglo._core.linkage.sparse.means cimport Mean, new_means, start_mean
from agglo._core.linkage.sparse.merging cimport compact, merge_means
from agglo._core.linkage.sparse.search cimport (
    Search,
    add_products,
    clear_span,
    prefetch_postings,
    score_blocks,
    search_few,
)
from agglo._core.runtime.threads cimport Team
from agglo._core.structures.ragged cimport Ragged

cdef enum:
    # The spans of a search depend only on its work, so the thread count cannot decide a
    # tie. A span has at least SPAN_PRODUCTS products, and at least PRODUCTS_PER_COLUMN
    # for each column that is searched.
    MOST_SPANS = 8
    SPAN_PRODUCTS = 32768
    PRODUCTS_PER_COLUMN = 128
    # Scoring a place in a block takes about a quarter of the time of scoring it alone.
    PLACES_PER_PRODUCT = 4
    # The chain often searches again from its last clusters, or from a large cluster
    # that absorbs small ones. So this many clusters keep their products, if they have
    # more products than there are places. Merges update the kept products.
    KEPT = 8
    # The products of a part are computed just for a merge only if the part has this
    # many times fewer entries than the other part.
    LOPSIDED = 4


# How a search gets its products. FEW scores only the clusters that share a column, and
# ALL scores every place. KEEP also saves the products, and REUSE reads saved ones.
cdef enum Way:
    FEW, ALL, KEEP, REUSE


cdef struct Nearest:
    int slot, step  # `step` counts the merges before the search
    double score


@cython.final
cdef class SparseSpace(Space):
    """Clusters of rows that `split_frequent` has split, for the chain in sweeps.

    A distance is a score of clusters.pxd. Ties may go either way.
    """

    cdef Clusters clusters
    cdef Ragged means
    cdef int step
    # By slot: its last search's result, and the step of its last merge.
    cdef Nearest* known
    cdef int* changed
    cdef double* zeros
    cdef double* kept[KEPT]
    cdef Py_ssize_t[KEPT] keeper  # a slot, or -1
    cdef Py_ssize_t[KEPT] last_used
    cdef Py_ssize_t searched  # the searches so far
    cdef Search[MOST_SPANS] searches
    cdef Way way

    def __init__(
        self, rows, const double[:, ::1] frequent not None,
        const double[::1] sizes not None, bint averages, bint are_unit,
        Team team not None,
    ):
        cdef Clusters* clusters = &self.clusters
        cdef SparseRows table
        open_sparse_rows(&table, rows)
        cdef Py_ssize_t k, n = table.n, stride = (n + BLOCK - 1) // BLOCK * BLOCK
        if not n == sizes.shape[0] == frequent.shape[1]:
            raise ValueError("sizes and frequent must have a value for each row")
        self.n, self.team, self.quadratic = n, team, False
        clusters.averages, clusters.are_unit = averages, are_unit
        clusters.width, clusters.stride = n, stride
        clusters.frequent = frequent.shape[0]
        self.means = new_means(&table)
        clusters.means = <void*>self.means
        clusters.size, clusters.variance = self.buffers.reals(n), self.cleared(n)
        clusters.place, clusters.slot = self.buffers.ints(n), self.buffers.ints(n)
        clusters.square, clusters.inverse = self.cleared(stride), self.cleared(stride)
        clusters.bounds = <Bound*>self.buffers.take(stride // BLOCK, sizeof(Bound))
        clusters.values = self.cleared(clusters.frequent * stride)
        clusters.errors = self.cleared(clusters.frequent * stride)
        self.known = <Nearest*>self.buffers.take(n, sizeof(Nearest))
        self.changed, self.zeros = self.buffers.ints(n), self.cleared(stride)
        for k in range(KEPT):
            self.kept[k] = self.buffers.reals(stride)
        invert(&clusters.index, &table, &sizes[0], self.buffers, team)
        with nogil:
            self.start_clusters(&table, frequent, sizes)

    cdef double* cleared(self, Py_ssize_t count) except NULL:
        return <double*>memset(self.buffers.reals(count), 0, count * sizeof(double))

    cdef int start_clusters(
        self, const SparseRows* rows, const double[:, ::1] frequent,
        const double[::1] sizes,
    ) except -1 nogil:
        cdef Clusters* clusters = &self.clusters
        cdef Py_ssize_t i, k
        cdef double square
        for k in range(rows.starts[self.n]):
            clusters.is_signed |= rows.values[k] < 0
        for i in range(self.n):
            square = start_mean(self.means, rows, i)
            for k in range(clusters.frequent):
                clusters.values[k * clusters.stride + i] = frequent[k, i]
            clusters.square[i] = 1 if clusters.are_unit else square
            clusters.size[i], clusters.inverse[i] = sizes[i], 1 / sizes[i]
            clusters.place[i] = clusters.slot[i] = i
            self.known[i].slot, self.changed[i] = -1, 0
            if i % 256 == 255:
                self.team.poll()
        set_bounds(clusters)
        self.drop_kept()
        return 0

    cdef void drop_kept(self) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(KEPT):
            self.keeper[k], self.last_used[k] = -1, -1

    cdef inline bint is_known(self, Py_ssize_t slot) noexcept nogil:
        """A nearest neighbour changes only if it merges: the method is reducible."""
        cdef Nearest* known = self.known + slot
        return known.slot >= 0 and self.changed[known.slot] <= known.step

    cdef int nearest(
        self, Py_ssize_t slot, Py_ssize_t previous, Neighbour* found
    ) except -1 nogil:
        # A score rounds differently from its two sides. Taking it from the side that
        # found it makes the scores decrease along the chain, which therefore ends.
        cdef Nearest best = Nearest(-1, self.step, INFINITY)
        if previous >= 0 and self.is_known(previous):
            if self.known[previous].slot == slot:
                best = Nearest(previous, self.step, self.known[previous].score)
        if not self.is_known(slot):
            self.search(slot, &best)
        elif self.known[slot].score < best.score:
            best = self.known[slot]
        self.known[slot], found[0] = best, Neighbour(best.slot, best.score)
        return 0

    cdef int search(self, Py_ssize_t slot, Nearest* best) except -1 nogil:
        """Replace `best` if some cluster is nearer."""
        cdef Clusters* clusters = &self.clusters
        cdef Search search = self.new_search(slot)
        cdef Py_ssize_t k, work = 0, row = self.kept_row(slot)
        if row >= 0:
            self.way = REUSE
        else:
            for k in range(search.mean.count):
                work += clusters.index.columns[search.mean.entries[k].column].count
                prefetch_postings(&search, k)
            if work > clusters.width:
                self.way, row = KEEP, self.oldest_row()
            elif clusters.frequent or PLACES_PER_PRODUCT * work > clusters.width:
                self.way = ALL
            else:
                self.way = FEW
        if row >= 0:
            search.products = self.kept[row]
            self.keeper[row], self.last_used[row] = slot, self.searched
        self.searched += 1
        if self.way != FEW:
            work += clusters.width * (2 + clusters.frequent) // (2 * PLACES_PER_PRODUCT)
        search.best = best.score
        cdef Py_ssize_t spans = self.run_spans(&search, work)
        cdef Search* span
        for k in range(spans):  # from the cluster's own, as in `score_blocks`
            span = &self.searches[(k + search.place * spans // search.stop) % spans]
            if span.found >= 0 and span.best < best.score:
                best.slot, best.score = clusters.slot[span.found], span.best
        return self.team.poll()

    cdef Search new_search(self, Py_ssize_t slot) noexcept nogil:
        cdef Clusters* clusters = &self.clusters
        cdef Search search
        search.clusters, search.mean = clusters, mean_of(clusters, slot)
        search.place, search.found = clusters.place[slot], -1
        search.products = self.zeros
        search.start, search.stop = 0, (clusters.width + BLOCK - 1) // BLOCK * BLOCK
        search.square = clusters.square[search.place]
        search.scale = scale_of(clusters, clusters.inverse[search.place])
        return search

    cdef Py_ssize_t run_spans(self, Search* whole, Py_ssize_t work) except -1 nogil:
        """Search in spans, and count them."""
        cdef Py_ssize_t k, spans = 1, blocks = whole.stop // BLOCK
        cdef Py_ssize_t least = PRODUCTS_PER_COLUMN * whole.mean.count
        least = max(least, <Py_ssize_t>SPAN_PRODUCTS)
        while 2 * spans <= min(work // least, blocks, <Py_ssize_t>MOST_SPANS):
            spans *= 2
        for k in range(spans):
            self.searches[k] = whole[0]
            self.searches[k].start = blocks * k // spans * BLOCK
            self.searches[k].stop = blocks * (k + 1) // spans * BLOCK
        if spans > 1 and self.team.worth(work) > 1:
            self.team.run(search_span, <void*>self, spans)
        else:
            for k in range(spans):
                search_span(<void*>self, k, 0)
        return spans

    cdef Py_ssize_t kept_row(self, Py_ssize_t slot) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(KEPT):
            if self.keeper[k] == slot:
                return k
        return -1

    cdef Py_ssize_t oldest_row(self) noexcept nogil:
        cdef Py_ssize_t k, row = 0
        for k in range(KEPT):
            row = k if self.last_used[k] < self.last_used[row] else row
        return row

    cdef int merge(self, Py_ssize_t a, Py_ssize_t b, double height) except -1 nogil:
        cdef Clusters* clusters = &self.clusters
        # The union takes the place of the part with more entries.
        cdef Py_ssize_t large = a if self.means.count[a] > self.means.count[b] else b
        cdef Py_ssize_t k, small = a + b - large
        cdef Py_ssize_t place = clusters.place[large], gone = clusters.place[small]
        cdef Mean mean = mean_of(clusters, small)
        self.merge_kept(large, small, b)
        for k in range(mean.count):
            transfer(clusters.index.columns + mean.entries[k].column, gone, place)
        merge_means(clusters, a, b, place)
        clusters.place[b], clusters.slot[place], clusters.inverse[gone] = place, b, NAN
        set_bound(clusters, place // BLOCK)
        set_bound(clusters, gone // BLOCK)
        self.step += 1
        self.changed[a] = self.changed[b] = self.step
        self.known[b].slot = -1
        if 4 * (self.n - self.step) < 3 * clusters.width and clusters.width > BLOCK:
            compact(clusters, <int*>self.kept[0])
            self.drop_kept()
        return 0

    cdef void merge_kept(
        self, Py_ssize_t large, Py_ssize_t small, Py_ssize_t joined
    ) noexcept nogil:
        """Update the kept products, as the first step of a merge."""
        cdef Clusters* clusters = &self.clusters
        cdef Py_ssize_t k, row = self.kept_row(large), other = self.kept_row(small)
        cdef Py_ssize_t place = clusters.place[large], gone = clusters.place[small]
        cdef double size = clusters.size[large] + clusters.size[small]
        cdef double share = clusters.size[large] / size
        cdef double rest = clusters.size[small] / size
        cdef int* counts = self.means.count
        cdef Search search = self.new_search(small)
        for k in range(KEPT):
            if k == row or k == other:
                self.keeper[k], self.last_used[k] = -1, -1
        if row >= 0 and (other >= 0 or LOPSIDED * counts[small] < counts[large]):
            search.products = self.kept[row]
            self.keeper[row], self.last_used[row] = joined, self.searched
            if other >= 0:
                mix(search.products, share, self.kept[other], rest, clusters.width)
            else:
                mix(search.products, share, self.zeros, 0, clusters.width)
                add_products(&search, rest)
        for k in range(KEPT):
            if self.keeper[k] >= 0:
                self.kept[k][place] += self.kept[k][gone]


cdef inline void mix(
    double* a, double a_share, const double* b, double b_share, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(count):
        a[k] = a_share * a[k] + b_share * b[k]


cdef void search_span(void* space, Py_ssize_t span, int worker) noexcept nogil:
    cdef Search* search = &(<SparseSpace>space).searches[span]
    cdef Way way = (<SparseSpace>space).way
    if way == FEW:
        search_few(search)
        return
    if way == KEEP:
        clear_span(search)
    if way != REUSE:
        add_products(search, 1)
    score_blocks(search, False)
    if way == ALL:
        clear_span(search)
