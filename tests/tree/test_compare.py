import json
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.cluster import hierarchy as scipy
from scipy.spatial.distance import pdist
from scipy.stats import pearsonr, spearmanr, zscore
from sklearn.datasets import load_breast_cancer

from agglo import compare
from support import REFERENCE
from support.trees import branches, chain, random_tree, sample_trees

CASES = json.loads((REFERENCE / "compare.json").read_text(encoding="utf-8"))["cases"]


def joining_rows(Z):
    """Return the row that joins each pair, in condensed form."""
    numbered = Z.copy()
    numbered[:, 2] = np.arange(len(Z))
    return scipy.cophenet(numbered).astype(int)


def check_by_definition(Z1, Z2):
    found, n = compare(Z1, Z2), len(Z1) + 1
    rows = [joining_rows(Z) for Z in (Z1, Z2)]
    links = [np.isfinite(Z[:, 2]).sum() for Z in (Z1, Z2)]
    x, y = Z1[rows[0], 2], Z2[rows[1], 2]
    x, y = (values[np.isfinite(x + y)] for values in (x, y))
    varies = len(set(x)) > 1 and len(set(y)) > 1
    assert_allclose(
        found.cophenetic, pearsonr(x, y)[0] if varies else np.nan, atol=1e-9
    )
    gamma = spearmanr(*map(np.minimum, rows, links))[0]
    assert_allclose(found.bakers_gamma, gamma, atol=1e-12)
    first, second = (
        set(branches(Z)[n : n + count]) - {frozenset(range(n))}
        for Z, count in zip((Z1, Z2), links, strict=True)
    )
    assert found.robinson_foulds == len(first ^ second)
    expected = np.full(n, np.nan)
    for k in range(n - min(links), n):
        a, b = rows[0] < n - k, rows[1] < n - k
        expected[k] = (a & b).sum() / np.sqrt(a.sum() * b.sum())
    assert_allclose(found.fowlkes_mallows, expected)


@pytest.mark.parametrize("case", CASES, ids=lambda case: "-".join(case["methods"]))
def test_the_measures_are_dendextends(case):
    y = pdist(zscore(load_breast_cancer().data, ddof=1)[:60])
    found = compare(*(scipy.linkage(y, method) for method in case["methods"]))
    for name in ("cophenetic", "bakers_gamma", "robinson_foulds"):
        assert getattr(found, name) == pytest.approx(case[name], rel=1e-12)
    assert_allclose(found.fowlkes_mallows[2:], case["fowlkes_mallows"], rtol=1e-12)


def test_trees_with_ties_inversions_and_chains_follow_the_definitions():
    rng = np.random.default_rng(0)
    trees = [Z for Z in sample_trees() if len(Z) > 2]
    for Z, following in pairwise(trees):
        check_by_definition(Z, following if len(following) == len(Z) else Z)
        check_by_definition(chain(len(Z) + 1), Z)
    check_by_definition(random_tree(300, rng), chain(300))


def test_forests_are_compared_on_what_they_link():
    rng = np.random.default_rng(1)
    for _ in range(30):
        trees = [random_tree(12, rng) for _ in range(2)]
        for Z in trees:
            Z[rng.integers(3, 12) :, 2] = np.inf
        check_by_definition(*trees)


def test_the_unit_and_origin_of_heights_do_not_matter():
    Z1, Z2 = (random_tree(50, np.random.default_rng(seed)) for seed in (0, 1))
    expected = compare(Z1, Z2).cophenetic
    for factor, shift in [(1e300, 0), (1e-300, 0), (1, 2.0**40), (1, -100)]:
        moved = Z1 * [1, 1, factor, 1] + [0, 0, shift, 0]
        assert compare(moved, Z2).cophenetic == pytest.approx(expected, rel=1e-10)
    assert np.isnan(compare(Z1 * [1, 1, 0, 1] + [0, 0, 0.1, 0], Z2).cophenetic)


def test_long_chains_in_opposite_directions():
    n, forward = 100_000, chain(100_000)
    backward = forward.copy()
    backward[:, :2] = np.where(
        forward[:, :2] < n, n - 1 - forward[:, :2], forward[:, :2]
    )
    found = compare(forward, backward)
    # The greater and the lesser of two uniform numbers correlate by a half.
    assert found.cophenetic == pytest.approx(-0.5)
    assert found.robinson_foulds == 2 * (n - 2)
    assert found.fowlkes_mallows[2] == pytest.approx((n - 3) / (n - 1), rel=1e-12)


def test_two_leaves_and_different_sizes():
    assert compare(chain(2), chain(2)).robinson_foulds == 0
    with pytest.raises(ValueError, match="Z1 has 3 leaves, but Z2 has 4"):
        compare(chain(3), chain(4))
