"""Eigenvalues and eigenvectors of a covariance matrix, largest first.

No single call into LAPACK takes long, so that Ctrl-C is seen.
"""

from collections.abc import Callable

import numpy as np
import scipy  # which loads `linalg` on first use

Eigenpairs = tuple[np.ndarray, np.ndarray]

# Up to this order, LAPACK finds every eigenpair in about a tenth of a second.
SMALL_ORDER = 1000
# Columns of a panel, as in LAPACK, and eigenvectors that are transformed in one call.
_PANEL, _VECTORS_AT_ONCE = 32, 256
# A Krylov space has this many blocks, each with a few more vectors than are wanted.
_DEPTH, _OVERSAMPLING = 12, 10
# An eigenpair has converged when its residual is this share of the first eigenvalue.
_TOLERANCE = 1e-10


def all_eigenpairs(matrix: np.ndarray) -> Eigenpairs:
    """Decompose a symmetric matrix, in cubic time."""
    if len(matrix) <= SMALL_ORDER:
        values, vectors = np.linalg.eigh(matrix)
        return values[::-1], vectors[:, ::-1]
    diagonal, beside, reflectors, scales = _tridiagonalise(matrix)
    values, vectors = scipy.linalg.eigh_tridiagonal(diagonal, beside)
    for first in range(0, len(matrix), _VECTORS_AT_ONCE):
        part = vectors[1:, first : first + _VECTORS_AT_ONCE]
        part[:] = scipy.linalg.lapack.dormqr(
            "L", "N", reflectors, scales, part, 4 * _PANEL * _VECTORS_AT_ONCE
        )[0]
    return values[::-1], vectors[:, ::-1]


def _tridiagonalise(matrix: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the two diagonals, and the reflections that lead there in QR's form.

    This is the blocked Householder reduction of Dongarra, Hammarling and Sorensen
    (1989). LAPACK has it only as one call, which takes seconds.
    """
    blas, n = scipy.linalg.blas, len(matrix)
    diagonal, beside, scales = np.empty(n), np.empty(n - 1), np.empty(n - 1)
    reflectors = np.zeros((n - 1, n - 1), order="F")
    # Only the lower triangle of what is left is kept up to date.
    rest = np.array(matrix.T, order="F")
    for first in range(0, n - 1, _PANEL):
        m, count = len(rest), min(_PANEL, len(rest) - 1)
        # Within a panel, the matrix is rest - VᵀW - WᵀV.
        V, W = np.zeros((2, count, m))
        for j in range(count):
            column = rest[:, j] - V[:j, j] @ W[:j] - W[:j, j] @ V[:j]
            v, at = V[j], first + j
            diagonal[at], v[j + 1] = column[j], 1
            # The padding keeps the last, empty tail acceptable to the wrapper.
            beside[at], tail, scales[at] = scipy.linalg.lapack.dlarfg(
                m - j, column[j + 1], np.append(column[j + 2 :], 0)
            )
            v[j + 2 :] = tail[:-1]
            w = (
                blas.dsymv(1.0, rest, v, lower=1)
                - W[:j] @ v @ V[:j]
                - V[:j] @ v @ W[:j]
            )
            W[j] = scales[at] * (w - scales[at] / 2 * (w @ v) * v)
        reflectors[first:, first : first + count] = V[:, 1:].T
        left = slice(count, None)
        rest = blas.dsyr2k(
            -1.0, V[:, left].T, W[:, left].T, 1.0, rest[left, left], 0, 1
        )
    diagonal[-1] = rest[0, 0]
    return diagonal, beside, reflectors, scales


def leading_eigenpairs(
    times: Callable[[np.ndarray], np.ndarray], order: int, count: int, converge: bool
) -> Eigenpairs:
    """Return at least `count` eigenpairs of the matrix that `times` multiplies by.

    This is the block Lanczos method from a random start (Golub and Underwood 1977).
    Without `converge` it makes one Krylov space. That settles the eigenvalues which
    stand clear of the rest, and gives uncorrelated axes of nearly the greatest
    variance for the others (Musco and Musco 2015).
    """
    width = count + _OVERSAMPLING
    if order > max(SMALL_ORDER, 2 * _DEPTH * width):
        vectors = np.random.default_rng(0).normal(size=(order, width))
        # Past as many products as the matrix has columns, a full solution is cheaper.
        for _ in range(2 * order // (_DEPTH * width)):
            values, vectors = _ritz_pairs(times, vectors)
            wanted = values[:count], vectors[:, :count]
            if not converge or _residual(times, *wanted) < _TOLERANCE * values[0]:
                return wanted
    columns = [
        times(np.eye(order, min(_VECTORS_AT_ONCE, order - first), -first))
        for first in range(0, order, _VECTORS_AT_ONCE)
    ]
    return all_eigenpairs(np.hstack(columns))


def _residual(
    times: Callable[[np.ndarray], np.ndarray], values: np.ndarray, vectors: np.ndarray
) -> float:
    return float(np.linalg.norm(times(vectors) - vectors * values, axis=0).max())


def _ritz_pairs(
    times: Callable[[np.ndarray], np.ndarray], block: np.ndarray
) -> Eigenpairs:
    """Return the best eigenpairs within the Krylov space of a block of vectors."""
    order, width = block.shape
    basis = np.empty((order, _DEPTH * width), order="F")
    projected = np.zeros((_DEPTH * width, _DEPTH * width))
    rng = np.random.default_rng(1)
    for end in range(width, _DEPTH * width + 1, width):
        known = basis[:, : end - width]
        # Noise at the level of rounding leads on where a matrix of low rank would
        # leave nothing. Orthogonalising twice is then enough.
        block = block + 1e-14 * np.abs(block).max() * rng.uniform(-1, 1, block.shape)
        for _ in range(2):
            block = np.linalg.qr(block - known @ (known.T @ block))[0]
        basis[:, end - width : end] = block
        block = times(block)
        projected[end - width : end, :end] = block.T @ basis[:, :end]
    values, vectors = np.linalg.eigh(projected)  # which reads the lower triangle
    return values[: -width - 1 : -1], basis @ vectors[:, : -width - 1 : -1]
