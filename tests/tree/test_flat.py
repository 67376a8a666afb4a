import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy as scipy

from agglo import cut, fcluster, suggest_k
from agglo.tree.flat import cut_tree
from support import reference
from support.platforms import needs_x86_scipy
from support.trees import has_inversion, sample_trees


def on_a_line(*points, method="single"):
    return scipy.linkage(np.array(points, dtype=float)[:, None], method)


@needs_x86_scipy
def test_fcluster_gives_scipys_labels_for_every_criterion():
    for Z in sample_trees():
        R = scipy.inconsistent(Z.copy(), 3)
        peaks = scipy.maxinconsts(Z.copy(), R)
        counts = [1, 2, 2.7, 3, 7, len(Z), len(Z) + 1, len(Z) + 5]
        cases = [("maxclust", t, {}) for t in counts]
        cases += [("distance", t, {}) for t in (-1, 0, np.inf, *Z[::5, 2])]
        cases += [("inconsistent", t, {}) for t in (0, 0.5**0.5, 0.9, 1.1)]
        cases += [("inconsistent", 1, {"R": R}), ("inconsistent", 1.2, {"depth": 4})]
        for keys in (peaks, R[:, 3].copy()):
            cases += [("monocrit", t, {"monocrit": keys}) for t in (0, 0.8, 1.2)]
            cases += [("maxclust_monocrit", t, {"monocrit": keys}) for t in counts]
        for criterion, t, options in cases:
            expected = scipy.fcluster(Z.copy(), t, criterion, **options)
            labels = fcluster(Z, t, criterion, **options)
            assert_array_equal(labels, expected, f"{criterion} {t}", strict=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"t": 0, "criterion": "maxclust"}, "at least 1"),
        ({"t": np.nan, "criterion": "distance"}, "t has a missing value"),
        ({"t": [1, 2]}, "one number"),
        ({"t": 1, "criterion": "best"}, "criterion must be one of"),
        ({"t": 1, "criterion": "monocrit"}, "needs monocrit"),
        ({"t": 1, "criterion": "monocrit", "monocrit": [1]}, "each of the 2 rows"),
        ({"t": 1, "R": np.ones((1, 4))}, "R has 1 rows"),
        ({"t": 1, "depth": 1.5}, "depth must be a whole number"),
    ],
)
def test_fcluster_names_a_bad_argument(arguments, message):
    with pytest.raises(ValueError, match=message):
        fcluster(on_a_line(0, 1, 3), **arguments)


def test_cut_undoes_the_last_rows_and_numbers_by_first_appearance():
    for Z in sample_trees():
        n = len(Z) + 1
        labels, owner = cut(Z, range(n, 0, -1)), np.arange(n)
        for row, (a, b, _, _) in enumerate(Z):
            owner[(owner == a) | (owner == b)] = n + row
            seen = {}
            expected = [seen.setdefault(node, len(seen)) for node in owner]
            assert labels[:, row + 1].tolist() == expected


def test_cut_at_a_height_keeps_merges_at_that_height():
    for Z in sample_trees():
        for height in Z[::4, 2]:
            ours = cut(Z, height=height)
            theirs = scipy.fcluster(Z.copy(), height, "distance")
            assert_array_equal(ours[:, None] == ours, theirs[:, None] == theirs)


def test_cut_gives_rs_cutree():
    for case in reference("hclust")["cases"].values():
        for k, labels in case["cutree"].items():
            assert_array_equal(cut(case["Z"], int(k)) + 1, labels)


def test_only_cut_splits_tied_heights():
    Z = on_a_line(0, 1, 2, 3)
    assert fcluster(Z, 2, "maxclust").tolist() == [1, 1, 1, 1]
    assert cut(Z, 2).tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Pass either k"),
        ({"k": 2, "height": 1}, "not both"),
        ({"k": 0}, "k must be from 1 to 3"),
        ({"k": 4}, "k must be from 1 to 3"),
        ({"k": 1.5}, "whole number"),
        ({"height": np.nan}, "height has a missing value"),
    ],
)
def test_cut_refuses_an_impossible_request(arguments, message):
    with pytest.raises(ValueError, match=message):
        cut(on_a_line(0, 1, 3), **arguments)


