"""Products and decompositions that give the same bits on any CPU and thread count.

BLAS rounds differently on each kind of CPU. The last bits decide the ties of a tree,
and the axes that belong to equal eigenvalues. So use these functions, and not `@` or
`numpy.linalg`, for any value that can change a label.

The matrices must be float64 and finite, and their shapes must agree. Nothing checks
this. Ctrl-C stops every step that takes cubic time.
"""

from contextlib import suppress

import numpy as np
import scipy  # which loads `linalg` on first use

from agglo._base.limits import allowed_cores
from agglo._core.runtime.threads import Team
from agglo._core.table import dense_algebra

Eigenpairs = tuple[np.ndarray, np.ndarray]

# Fewer multiplications take under half a millisecond, and are not worth a thread.
_SHARED_WORK = 2e7
# Up to this order, the QL method is as quick as LAPACK, and saves importing it.
_MOST_QL_ORDER = 100


def _team_for(work: int, threads: int | None = None) -> Team:
    return Team(threads or allowed_cores()) if work > _SHARED_WORK else Team()


def multiply(
    left: np.ndarray, right: np.ndarray, threads: int | None = None
) -> np.ndarray:
    """Return left @ right. `left` may be a vector."""
    if left.ndim == 1:
        return multiply(left[np.newaxis], right, threads)[0]
    out = np.zeros((len(left), right.shape[1]))
    with _team_for(left.size * right.shape[1], threads) as team:
        dense_algebra.add_product(left, right, out, False, team)
    return out


def gram(vectors: np.ndarray) -> np.ndarray:
    """Return vectors @ vectors.T, in half the time of `multiply`."""
    out = np.zeros((len(vectors), len(vectors)))
    with _team_for(vectors.size * len(vectors) // 2) as team:
        dense_algebra.add_product(vectors, vectors.T, out, True, team)
    dense_algebra.mirror_lower(out)
    return out


def _reflect_columns(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    reflected, diagonal = np.array(matrix.T, order="C"), np.empty(min(matrix.shape))
    dense_algebra.triangularise(reflected, diagonal, Team())
    return reflected, diagonal


def orthonormal_basis(matrix: np.ndarray) -> np.ndarray:
    """Return Q of the reduced QR decomposition."""
    count = min(matrix.shape)
    basis = np.eye(count, len(matrix))
    dense_algebra.reflect_back(_reflect_columns(matrix)[0][:count], 0, basis, Team())
    return basis.T


def triangular_factor(matrix: np.ndarray) -> np.ndarray:
    """Return R of the reduced QR decomposition."""
    reflected, diagonal = _reflect_columns(matrix)
    factor = np.triu(reflected.T[: len(diagonal)])
    np.fill_diagonal(factor, diagonal)
    return factor


def _tridiagonalise(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the diagonal, the off-diagonal and the Householder reflectors."""
    reduced, beside = np.array(matrix.T, order="C"), np.empty(len(matrix) - 1)
    dense_algebra.tridiagonalise(reduced, beside, np.empty(len(matrix)), Team())
    return reduced.diagonal(), beside, reduced[:-1]


def _by_ql(diagonal: np.ndarray, beside: np.ndarray, width: int) -> Eigenpairs:
    """Return the eigenvalues, smallest first, and `width` entries of each vector."""
    unit = max(np.abs(diagonal).max(), np.abs(beside).max(initial=0)) or 1.0
    values, vectors = diagonal / unit, np.eye(len(diagonal), width)
    dense_algebra.diagonalise(values, np.append(beside / unit, 0), vectors, Team())
    order = values.argsort(kind="stable")
    return values[order] * unit, vectors[order].T


def _solve_tridiagonal(diagonal: np.ndarray, beside: np.ndarray) -> Eigenpairs:
    if len(diagonal) > _MOST_QL_ORDER:
        # This routine adds nothing up through BLAS, unlike LAPACK's default. It can
        # fail on eigenvalues that are nearly equal.
        with suppress(np.linalg.LinAlgError):
            return scipy.linalg.eigh_tridiagonal(
                diagonal, beside, lapack_driver="stemr"
            )
    return _by_ql(diagonal, beside, len(diagonal))


def eigenvalues(matrix: np.ndarray) -> np.ndarray:
    """Return the eigenvalues of a symmetric matrix, largest first.

    Only the lower triangle is read. The error of each eigenvalue is a few units in the
    last place of the largest one.
    """
    if not len(matrix):
        return np.empty(0)
    diagonal, beside, _ = _tridiagonalise(matrix)
    return _by_ql(diagonal, beside, 0)[0][::-1]


def eigenpairs(matrix: np.ndarray, count: int | None = None) -> Eigenpairs:
    """Return the first `count` or all `eigenvalues`, and their vectors as columns."""
    if not len(matrix):
        return np.empty(0), np.empty((0, 0))
    diagonal, beside, reflectors = _tridiagonalise(matrix)
    values, vectors = _solve_tridiagonal(diagonal, beside)
    vectors = np.array(vectors.T[::-1][:count], order="C")
    with _team_for(vectors.size * len(matrix)) as team:
        dense_algebra.reflect_back(reflectors, 1, vectors, team)
    return values[::-1][:count], vectors.T
