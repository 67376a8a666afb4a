"""Eigenvalues and eigenvectors of a covariance matrix, largest first.

No single call into LAPACK takes long, so Ctrl-C stops the work quickly.
"""

from collections.abc import Callable, Iterator

import numpy as np
import scipy  # which loads `linalg` on first use

Eigenpairs = tuple[np.ndarray, np.ndarray]

# Up to this order, finding every eigenpair is as quick as finding the leading ones.
SMALL_ORDER = 400
# Up to this order, one call into LAPACK finds them all in about a tenth of a second.
_ONE_CALL = 1000
# Columns of a panel, as in LAPACK, and eigenvectors that are transformed in one call.
_PANEL, _VECTORS_AT_ONCE = 32, 256
# A Krylov space has this many blocks, each with a few more vectors than are wanted.
_DEPTH, _OVERSAMPLING = 12, 10
# An eigenpair has converged when its residual is this share of the first eigenvalue.
_TOLERANCE = 1e-10
# Axes that need not converge are tested at these depths. They have settled if the last
# block added under this share to their variance.
_TESTED_DEPTHS, _SETTLED = (3, 6), 0.01


def all_eigenpairs(matrix: np.ndarray) -> Eigenpairs:
    """Decompose a symmetric matrix, in cubic time."""
    if len(matrix) <= _ONE_CALL:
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
    times: Callable[[np.ndarray], np.ndarray],
    order: int,
    count: int,
    converge: bool,
    known: float = 0.0,
) -> Eigenpairs:
    """Return at least `count` eigenpairs of the matrix that `times` multiplies by.

    This is the block Lanczos method from a random start (Golub and Underwood 1977).
    Without `converge` it makes one Krylov space. Eigenvalues that are well above the
    rest are then accurate. The other axes are uncorrelated, and have nearly the
    greatest variance (Musco and Musco 2015). `known` is the variance of any axes that
    were found before. The larger it is, the earlier the search may stop.
    """
    width = count + _OVERSAMPLING
    is_large = order > 2 * _DEPTH * width
    if order > SMALL_ORDER and (is_large or not converge):
        vectors = np.random.default_rng(0).normal(size=(order, width))
        if converge:
            # After `order` products, a full decomposition would be cheaper.
            for _ in range(2 * order // (_DEPTH * width)):
                *_, (projected, basis) = _krylov_spaces(times, vectors, _DEPTH)
                values, vectors = _ritz_pairs(projected, basis, width)
                wanted = values[:count], vectors[:, :count]
                if _residual(times, *wanted) < _TOLERANCE * values[0]:
                    return wanted
        else:
            most = _DEPTH if is_large else min(order // (2 * width), _TESTED_DEPTHS[-1])
            spaces = enumerate(_krylov_spaces(times, times(vectors), most), 1)
            for depth, (projected, basis) in spaces:
                if depth == _DEPTH or (
                    depth in _TESTED_DEPTHS and _has_settled(projected, width, known)
                ):
                    return _ritz_pairs(projected, basis, count)
    columns = [
        times(np.eye(order, min(_VECTORS_AT_ONCE, order - first), -first))
        for first in range(0, order, _VECTORS_AT_ONCE)
    ]
    return all_eigenpairs(np.hstack(columns))


def _residual(
    times: Callable[[np.ndarray], np.ndarray], values: np.ndarray, vectors: np.ndarray
) -> float:
    return float(np.linalg.norm(times(vectors) - vectors * values, axis=0).max())


def _has_settled(projected: np.ndarray, width: int, known: float) -> bool:
    now, before = (
        np.linalg.eigvalsh(part)[-width:].sum()
        for part in (projected, projected[:-width, :-width])
    )
    return bool(now - before < _SETTLED * (now + known))


def _ritz_pairs(projected: np.ndarray, basis: np.ndarray, count: int) -> Eigenpairs:
    """Return the best eigenpairs within a space."""
    values, vectors = np.linalg.eigh(projected)
    return values[: -count - 1 : -1], basis @ vectors[:, : -count - 1 : -1]


def _krylov_spaces(
    times: Callable[[np.ndarray], np.ndarray], block: np.ndarray, depth: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the matrix's lower triangle on ever deeper spaces, and their bases."""
    order, width = block.shape
    basis = np.empty((order, depth * width), order="F")
    projected = np.zeros((depth * width, depth * width))
    rng = np.random.default_rng(1)
    for end in range(width, depth * width + 1, width):
        known = basis[:, : end - width]
        # A matrix of low rank may give no new direction, so noise of the size of
        # rounding errors is added. Orthogonalising twice is then enough.
        block = block + 1e-14 * np.abs(block).max() * rng.uniform(-1, 1, block.shape)
        for _ in range(2 if end > width else 1):
            block = np.linalg.qr(block - known @ (known.T @ block))[0]
        basis[:, end - width : end] = block
        block = times(block)
        projected[end - width : end, :end] = block.T @ basis[:, :end]
        yield projected[:end, :end], basis[:, :end]
