"""One step of work on lazy rows: bring one or two rows up to date, and merge them.

Threads share a step by spans of columns. A merge and the updates before it are a single
step, so that the threads meet only once.

Two threads may use one value at the same time. Row a may fetch its distance to b from
row b, while the merge replaces that distance by infinity. Either value gives the same
union, which is infinite at column b because row b is. Row a is then dropped.
"""

from libc.math cimport INFINITY

from agglo._core.distance.source cimport Source
from agglo._core.linkage.lance_williams cimport Formula, Union, update_row, weigh_row
from agglo._core.linkage.matrix.block_minima cimport mask_row
from agglo._core.linkage.matrix.columns cimport Columns, list_unions
from agglo._core.linkage.matrix.spans cimport BLOCK, PADDING, Spans, cut, padded, under
from agglo._core.runtime.simd cimport prefetch
from agglo._core.runtime.threads cimport Team

cdef enum:
    # A core can wait for about this many cache misses at once.
    AHEAD = 128


cdef struct Refresh:
    double* row
    int column, seen
    int start  # the first column that is wanted
    bint is_empty  # it must be filled from the source first


cdef struct Step:
    Refresh[2] refreshes
    int refresh_count
    # Row b becomes the union's. It is NULL if the step has no merge.
    const double* row_a
    double* row_b
    Union joining
    Spans spans
    # The rest is the same for all steps.
    void* source
    Columns* columns
    Formula formula
    bint weighs_points, has_keys
    # Bit k of word i is set if the last union is under the key of column 32 i + k.
    unsigned int* overtakes
    int* unions_by_span  # room to work in: a padded row for each span


cdef inline void refresh_span(Step* step, Refresh job, Py_ssize_t span) noexcept nogil:
    """Bring the live columns of a span up to date."""
    cdef Py_ssize_t stop = step.spans.edges[span + 1]
    cdef Py_ssize_t start = min(max(step.spans.edges[span], job.start), stop)
    cdef Py_ssize_t i, column = job.column
    cdef double* row = job.row
    cdef double** rows = step.columns.row
    cdef const double* size = step.columns.size
    cdef int* unions = step.unions_by_span + span * padded((<Source>step.source).n)
    cdef Py_ssize_t count = list_unions(
        step.columns, job.seen, start - start % PADDING, stop, unions
    )
    for i in range(min(count, AHEAD)):
        prefetch(rows[unions[i]] + column, 0, 3)
    if job.is_empty:
        (<Source>step.source).fill(column, start, stop, row + start)
        if step.weighs_points:
            weigh_row(size[column], row, size, start, stop)
        if start <= column < stop:
            row[column] = INFINITY
    for i in range(count - AHEAD):
        prefetch(rows[unions[i + AHEAD]] + column, 0, 3)
        row[unions[i]] = rows[unions[i]][column]
    for i in range(max(count - AHEAD, 0), count):
        row[unions[i]] = rows[unions[i]][column]


cdef inline void merge_span(Step* step, Py_ssize_t span) noexcept nogil:
    # Each row is infinite at its own column, so the union's is at both.
    cdef Py_ssize_t first, last, c, stop = padded(step.spans.edges[span + 1])
    cdef const Columns* columns = step.columns
    cdef double* row = step.row_b
    # A block at a time, so that the scans overlap with the slow square roots.
    for first from step.spans.edges[span] <= first < stop by BLOCK:
        last = min(first + BLOCK, stop)
        update_row(
            step.formula, step.joining, step.row_a + first, row + first,
            columns.size + first, last - first,
        )
        mask_row(row, columns.mask, columns.width, first, last)
        if step.has_keys:
            for c from first <= c < last by PADDING:
                step.overtakes[<size_t>c // PADDING] = under(
                    row + c, columns.key + c, PADDING
                )


cdef inline void do_span(void* context, Py_ssize_t span, int worker) noexcept nogil:
    cdef Step* step = <Step*>context
    cdef int i
    for i in range(step.refresh_count):
        refresh_span(step, step.refreshes[i], span)
    if step.row_b != NULL:
        merge_span(step, span)
    else:
        mask_row(
            step.refreshes[0].row, step.columns.mask, step.columns.width,
            step.spans.edges[span], step.spans.edges[span + 1],
        )


cdef inline int threads_for(Step* step, Team team, double cost) except -1 nogil:
    """Count the threads for a step, in which a new distance takes `cost` nanoseconds.

    Short steps count as average ones. Otherwise one thread would do them alone, and
    would have to pull in the others' columns.
    """
    cdef Py_ssize_t width = step.columns.width
    # The nanoseconds of an average step. The generic algorithm's are fewer and longer.
    cdef double average = 1500 + width if step.has_keys else 0.9 * width
    return team.worth(max(average, cost * width))


cdef inline int take_step(Step* step, Team team, Py_ssize_t unions) except -1 nogil:
    """Do the work that `step` lists, and empty it. About `unions` unions are alive."""
    # Rough nanoseconds, which decide only how threads share a row: for a distance from
    # another row, and for a column of a scan or a merge.
    cdef double fetch = 2, scan = 0.3
    cdef const Columns* columns = step.columns
    cdef Py_ssize_t width = columns.width, start = 0, middle = 0, empty = 0
    cdef Py_ssize_t points = max((<Source>step.source).n - columns.time - unions, 0)
    cdef double in_order = (<Source>step.source).cost
    # The time for a column after the rows' own, and what one before them takes more.
    cdef double after = scan, more = 0
    cdef Refresh job
    cdef int i
    for i in range(step.refresh_count):
        job = step.refreshes[i]
        start = job.start
        after += fetch * min(columns.time - job.seen, unions) / width
        if job.is_empty:
            middle, empty = middle + job.column, empty + 1
            after += in_order
            more += ((<Source>step.source).cost_before - in_order) * points / width
    middle = max(middle // max(empty, 1), start)
    cdef int threads = threads_for(step, team, in_order if empty else 0)
    cut(&step.spans, threads, start, middle, width, after + more, after)
    team.run(do_span, step, step.spans.count)
    step.refresh_count, step.row_b = 0, NULL
    return 0
