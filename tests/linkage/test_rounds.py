"""Merges that the first lists prove are made ahead of the chain, and change nothing."""

import numpy as np
import pytest
from scipy.cluster import hierarchy

from agglo import linkage
from agglo.builders import scipy_order
from support.platforms import needs_x86_scipy
from support.tables import KINDS, assert_same_tree, awkward

methods = pytest.mark.parametrize("method", ["complete", "average", "weighted"])


@methods
def test_copies_and_ties_among_close_rows_need_no_second_run(monkeypatch, method):
    floors, find = [], scipy_order._floor_of_ties
    monkeypatch.setattr(
        scipy_order, "_floor_of_ties", lambda *a: floors.append(find(*a)) or floors[-1]
    )
    r = np.random.default_rng(0)
    X = r.normal(size=(700, 40)).round(9)
    X[600:680] = X[r.integers(20, size=80)]
    X[680:] = X[30:50] + np.eye(20, 40) / 64
    X = r.permutation(X)
    merge = scipy_order._merge
    monkeypatch.setattr(
        scipy_order, "_merge", lambda *a, may_reorder: may_reorder and merge(*a, True)
    )
    assert_same_tree(
        linkage(X, method, algorithm="lists"), hierarchy.linkage(X, method)
    )
    assert floors == [pytest.approx(2 / 64)]


@methods
@pytest.mark.parametrize("kind", KINDS)
@needs_x86_scipy
def test_ties_that_were_not_expected_are_still_scipys(monkeypatch, kind, method):
    monkeypatch.setattr(scipy_order, "_floor_of_ties", lambda *_: 0.0)
    for seed, (n, d) in enumerate([(12, 3), (30, 6), (60, 40), (250, 40)]):
        X = awkward(kind, n, d, seed)
        Z = linkage(X, method, algorithm="lists")
        assert_same_tree(Z, hierarchy.linkage(X, method))
