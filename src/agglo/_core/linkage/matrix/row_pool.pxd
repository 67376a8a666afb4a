"""Memory for rows of equal width. A page is touched only when a row needs it."""

from agglo._core.distance.taking cimport take
from agglo._core.linkage.matrix.block_minima cimport find_minima, pad, stride_for
from agglo._core.runtime.threads cimport Team

cdef enum:
    HUGE_PAGE = 1 << 18  # in distances, as are the next two
    PAGE = 512
    # What a thread moves at a time: 4 MB, so that rows which are in one core's cache
    # are not scattered over the others'.
    MOVED_AT_ONCE = 1 << 19


cdef struct RowPool:
    double* start
    Py_ssize_t room, touched  # in distances
    Py_ssize_t stride
    Py_ssize_t made, free_count  # in rows
    double** free


cdef inline double* take_row(RowPool* pool) except NULL nogil:
    if pool.free_count:
        pool.free_count -= 1
        return pool.free[pool.free_count]
    pool.made += 1
    if pool.made * pool.stride > pool.room:
        with gil:
            raise MemoryError("the rows need more memory than was reserved")
    return pool.start + (pool.made - 1) * pool.stride


cdef inline void give_back(RowPool* pool, double* row) noexcept nogil:
    pool.free[pool.free_count] = row
    pool.free_count += 1


cdef inline Py_ssize_t place_of(RowPool* pool, const double* row) noexcept nogil:
    """Count the rows of the present stride that fit before this one."""
    return (row - pool.start) // pool.stride


cdef inline void touch_page(void* context, Py_ssize_t page, int worker) noexcept nogil:
    cdef RowPool* pool = <RowPool*>context
    cdef Py_ssize_t i
    for i from 0 <= i < HUGE_PAGE by PAGE:
        pool.start[pool.touched + page * HUGE_PAGE + i] = 0


cdef inline int touch_ahead(RowPool* pool, Team team) except -1 nogil:
    """Touch new pages, so that the threads do not all wait for the same page."""
    cdef Py_ssize_t used = pool.made * pool.stride, ahead = team.size * HUGE_PAGE
    # Touching no more than is in use already keeps a small job small.
    if team.size > 1 and pool.touched < used + pool.stride and ahead < used:
        pool.touched = max(pool.touched, used)
        if pool.touched + ahead <= pool.room:
            team.run(touch_page, pool, team.size)
            pool.touched += ahead
    return 0


cdef struct Packing:
    RowPool* pool
    double** rows  # by column
    const Py_ssize_t* owners  # the column of each row, in the order of addresses
    const Py_ssize_t* kept
    Py_ssize_t width
    Py_ssize_t start, stop, each  # the rows to move now, and how many in a block


cdef inline void move_rows(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Packing* job = <Packing*>context
    cdef Py_ssize_t place, width = job.width
    cdef Py_ssize_t first = job.start + block * job.each
    cdef const Py_ssize_t* kept = job.kept
    cdef const double* old
    cdef double* new
    for place in range(first, min(first + job.each, job.stop)):
        old = job.rows[job.owners[place]]
        new = job.rows[job.owners[place]] = job.pool.start + place * job.pool.stride
        take(old, kept, width, new, True)
        pad(new, width)
        find_minima(new, width, 0, width)


cdef inline int pack(
    RowPool* pool, Team team, double** rows, const Py_ssize_t* kept, Py_ssize_t width,
    Py_ssize_t* owners,
) except -1 nogil:
    """Narrow all rows to the `width` columns in `kept`, and close the gaps between.

    `rows` has each new column's row, or NULL. `owners` is room to work in.
    """
    cdef Py_ssize_t c, place, count = 0
    for place in range(pool.made):
        owners[place] = -1
    for c in range(width):
        if rows[c] != NULL:
            owners[place_of(pool, rows[c])] = c
    for place in range(pool.made):
        owners[count] = owners[place]
        count += owners[place] >= 0
    pool.touched = max(pool.touched, pool.made * pool.stride)
    pool.stride, pool.made, pool.free_count = stride_for(width), count, 0
    cdef Packing job = Packing(
        pool, rows, owners, kept, width, 0, 0, MOVED_AT_ONCE // width + 1
    )
    while job.stop < count:
        # Threads may share the rows whose new places lie before the first unread row.
        job.start = job.stop
        job.stop = place_of(pool, rows[owners[job.start]])
        job.stop = min(max(job.stop, job.start + job.each), count)
        team.run(move_rows, &job, (job.stop - job.start + job.each - 1) // job.each)
    return 0
