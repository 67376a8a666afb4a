"""Matrix products and decompositions, with the same bits on any CPU.

Every sum has a fixed order, which depends on neither LANES nor the threads. The
methods are those of Golub and Van Loan, "Matrix Computations", 5.2 and 8.3.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport copysign, fabs, sqrt

from agglo._core.runtime.simd cimport LANES, doubles, load, spread, store
from agglo._core.runtime.threads cimport Team

cdef enum:
    # A tile of a product has this many rows of two vectors. It fits in 16 registers.
    TILE_ROWS = 6
    MOST_TILE_COLUMNS = 16
    # The terms of a sum are added in runs of this length. That limits the rounding
    # error, and keeps a strip of the right matrix in the first-level cache.
    RUN = 256
    # The part of a product that a thread takes at once.
    BLOCK_ROWS = 40 * TILE_ROWS
    BLOCK_COLUMNS = 256
    # Term i of a dot product goes to partial sum i % PARTIAL_SUMS.
    PARTIAL_SUMS = 16
    # The vectors that are reflected together, while a reflector is in the cache.
    BLOCK_VECTORS = 8


cdef struct Matrix:
    const double* start
    # The steps to the next row and to the next column, in entries.
    Py_ssize_t down, across


cdef struct Product:
    Matrix left, right
    double* out
    Py_ssize_t rows, terms, columns, blocks_across
    bint lower


cdef Matrix as_matrix(const double[:, :] view) noexcept:
    return Matrix(&view[0, 0], view.strides[0] // 8, view.strides[1] // 8)


cdef inline void multiply_tile(
    Matrix left, Py_ssize_t rows, Py_ssize_t terms, const double* strip, double* tile
) noexcept nogil:
    cdef doubles[TILE_ROWS] first, second
    cdef Py_ssize_t[TILE_ROWS] offsets
    cdef doubles factor
    cdef Py_ssize_t i, k
    for i in range(TILE_ROWS):
        first[i] = second[i] = spread(0)
        offsets[i] = min(i, rows - 1) * left.down
    for k in range(terms):
        for i in range(TILE_ROWS):
            factor = spread(left.start[k * left.across + offsets[i]])
            first[i] = first[i] + factor * load(strip + 2 * k * LANES)
            second[i] = second[i] + factor * load(strip + (2 * k + 1) * LANES)
    for i in range(TILE_ROWS):
        store(tile + 2 * i * LANES, first[i])
        store(tile + (2 * i + 1) * LANES, second[i])


cdef inline void pack_strip(
    Matrix right, Py_ssize_t terms, Py_ssize_t columns, double* strip
) noexcept nogil:
    """Copy some columns, and pad them with zeros to the width of a tile."""
    cdef Py_ssize_t j, k
    for k in range(terms):
        if right.across == 1 and columns == 2 * LANES:
            store(strip, load(right.start + k * right.down))
            store(strip + LANES, load(right.start + k * right.down + LANES))
        else:
            store(strip, spread(0))
            store(strip + LANES, spread(0))
            for j in range(columns):
                strip[j] = right.start[k * right.down + j * right.across]
        strip += 2 * LANES


cdef inline Matrix from_entry(Matrix whole, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    whole.start += i * whole.down + j * whole.across
    return whole


cdef void multiply_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Product* job = <Product*>context
    cdef double[RUN * MOST_TILE_COLUMNS] strip
    cdef double[TILE_ROWS * MOST_TILE_COLUMNS] tile
    cdef Py_ssize_t top = block // job.blocks_across * BLOCK_ROWS
    cdef Py_ssize_t side = block % job.blocks_across * BLOCK_COLUMNS
    cdef Py_ssize_t bottom = min(top + BLOCK_ROWS, job.rows)
    cdef Py_ssize_t width = bottom if job.lower else job.columns
    cdef Py_ssize_t end = min(side + BLOCK_COLUMNS, width)
    cdef Py_ssize_t run, term, terms, row, rows, column, columns, i, j
    cdef double* out
    for run in range((job.terms - 1) // RUN + 1):
        term = run * RUN
        terms, column = min(<Py_ssize_t>RUN, job.terms - term), side
        while column < end:
            columns = min(<Py_ssize_t>(2 * LANES), end - column)
            pack_strip(from_entry(job.right, term, column), terms, columns, strip)
            row = max(top, column) if job.lower else top
            while row < bottom:
                rows = min(<Py_ssize_t>TILE_ROWS, bottom - row)
                multiply_tile(from_entry(job.left, row, term), rows, terms, strip, tile)
                for i in range(rows):
                    out = job.out + (row + i) * job.columns + column
                    for j in range(columns):
                        out[j] += tile[2 * i * LANES + j]
                row += TILE_ROWS
            column += 2 * LANES


def add_product(
    const double[:, :] left,
    const double[:, :] right,
    double[:, ::1] out,
    bint lower,
    Team team,
):
    """Add left @ right to `out`. With `lower`, only its lower triangle is valid."""
    cdef Py_ssize_t rows = out.shape[0], columns = out.shape[1], terms = left.shape[1]
    if not (rows and columns and terms):
        return
    cdef Py_ssize_t across = (columns - 1) // BLOCK_COLUMNS + 1
    cdef Product job = Product(
        as_matrix(left), as_matrix(right), &out[0, 0], rows, terms, columns, across,
        lower,
    )
    with nogil:
        team.run(multiply_block, &job, ((rows - 1) // BLOCK_ROWS + 1) * across)


def mirror_lower(double[:, ::1] matrix):
    """Copy the lower triangle to the upper one, a cache line of columns at a time."""
    cdef Py_ssize_t first, i, j, n = matrix.shape[0]
    with nogil:
        for first in range(0, n, 8):
            for i in range(first + 1, n):
                for j in range(first, min(first + 8, i)):
                    matrix[j, i] = matrix[i, j]


cdef inline double dot(const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    cdef doubles[PARTIAL_SUMS] vectors
    cdef double[PARTIAL_SUMS] sums
    cdef Py_ssize_t i = 0, j
    cdef double total = 0
    if n >= PARTIAL_SUMS:
        for j in range(PARTIAL_SUMS // LANES):
            vectors[j] = spread(0)
        while i + PARTIAL_SUMS <= n:
            for j in range(PARTIAL_SUMS // LANES):
                vectors[j] = vectors[j] + load(a + i) * load(b + i)
                i += LANES
        for j in range(PARTIAL_SUMS // LANES):
            store(sums + j * LANES, vectors[j])
        for j in range(4):
            total += (sums[j] + sums[j + 4]) + (sums[j + 8] + sums[j + 12])
    for j in range(i, n):
        total += a[j] * b[j]
    return total


cdef inline void add_multiple(
    double* a, double factor, const double* b, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        a[i] += factor * b[i]


cdef double make_reflector(double* x, Py_ssize_t n) noexcept nogil:
    """Replace x by v, so that I - vvᵀ turns x into (r, 0, 0...). Return r."""
    cdef Py_ssize_t i
    cdef double largest = 0, length, first = x[0]
    for i in range(1, n):
        largest = max(largest, fabs(x[i]))
    if largest == 0:
        x[0] = 0
        return first
    # Entries near 1 have squares that neither overflow nor underflow.
    largest = max(largest, fabs(first))
    for i in range(n):
        x[i] /= largest
    length = copysign(sqrt(dot(x, x, n)), first)
    x[0] += length
    cdef double factor = 1 / sqrt(length * x[0])
    for i in range(n):
        x[i] *= factor
    return -length * largest


cdef inline void reflect(double* x, const double* v, Py_ssize_t n) noexcept nogil:
    cdef double overlap = dot(x, v, n)
    if overlap != 0:
        add_multiple(x, -overlap, v, n)


def triangularise(double[:, ::1] vectors, double[::1] diagonal, Team team):
    """Find the QR decomposition of the transpose of `vectors`, in place.

    Reflector j starts at entry (j, j). The transpose of R is below the reflectors, and
    its diagonal goes to `diagonal`.
    """
    cdef Py_ssize_t i, j, n = vectors.shape[1]
    with nogil:
        for j in range(diagonal.shape[0]):
            diagonal[j] = make_reflector(&vectors[j, j], n - j)
            for i in range(j + 1, vectors.shape[0]):
                reflect(&vectors[i, j], &vectors[j, j], n - j)
            team.poll()


def tridiagonalise(
    double[:, ::1] matrix, double[::1] beside, double[::1] w, Team team
):
    """Reduce a symmetric matrix, given by its upper triangle, in place.

    The diagonal stays in `matrix`, and the entries next to it go to `beside`. Reflector
    j starts at entry (j, j + 1). `w` is work space, as long as a row.
    """
    cdef Py_ssize_t i, j, k, m, n = matrix.shape[0]
    cdef double* v
    cdef double* row
    cdef double v_i, w_i
    with nogil:
        for k in range(n - 1):
            v, m = &matrix[k, k + 1], n - k - 1
            beside[k] = make_reflector(v, m)
            for i in range(m):
                w[i] = 0
            for i in range(m):
                row = &matrix[k + 1 + i, k + 1]
                w[i] += dot(row + i, v + i, m - i)
                add_multiple(&w[i] + 1, v[i], row + i + 1, m - i - 1)
            add_multiple(&w[0], -dot(&w[0], v, m) / 2, v, m)
            # Backward, because the last rows are still in the cache.
            for i in range(m - 1, -1, -1):
                row, v_i, w_i = &matrix[k + 1 + i, k + 1], v[i], w[i]
                for j in range(i, m):
                    row[j] -= v_i * w[j] + w_i * v[j]
            team.poll()


def diagonalise(double[::1] d, double[::1] e, double[:, ::1] vectors, Team team):
    """Replace the diagonal `d` of a tridiagonal matrix by its eigenvalues, in no order.

    This is the QL method with Wilkinson's shift. `e` has the entries beside the
    diagonal, and a last 0. The largest entry must be about 1. Each rotation is applied
    to the rows of `vectors`, so an identity matrix becomes the eigenvectors.
    """
    cdef Py_ssize_t top = 0, end, i, j
    cdef double shift, p, c, s, g, h, r
    with nogil:
        while top < d.shape[0]:
            end = top
            while fabs(e[end]) > DBL_EPSILON:
                end += 1
            if end == top:
                top += 1
                team.poll()
                continue
            p = (d[top + 1] - d[top]) / (2 * e[top])
            shift = d[top] - e[top] / (p + copysign(sqrt(p * p + 1), p))
            p, c, s = d[end] - shift, 1, 0
            for i in range(end - 1, top - 1, -1):
                g, h, r = c * e[i], c * p, sqrt(p * p + e[i] * e[i])
                e[i + 1], c, s = s * r, p / r, e[i] / r
                p = c * (d[i] - shift) - s * g
                d[i + 1] = shift + (h + s * (c * g + s * (d[i] - shift)))
                for j in range(vectors.shape[1]):
                    g, h = vectors[i, j], vectors[i + 1, j]
                    vectors[i, j], vectors[i + 1, j] = c * g - s * h, s * g + c * h
            e[top], d[top] = s * p, shift + c * p


cdef struct Reflections:
    const double* reflectors
    double* vectors
    Py_ssize_t n_reflectors, n_vectors, n, offset


cdef void reflect_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Reflections* job = <Reflections*>context
    cdef Py_ssize_t i, j, start, n = job.n, first = block * BLOCK_VECTORS
    for j in range(job.n_reflectors - 1, -1, -1):
        start = j + job.offset
        for i in range(first, min(first + BLOCK_VECTORS, job.n_vectors)):
            reflect(
                job.vectors + i * n + start, job.reflectors + j * n + start, n - start
            )


def reflect_back(
    const double[:, ::1] reflectors,
    Py_ssize_t offset,
    double[:, ::1] vectors,
    Team team,
):
    """Undo the reflections on each row. Reflector j starts at entry (j, j + offset)."""
    cdef Py_ssize_t count = vectors.shape[0]
    if not (count and reflectors.shape[0]):
        return
    cdef Reflections job = Reflections(
        &reflectors[0, 0], &vectors[0, 0], reflectors.shape[0], count, vectors.shape[1],
        offset,
    )
    with nogil:
        team.run(reflect_block, &job, (count - 1) // BLOCK_VECTORS + 1)
