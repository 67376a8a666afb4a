"""Flexible beta, against R's agnes and the definition."""

import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from agglo import linkage
from support import reference, reference_file
from support.tables import assert_same_tree, awkward


@pytest.mark.parametrize("case", reference("flexible")["cases"].values())
def test_the_tree_is_that_of_agnes(case):
    table = pd.read_csv(reference_file(case["input"]))
    X = table[case["columns"]].to_numpy()[case["rows"]]
    merge = np.array(case["merge"])
    pairs = np.sort(np.where(merge < 0, -merge - 1, merge + len(X) - 1), axis=1)
    for given in X, pdist(X):
        Z = linkage(given, "flexible", beta=case["beta"])
        np.testing.assert_array_equal(Z[:, :2], pairs)
        np.testing.assert_allclose(Z[:, 2], case["height"], rtol=1e-12)


@pytest.mark.parametrize("beta", [-1, -0.25, 0.1, 0.9])
@pytest.mark.parametrize(
    ("kind", "n"), [("ratings", 60), ("grid", 64), ("normal", 1300)]
)
def test_each_merge_joins_a_closest_pair(kind, n, beta):
    y = pdist(awkward(kind, n, 3), "cityblock")
    Z = linkage(y, "flexible", beta=beta)
    D, slot = squareform(y), list(range(n))
    np.fill_diagonal(D, np.inf)
    for step, (a, b, height, _) in enumerate(Z):
        a, b = slot[int(a)], slot[int(b)]
        assert height == pytest.approx(D[a, b], rel=1e-9)
        if n < 100 or step % 50 == 0:
            assert height == pytest.approx(D.min(), rel=1e-9)
        D[b] = D[:, b] = (1 - beta) / 2 * (D[a] + D[b]) + beta * D[a, b]
        D[a] = D[:, a] = np.inf
        slot.append(b)
    assert hierarchy.is_monotonic(Z)


def test_beta_defaults_to_minus_a_quarter_and_at_zero_gives_weighted_linkage():
    X = awkward("normal", 2100, 2)
    assert_same_tree(linkage(X, "flexible"), linkage(pdist(X), "flexible", beta=-0.25))
    assert_same_tree(linkage(X, "flexible", beta=0), hierarchy.linkage(X, "weighted"))


@pytest.mark.parametrize("beta", [1, -1.5, np.nan, "0.5", None])
def test_beta_is_checked(beta):
    with pytest.raises(ValueError, match="beta must be at least -1 and less than 1"):
        linkage([1.0, 2, 3], "flexible", beta=beta)


def test_what_it_cannot_use_is_refused():
    X = awkward("normal", 9, 2)
    with pytest.raises(TypeError, match="beta"):
        linkage(X, "average", beta=-0.25)
    with pytest.raises(ValueError, match="takes no weights"):
        linkage(X, "flexible", weights=np.arange(1, 10))
    with pytest.raises(ValueError, match="needs the distance matrix"):
        linkage(X, "flexible", algorithm="tree")
    with pytest.raises(ValueError, match="negative"):
        linkage(-pdist(X), "flexible")
