"""The leading eigenvalues and eigenvectors of a large covariance matrix."""

from collections.abc import Callable, Iterator

import numpy as np

from agglo._base.linear_algebra import (
    Eigenpairs,
    eigenpairs,
    eigenvalues,
    multiply,
    orthonormal_basis,
)

# Up to this order, finding every eigenpair is as quick as finding the leading ones.
SMALL_ORDER = 400
# A matrix that is known only by its products is made this many columns at a time.
_VECTORS_AT_ONCE = 256
# A Krylov space has this many blocks, each with a few more vectors than are wanted.
_DEPTH, _OVERSAMPLING = 12, 10
# An eigenpair has converged when its residual is this share of the first eigenvalue.
_TOLERANCE = 1e-10
# Axes that need not converge are tested at these depths. They have settled if the last
# block added under this share to their variance.
_TESTED_DEPTHS, _SETTLED = (3, 6), 0.01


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
    return eigenpairs(np.hstack(columns))


def _residual(
    times: Callable[[np.ndarray], np.ndarray], values: np.ndarray, vectors: np.ndarray
) -> float:
    return float(np.linalg.norm(times(vectors) - vectors * values, axis=0).max())


def _has_settled(projected: np.ndarray, width: int, known: float) -> bool:
    now, before = (
        eigenvalues(part)[:width].sum()
        for part in (projected, projected[:-width, :-width])
    )
    return bool(now - before < _SETTLED * (now + known))


def _ritz_pairs(projected: np.ndarray, basis: np.ndarray, count: int) -> Eigenpairs:
    """Return the best eigenpairs within a space."""
    values, vectors = eigenpairs(projected, count)
    return values, multiply(basis, vectors)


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
            block = orthonormal_basis(block - multiply(known, multiply(known.T, block)))
        basis[:, end - width : end] = block
        block = times(block)
        projected[end - width : end, :end] = multiply(basis[:, :end].T, block).T
        yield projected[:end, :end], basis[:, :end]
