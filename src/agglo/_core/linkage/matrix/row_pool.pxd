"""Room for rows of one width. Only the pages that rows come to use are touched."""

from agglo._core.runtime.threads cimport Team

cdef enum:
    PAGE = 1 << 18  # distances in a huge page


cdef struct Arena:
    double* start
    Py_ssize_t room, touched, stride
    Py_ssize_t made, spare  # rows
    double** spares


cdef inline double* take_row(Arena* arena) noexcept nogil:
    if arena.spare:
        arena.spare -= 1
        return arena.spares[arena.spare]
    arena.made += 1
    return arena.start + (arena.made - 1) * arena.stride


cdef inline void give_back(Arena* arena, double* row) noexcept nogil:
    arena.spares[arena.spare] = row
    arena.spare += 1


cdef inline Py_ssize_t place_of(Arena* arena, const double* row) noexcept nogil:
    """Count the rows of the present stride that fit before this one."""
    return (row - arena.start) // arena.stride


cdef inline void touch_page(void* arena, Py_ssize_t page, int worker) noexcept nogil:
    cdef double* start = (<Arena*>arena).start + (<Arena*>arena).touched + page * PAGE
    cdef Py_ssize_t i
    for i in range(PAGE - 1, 0, -512):
        start[i] = 0


cdef inline int touch_ahead(Arena* arena, Team team) except -1 nogil:
    """Have each thread fault in pages of its own, rather than all the same one."""
    cdef Py_ssize_t pages = 2 * team.size
    if arena.room > 20 * PAGE and arena.touched < (arena.made + 2) * arena.stride:
        arena.touched = max(arena.touched, arena.made * arena.stride)
        if arena.touched + pages * PAGE <= arena.room:
            team.run(touch_page, arena, pages)
            arena.touched += pages * PAGE
    return 0
