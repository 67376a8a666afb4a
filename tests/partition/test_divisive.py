"""Divisive trees against R, the definition of DIANA and the property of 2-means."""

import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist, squareform

from agglo import divisive
from support import reference, reference_file

METHODS = ["diana", "bisect"]


def plain_diana(square):
    """Return the cophenetic distances of the tree that the definition gives."""
    heights, waiting = np.zeros_like(square), [list(range(len(square)))]
    while waiting:
        old = waiting.pop()
        within = square[np.ix_(old, old)]
        new = [old.pop(within.sum(axis=1).argmax())]
        while len(old) > 1:
            gain = square[np.ix_(old, old)].sum(axis=1) / (len(old) - 1)
            gain -= square[np.ix_(old, new)].mean(axis=1)
            if gain.max() <= 0:
                break
            new.append(old.pop(gain.argmax()))
        heights[np.ix_(old, new)] = heights[np.ix_(new, old)] = within.max()
        waiting += [sorted(part) for part in (old, new) if len(part) > 1]
    return squareform(heights)


def test_diana_matches_r():
    found = reference("diana")
    X = pd.read_csv(reference_file(found["input"])).select_dtypes("float")
    for name, case in found["cases"].items():
        Z = divisive(X, metric=name.replace("manhattan", "cityblock"))
        expected = hierarchy.cophenet(np.array(case["Z"], float))
        np.testing.assert_allclose(hierarchy.cophenet(Z), expected)
        for k, labels in case["cutree"].items():
            assert (hierarchy.cut_tree(Z, int(k)).ravel() + 1).tolist() == labels


def depth_of_rows(Z):
    """Return the mean count of splits above a row, which the work grows with."""
    return Z[:, 3].sum() / (len(Z) + 1)


@pytest.mark.parametrize("kind", ["random", "equal", "standardised", "noisy", "two"])
def test_bisecting_does_not_take_off_one_level_at_a_time(kind):
    rng, n = np.random.default_rng(0), 3000
    levels = np.arange(n) % 300 if kind == "equal" else rng.integers(300, size=n)
    X = np.eye(300)[levels]
    if kind == "standardised":
        X /= X.std(axis=0).clip(1e-9)
    elif kind == "noisy":
        X += rng.normal(scale=1e-3, size=X.shape)
    elif kind == "two":
        X = np.hstack([X, np.eye(300)[rng.integers(300, size=n)]])
    Z = divisive(X, "bisect", n_jobs=1)
    assert depth_of_rows(Z) < 3 * np.log2(n)
    np.testing.assert_array_equal(Z, divisive(X, "bisect", n_jobs=3))
    if kind != "two":
        found = hierarchy.fcluster(Z, 0.5, "distance")
        assert (
            len({*zip(found, levels, strict=True)}) == len({*found}) == len({*levels})
        )


@pytest.mark.parametrize("kind", ["normal", "cauchy", "outlier", "ratings"])
def test_diana_follows_its_definition(kind):
    rng = np.random.default_rng(0)
    X = rng.standard_cauchy((250, 3)) if kind == "cauchy" else rng.normal(size=(250, 3))
    X[7] *= 1e15 if kind == "outlier" else 1
    X = X.round() if kind == "ratings" else X
    pairs = pdist(X, "cityblock")
    Z = divisive(X, metric="cityblock")
    np.testing.assert_array_equal(hierarchy.cophenet(Z), plain_diana(squareform(pairs)))
    np.testing.assert_array_equal(divisive(pairs), Z)
    np.testing.assert_array_equal(divisive(squareform(pairs), metric="precomputed"), Z)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_every_bisection_is_a_fixed_point_of_two_means(dtype):
    X = np.random.default_rng(0).normal(size=(3000, 20)).astype(dtype)
    Z, X = divisive(X, "bisect"), X.astype(float)
    members = [[row] for row in range(len(X))]
    for a, b, height, _ in Z:
        left, right = members[int(a)], members[int(b)]
        members.append(left + right)
        rows = X[members[-1]]
        sides = cdist(rows, [X[left].mean(axis=0), X[right].mean(axis=0)]).argmin(
            axis=1
        )
        assert sides.tolist() == [0] * len(left) + [1] * len(right)
        assert height**2 == pytest.approx(2 * len(rows) * rows.var(axis=0).sum())


@pytest.mark.parametrize("method", METHODS)
def test_trees_are_valid_and_the_same_for_any_thread_count(method):
    rng = np.random.default_rng(0)
    tables = rng.integers(0, 3, (1500, 30)), np.full((1100, 2), 0.1), np.eye(300)
    for X in [*tables, [[0], [1]]]:
        Z = divisive(X, method, n_jobs=1)
        assert hierarchy.is_valid_linkage(Z) and (np.diff(Z[:, 2]) >= 0).all()
        np.testing.assert_array_equal(divisive(X, method, n_jobs=3), Z)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("unit", "origin"), [(1e300, 0), (1e-190, 0), (1, 1.7e9)])
def test_neither_unit_nor_origin_matters(method, unit, origin):
    X = np.array([[0.0], [1], [10], [12]])
    expected = divisive(X, method) * [1, 1, unit, 1]
    np.testing.assert_allclose(divisive(X * unit + origin, method), expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0], [np.inf]], "diana"), "row 1, column 0"),
        (([[0], [np.inf]], "bisect"), "row 1, column 0"),
        (([[0]], "diana"), "two observations"),
        (([[0]], "bisect"), "two observations"),
        (([-5, 1, 2],), "observations 0 and 1"),
        (([5, 1, 2], "bisect"), "rows of observations"),
        (([[0], [1]], "bisect", "cosine"), "Euclidean"),
        (([[0], [1]], "ward"), "method must be"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        divisive(*arguments)


def test_a_matrix_too_large_is_refused():
    with pytest.raises(MemoryError, match="bisect"):
        divisive(np.zeros((2_000_000, 1)))
