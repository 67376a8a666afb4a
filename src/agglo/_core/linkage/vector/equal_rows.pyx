"""Find identical rows, which would make a search for neighbours quadratic."""

from libc.stdint cimport uint64_t
from libc.string cimport memset

import numpy as np

from agglo._core.distance.rows cimport CHUNK, Rows, cell, open_rows, values_of
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.simd cimport bits_of, prefetch
from agglo._core.runtime.threads cimport Team
from agglo._core.structures.pair_cache cimport scramble

cdef enum:
    BATCH = 64  # rows whose buckets are fetched from memory together


cdef struct Bucket:
    int row  # plus one; 0 is empty
    unsigned int check


cdef inline uint64_t hash_row(const Rows* rows, Py_ssize_t i) noexcept nogil:
    cdef double[CHUNK] spare
    cdef const double* row
    cdef uint64_t word, total = 0
    cdef Py_ssize_t start, count, k
    for start from 0 <= start < rows.d by CHUNK:
        count = min(rows.d - start, <Py_ssize_t>CHUNK)
        row = values_of(rows, i, start, count, spare)
        for k in range(count):
            # Adding 0 turns -0.0 into 0.0.
            word = bits_of(row[k] + 0.0) + scramble(start + k + 1)
            total += scramble(scramble(word))
    return scramble(total)


cdef inline bint same(const Rows* rows, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(rows.d):
        if cell(rows, a, k) != cell(rows, b, k):
            return False
    return True


def first_copies(array, Team team not None):
    """Return, for each row, the first row that equals it; or None if all differ."""
    cdef Rows rows
    open_rows(&rows, array)
    cdef Py_ssize_t n = rows.n, start, i, at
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
                hashes[i - start] = hash_row(&rows, i)
                prefetch(table + ((hashes[i - start] >> 32) * size >> 32), 0, 3)
            for i in range(start, min(start + BATCH, n)):
                at = (hashes[i - start] >> 32) * size >> 32
                check = <unsigned int>hashes[i - start]
                while table[at].row and not (
                    table[at].check == check
                    and same(&rows, table[at].row - 1, i)
                ):
                    at = at + 1 if at + 1 < <Py_ssize_t>size else 0
                if table[at].row:
                    any_copies = True
                else:
                    table[at] = Bucket(i + 1, check)
                first[i] = table[at].row - 1
            team.poll()
    return result if any_copies else None
