"""The products and decompositions agree with NumPy's."""

import numpy as np
import pytest
import scipy.linalg

from agglo._base import linear_algebra
from agglo._core.table import table_geometry

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (7, 3, 17), (5, 0, 2), (0, 3, 2), (250, 530, 270)]
)
def test_products_have_the_same_bits_for_any_layout_and_threads(shape):
    left, right = RNG.normal(size=shape[:2]), RNG.normal(size=shape[1:])
    found = linear_algebra.multiply(left, right, threads=1)
    np.testing.assert_allclose(found, left @ right, atol=1e-11)
    backward, by_column = left[::-1].copy()[::-1], np.asfortranarray(right)
    assert np.array_equal(linear_algebra.multiply(backward, by_column, 3), found)
    square = linear_algebra.multiply(right.T, right)
    assert np.array_equal(linear_algebra.gram(right.T), square)


@pytest.mark.parametrize("shape", [(1, 1), (40, 7), (5, 9), (33, 33)])
@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_qr_is_lapacks(shape, scale):
    matrix = RNG.normal(size=shape) * scale
    Q, R = np.linalg.qr(matrix)
    np.testing.assert_allclose(linear_algebra.orthonormal_basis(matrix), Q, atol=1e-11)
    found = linear_algebra.triangular_factor(matrix)
    np.testing.assert_allclose(found, R, atol=1e-11 * scale)


def symmetric_matrices():
    rows = RNG.normal(size=(130, 110))
    yield from (rows @ rows.T, rows.T @ rows * 1e-140, np.ones((1, 1)), np.eye(20))
    yield from (np.zeros((3, 3)), np.ones((70, 70)), np.eye(50) - 1 / 50)
    yield np.kron(np.eye(6), np.eye(7) - 1 / 7)
    axes = np.linalg.qr(rows[:110])[0]
    yield axes * (np.arange(110) % 3) @ axes.T * 1e300
    yield axes * np.logspace(0, -30, 110) @ axes.T


@pytest.mark.parametrize("matrix", list(symmetric_matrices()))
def test_eigenpairs_rebuild_the_matrix(matrix):
    expected = np.linalg.eigvalsh(matrix)[::-1]
    close = {"atol": 1e-12 * expected[0], "rtol": 0}
    values, vectors = linear_algebra.eigenpairs(np.tril(matrix))
    np.testing.assert_allclose(values, expected, **close)
    np.testing.assert_allclose(linear_algebra.eigenvalues(matrix), expected, **close)
    np.testing.assert_allclose(vectors * values @ vectors.T, matrix, **close)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(len(matrix)), atol=1e-12)
    assert np.array_equal(linear_algebra.eigenpairs(matrix, 2)[1], vectors[:, :2])


def test_an_empty_matrix_has_no_eigenvalues():
    empty = np.empty((0, 0))
    assert linear_algebra.eigenvalues(empty).shape == (0,)
    assert [each.shape for each in linear_algebra.eigenpairs(empty)] == [(0,), (0, 0)]


def test_eigenpairs_survive_a_failure_of_the_faster_routine(monkeypatch):
    def fail(*diagonals, **options):
        raise np.linalg.LinAlgError

    monkeypatch.setattr(scipy.linalg, "eigh_tridiagonal", fail)
    matrix = next(symmetric_matrices())
    values, vectors = linear_algebra.eigenpairs(matrix)
    np.testing.assert_allclose(vectors * values @ vectors.T, matrix, atol=1e-10)


def test_logarithms_are_within_three_units_in_the_last_place():
    ends = [0, -1, 1, np.nan, np.inf, -np.inf, 5e-324, 1e-310, np.finfo(float).max]
    values = np.concatenate(
        [ends, np.exp(RNG.uniform(-700, 700, 5000)), RNG.uniform(0.5, 2, 5000)]
    )
    with np.errstate(all="ignore"):
        expected = np.log(values)
    table_geometry.apply_transform(values, table_geometry.LOG)
    np.testing.assert_allclose(values, expected, rtol=3 * 2.0**-52)