def test_cut_tree_keeps_scipys_order_among_ties():
    for Z in sample_trees():
        if not has_inversion(Z):
            every = scipy.cut_tree(Z)
            assert_array_equal(cut_tree(Z), every, strict=True)
            for k in range(1, len(Z) + 2):
                assert_array_equal(cut_tree(Z, k), every[:, [-k]])
            heights = [0, *Z[::3, 2], np.inf]
            expected = np.hstack([scipy.cut_tree(Z, height=h) for h in heights])
            assert_array_equal(cut_tree(Z, height=heights), expected)


def test_cut_tree_follows_the_rows_of_a_tree_with_inversions():
    Z = scipy.linkage([(0, 0), (2, 0), (1, 1.8)], "centroid")
    assert cut_tree(Z, 2).ravel().tolist() == [0, 0, 1]
    for Z in filter(has_inversion, sample_trees()):
        assert_array_equal(cut_tree(Z), cut(Z, range(len(Z) + 1, 0, -1)))


def test_cut_tree_fills_every_column():
    assert cut_tree(on_a_line(0, 1, 3), [2, 3])[:, 1].tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="at least 1"):
        cut_tree(on_a_line(0, 1, 3), [2, 0])


def test_gap_rule_cuts_the_longest_branches():
    Z = on_a_line(0, 1, 20, 22, 45, 48)
    suggestion = suggest_k(Z)
    assert suggestion.k == 3
    assert suggestion.evidence["k"].tolist() == [2, 3, 4, 5]
    assert suggestion.evidence["gap"].tolist() == [4, 16, 1, 1]
    assert cut(Z, suggestion).tolist() == [0, 0, 1, 1, 2, 2]


def test_inertia_rule_reproduces_hcpc():
    factors = reference("factor")["cases"]
    for case in reference("hcpc")["cases"].values():
        Z = scipy.ward(np.array(factors[case["factor_case"]]["row_coordinates"]))
        suggestion = suggest_k(Z, "inertia", min_k=3)
        assert suggestion.k == case["suggested_k"]
        assert_allclose(suggestion.evidence["ratio"], case["ratio"])
        assert_allclose(suggestion.evidence["within"], case["within"][2:10])
        assert_allclose(suggestion.evidence["gain"], case["inertia_gain"][1:9])


def test_inertia_of_a_tree_of_groups_is_that_of_their_rows():
    centres = np.random.default_rng(1).normal(size=(12, 2))
    rows = np.repeat(centres, 2, axis=0) + np.tile([[0.1, 0], [-0.1, 0]], (12, 1))
    Z = scipy.ward(centres) * [1, 1, 2**0.5, 1]  # each leaf weighs 2
    evidence = suggest_k(Z, "inertia", total_weight=24, leaf_inertia=0.01).evidence
    for k, within in zip(evidence["k"], evidence["within"], strict=True):
        labels = np.repeat(cut(Z, k), 2)
        groups = [rows[labels == label] for label in range(k)]
        assert within == pytest.approx(
            sum(g.var(0).sum() * len(g) for g in groups) / 24
        )
    assert_allclose(evidence["within"] + evidence["between"], rows.var(0).sum())


@pytest.mark.parametrize("scale", [1, 1e200, 1e-200])
@pytest.mark.parametrize("rule", ["gap", "inertia"])
def test_duplicates_are_never_split_at_any_scale(rule, scale):
    Z = on_a_line(*[0, 5, 11] * 6, method="ward") * [1, 1, scale, 1]
    assert suggest_k(Z, rule).k == 3
