"""Products and decompositions that give the same bits on any CPU and thread count.

BLAS rounds differently on each kind of CPU. Those last bits decide the ties of a tree,
and the axes that belong to equal eigenvalues. So use these functions, and not `@` or
`numpy.linalg`, for any value that can change a label. Ctrl-C stops all of them.
"""

import numpy as np
import scipy  # which loads `linalg` on first use

from agglo._base.limits import allowed_cores
from agglo._core.runtime.threads import Team
from agglo._core.table import dense_algebra

Eigenpairs = tuple[np.ndarray, np.ndarray]

# Fewer multiplications take under half a millisecond, and are not worth a thread.
_SHARED_WORK = 2e7


def _team_for(work: int, threads: int | None = None) -> Team:
    return Team(threads or allowed_cores()) if work > _SHARED_WORK else Team()


def multiply(
    left: np.ndarray, right: np.ndarray, threads: int | None = None
) -> np.ndarray:
    """Return left @ right, for float64 matrices. `left` may be a vector."""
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
    """Return the two diagonals, and the reflectors that lead to them."""
    reduced, beside = np.array(matrix.T, order="C"), np.empty(len(matrix) - 1)
    dense_algebra.tridiagonalise(reduced, beside, np.empty(len(matrix)), Team())
    return reduced.diagonal(), beside, reduced[:-1]


def eigenvalues(matrix: np.ndarray) -> np.ndarray:
    """Return the eigenvalues of a symmetric matrix, largest first.

    Only the lower triangle is read.
    """
    diagonal, beside, _ = _tridiagonalise(matrix)
    found = scipy.linalg.eigvalsh_tridiagonal(diagonal, beside, lapack_driver="sterf")
    return found[::-1]


def eigenpairs(matrix: np.ndarray, count: int | None = None) -> Eigenpairs:
    """Return the first `count` or all `eigenvalues`, and their vectors as columns."""
    n = len(matrix)
    if not n:
        return np.empty(0), np.empty((0, 0))
    diagonal, beside, reflectors = _tridiagonalise(matrix)
    # These two routines of LAPACK add nothing up through BLAS. Its default one does.
    try:
        values, vectors = scipy.linalg.eigh_tridiagonal(
            diagonal, beside, lapack_driver="stemr"
        )
    except np.linalg.LinAlgError:
        # The faster routine can fail on eigenvalues that are nearly equal.
        values, vectors = scipy.linalg.eigh_tridiagonal(
            diagonal, beside, lapack_driver="stev"
        )
    vectors = np.array(vectors.T[::-1][:count], order="C")
    with _team_for(vectors.size * n) as team:
        dense_algebra.reflect_back(reflectors, 1, vectors, team)
    return values[::-1][:count], vectors.T
