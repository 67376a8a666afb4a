"""Tables of many numbers and levels, whose leading axes alone are found."""

import math

import numpy as np
import pandas as pd
import pytest

from agglo import load, segment
from agglo.segmentation.famd import covariance, eigen
from support.segments import same_partition


def wide(n, numbers, categories, levels=60):
    """Return a table with three groups and missing values, and the groups."""
    rng, group = np.random.default_rng(0), np.arange(n) % 3
    table = pd.DataFrame(rng.normal(size=(n, numbers)))
    table.iloc[:, : numbers // 2] += 3.0 * group[:, None]
    for j in range(categories):
        codes = rng.integers(levels // 3, size=n) * 3 + (group + (rng.random(n) < 0.1))
        codes = np.where(rng.random(n) < 0.03, -1, codes % levels)
        table[f"c{j}"] = pd.Categorical.from_codes(codes, range(levels))
    return table, group


@pytest.fixture
def both_ways(monkeypatch):
    """Return a call that fits by the full decomposition, and by the leading axes."""

    def fit(table, **options):
        for order in math.inf, 100:
            for module in covariance, eigen:
                monkeypatch.setattr(module, "SMALL_ORDER", order)
            result = segment(table, 3, outliers=None, **options)
            assert (result.factors.total_variance is None) == (order == math.inf)
            yield result

    return fit


# By the matrix itself, and by products with the table, which may be wider than long.
SHAPES = [(1500, 0, 13), (9000, 4, 13), (1500, 6, 13), (300, 6, 13), (300, 800, 2)]


@pytest.mark.parametrize("shape", SHAPES)
def test_leading_axes_are_those_of_the_full_decomposition(both_ways, shape):
    table = wide(*shape)[0]
    weights = np.random.default_rng(1).uniform(1, 3, len(table))
    full, partial = both_ways(table, n_components=2, weights=weights)
    assert len(partial.factors.eigenvalues) == 2
    np.testing.assert_allclose(partial.coordinates, full.coordinates, atol=1e-7)
    np.testing.assert_allclose(partial.eigenvalues, full.eigenvalues, atol=1e-11)
    assert partial.overview() == full.overview()


@pytest.mark.parametrize("shape", SHAPES)
def test_auto_keeps_the_same_axes_and_saves_them(both_ways, tmp_path, shape):
    full, partial = both_ways(wide(*shape)[0])
    np.testing.assert_allclose(partial.factors.variances, full.factors.variances, 0.01)
    np.testing.assert_allclose(
        partial.coordinates.var(ddof=0), partial.factors.variances
    )
    assert same_partition(partial.labels, full.labels)
    partial.save(tmp_path / "model")
    assert load(tmp_path / "model").overview() == partial.overview()


def test_the_work_on_many_levels_is_a_few_products_with_the_table(monkeypatch):
    times, widths = covariance.Covariance.times, []

    def count(self, vectors):
        assert self.matrix is None
        widths.append(vectors.shape[1])
        return times(self, vectors)

    monkeypatch.setattr(covariance.Covariance, "times", count)
    monkeypatch.setattr(eigen, "_VECTORS_AT_ONCE", None)
    table, group = wide(6000, 0, 20, 90)
    assert same_partition(segment(table).labels, group)
    assert 0 < sum(widths) <= 30 * 13


@pytest.mark.parametrize("rank", [5, 400])
def test_repeated_and_zero_eigenvalues_are_found(rank):
    spectrum = np.where(np.arange(700) < 4, 9.0, 1.0) * (np.arange(700) < rank)
    values, vectors = eigen.leading_eigenpairs(
        lambda block: spectrum[:, None] * block, 700, 8, converge=True
    )
    np.testing.assert_allclose(values, spectrum[:8], atol=1e-9)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(8), atol=1e-9)
