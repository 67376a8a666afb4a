"""Find identical rows, which would make a search for neighbours quadratic."""

from cython cimport floating
from libc.stdint cimport uint64_t
from libc.string cimport memset

import numpy as np

from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.simd cimport bits_of, prefetch
from agglo._core.runtime.threads cimport Team
from agglo._core.structures.pair_cache cimport scramble

cdef enum:
    BATCH = 64  # rows whose buckets are fetched from memory together


cdef struct Bucket:
    int row  # plus one; 0 is empty
    unsigned int check


cdef inline uint64_t hash_row(const floating* row, Py_ssize_t d) noexcept nogil:
    cdef uint64_t word, total = 0
    cdef Py_ssize_t k
    for k in range(d):
        word = bits_of(row[k] + 0.0) + scramble(k + 1)  # adding 0 turns -0.0 into 0.0
        total += scramble(scramble(word))
    return scramble(total)


cdef inline bint same(
    const floating* a, const floating* b, Py_ssize_t d
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(d):
        if a[k] != b[k]:
            return False
    return True


def first_copies(const floating[:, ::1] rows, Team team not None):
    """Return, for each row, the first row that equals it; or None if all differ."""
    cdef Py_ssize_t n = rows.shape[0], d = rows.shape[1], start, i, at
    cdef uint64_t size = 2 * n + 1
    cdef uint64_t[BATCH] hashes
    cdef unsigned int check
    cdef bint any_copies = False
    cdef Buffers buffers = Buffers()
    cdef Bucket* table = <Bucket*>buffers.take(size, sizeof(Bucket))
    result = np.empty(n, np.intc)
    cdef int[::1] first = result
    with nogil:
        memset(table, 0, size * sizeof(Bucket))
        for start from 0 <= start < n by BATCH:
            for i in range(start, min(start + BATCH, n)):
                hashes[i - start] = hash_row(&rows[i, 0], d)
                prefetch(table + ((hashes[i - start] >> 32) * size >> 32), 0, 3)
            for i in range(start, min(start + BATCH, n)):
                at = (hashes[i - start] >> 32) * size >> 32
                check = <unsigned int>hashes[i - start]
                while table[at].row and not (
                    table[at].check == check
                    and same(&rows[table[at].row - 1, 0], &rows[i, 0], d)
                ):
                    at = at + 1 if at + 1 < <Py_ssize_t>size else 0
                if table[at].row:
                    any_copies = True
                else:
                    table[at] = Bucket(i + 1, check)
                first[i] = table[at].row - 1
            team.poll()
    return result if any_copies else None
