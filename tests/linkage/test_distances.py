"""Rows are told from distances, and distances are taken as people compute them."""

import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.cluster import hierarchy as scipy
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn import metrics

import agglo
from agglo import divisive, hierarchy, linkage, linkage_vector, silhouette
from support.platforms import needs_x86_scipy
from support.tables import assert_same_tree, awkward

S = squareform([0.1, 0.8, 0.9, 0.7, 0.8, 0.2])
X = awkward("normal", 30, 4)
UNSQUARED = ["single", "complete", "average", "weighted"]


def halves(y):
    return np.arange(len(y)) % 2


def widths(y, **options):
    return silhouette(y, halves(y), **options)


def estimated(y, metric="euclidean", method="average"):
    model = agglo.AgglomerativeClustering(metric=metric, linkage=method)
    return model.fit(y).linkage_matrix_


def cosine_distances(spread, dtype):
    """Return 1 - cosine, computed in float32, of two groups that lie close."""
    r = np.random.default_rng(0)
    centres = r.normal(size=384) + spread * r.normal(size=(2, 384))
    rows = np.tile(centres, (20, 1)) + spread / 3 * r.normal(size=(40, 384))
    rows = np.float32([*rows, *rows[:20]])
    return (1 - metrics.pairwise.cosine_similarity(rows)).astype(dtype)


SQUARES = {
    "plain": S,
    "three": S[:3, :3],
    "float32": np.float32(S + 1e-7 * np.eye(4)),
    "below zero": S - 1e-7 * np.eye(4),
    "whole": (S * 10).round().astype(int).tolist(),
    "tiny": S * 1e-70,
    "frame": pd.DataFrame(S, list("abcd"), list("abcd")),
    "correlation": 1 - np.corrcoef(X),
    "cosine": cosine_distances(0.03, np.float64),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("function", [linkage, divisive, widths])
@pytest.mark.parametrize("square", SQUARES.values(), ids=SQUARES)
def test_a_square_of_distances_needs_its_metric_named(function, square):
    with pytest.raises(ValueError, match=r'metric="precomputed".*metric="euclidean"'):
        function(square)
    values = np.asarray(square, float)
    upper = squareform(squareform(values, checks=False).clip(0))
    for metric, same in [("precomputed", upper), ("euclidean", cdist(values, values))]:
        expected = function(same, metric="precomputed")
        np.testing.assert_allclose(function(square, metric=metric), expected, atol=1e-9)


@pytest.mark.parametrize(
    "call",
    [
        lambda: hierarchy.linkage(S, "average"),
        lambda: hierarchy.linkage(S, "average", "euclidean", n_jobs=1),
        lambda: hierarchy.average(S),
        lambda: linkage_vector(S, "average"),
        lambda: linkage(S, "average", "minkowski"),
        lambda: estimated(S),
    ],
)
def test_the_other_libraries_names_read_a_square_as_rows_and_warn(call):
    with pytest.warns(scipy.ClusterWarning, match="precomputed") as caught:
        Z = call()
    assert [warning.filename for warning in caught] == [__file__]
    assert_same_tree(Z, scipy.linkage(pdist(S), "average"))


def test_fclusterdata_and_the_heatmap_warn_of_a_square():
    with pytest.warns(scipy.ClusterWarning, match="X looks"):
        agglo.plot.heatmap(S, figure=Figure())
    with pytest.warns(scipy.ClusterWarning, match="X looks"):
        assert hierarchy.fclusterdata(S, 2, "maxclust").tolist() == [1, 1, 2, 2]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (S[:2, :2], "distance matrix"),
        (1 - S, "similarities"),
        (np.corrcoef(X), "similarities"),
        (np.tril(S), "one triangle"),
        (S + np.triu(S) / 50, "differ by direction"),
    ],
)
def test_a_doubtful_square_is_read_as_rows_with_a_word(table, words):
    with pytest.warns(scipy.ClusterWarning, match=words):
        assert_same_tree(linkage(table), scipy.linkage(pdist(table)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "table", [X[:4], X[:4] * 1e-70, np.eye(5), np.eye(5, k=1), np.zeros((3, 3))]
)
def test_rows_that_happen_to_be_square_are_rows(table):
    assert_same_tree(linkage(table), scipy.linkage(pdist(table)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("spread", [1, 0.1, 0.01])
def test_float32_rounding_is_allowed_for_in_any_type(spread, dtype):
    square = cosine_distances(spread, dtype)
    pairs = squareform(square, checks=False)
    assert pairs.min() < 0 < square.diagonal().max()
    expected = scipy.linkage(pairs.clip(0), "average")
    assert_same_tree(linkage(square, "average", "precomputed"), expected)
    assert_same_tree(linkage(pairs, "average"), expected)
    assert_same_tree(estimated(square, "precomputed"), expected)
    assert_same_tree(divisive(square, metric="precomputed"), divisive(pairs.clip(0)))
    clean = squareform(pairs.clip(0).astype(float))
    np.testing.assert_allclose(
        widths(square, metric="precomputed"),
        metrics.silhouette_samples(clean, halves(clean), metric="precomputed"),
    )
    assert hierarchy.cophenet(expected, square)[0] > 0.99


@pytest.mark.parametrize(
    "noise", [[1e-5, -1e-5, 0, 0], [7e-4, 0, 0, 5e-4], [-1e-4] * 4, [2.2e-16] * 4]
)
@pytest.mark.parametrize("scale", [1, 1000])
def test_small_noise_on_the_diagonal_is_ignored(noise, scale):
    Z = linkage(scale * (S + np.diag(noise)), "average", "precomputed")
    np.testing.assert_allclose(Z[:, 2], scale * np.array([0.1, 0.2, 0.8]))


@pytest.mark.parametrize(
    ("y", "words"),
    [
        (S * 1e-6 + 5e-7 * np.eye(4), "diagonal"),
        (S + 0.05 * np.eye(4), "diagonal"),
        (S - 0.05 * np.eye(4), "diagonal"),
        (S * 1e-6 + 2e-7 * np.eye(4, k=1), "symmetric"),
        (S + 1e-3 * np.eye(4, k=1), "symmetric"),
        ([-1e-7, 2e-7, 3e-7], "negative"),
        ([-1e-7, 2e-7, 3e-7, 2e-7, 1e-7, 1], "negative"),
        (S - 0.2 * (S == 0.1) - 0.5 * np.eye(4), "-0.1 for observations 0 and 1"),
    ],
)
def test_an_error_that_is_not_small_is_refused(y, words):
    with pytest.raises(ValueError, match=words):
        linkage(y, metric="precomputed")


@pytest.mark.parametrize("method", UNSQUARED)
@pytest.mark.parametrize("n", [2, 4, 60, 700, 3600])
@needs_x86_scipy
def test_negated_similarities_give_scipys_tree(n, method):
    r = np.random.default_rng(n)
    smooth = -1 / (1 + pdist(r.normal(size=(n, 3))))
    # The second has ties, zeros, and the -1 that kernels might take for an error.
    for y in (smooth, (3 * smooth).round() - (n == 2)):
        expected = scipy.linkage(y, method)
        for n_jobs in (1, 3):
            assert_same_tree(linkage(y, method, n_jobs=n_jobs), expected)


@pytest.mark.parametrize("method", UNSQUARED)
def test_negated_similarities_come_in_every_form(method):
    y = -np.array([0.9, 0.2, 0.1, 0.3, 0.2, 0.8])
    Z, square = scipy.linkage(y, method), squareform(y) - np.eye(4)
    assert_same_tree(hierarchy.linkage(y, method), Z)
    assert_same_tree(linkage(square, method, "precomputed"), Z)
    assert_same_tree(linkage(y * 2.0**1023, method), Z * [1, 1, 2.0**1023, 1])
    assert_same_tree(linkage(np.eye(4), method, lambda u, v: u @ square @ v), Z)
    assert_same_tree(estimated(square, "precomputed", method), Z)
    by_height = agglo.AgglomerativeClustering(
        None, metric="precomputed", linkage=method, distance_threshold=-0.5
    )
    for labels in (
        agglo.cut(Z, 2),
        agglo.cut(Z, height=-0.5),
        agglo.cut(Z, agglo.suggest_k(Z)),
        1 - by_height.fit_predict(square),  # numbered as scikit-learn does
    ):
        assert labels.tolist() == [0, 0, 1, 1]
    for tree in (Z, np.array([[0, 1, -1.0, 2]])):
        assert hierarchy.is_valid_linkage(tree) == scipy.is_valid_linkage(tree)
    with pytest.raises(ValueError, match=r"negated similarities.*agglo\.cut"):
        agglo.fcluster(Z, 2, "maxclust")


def test_rounding_above_zero_in_negated_similarities_is_zero():
    assert linkage([-1, 1e-17, 1e-17], "average")[:, 2].tolist() == [-1, 0]


@pytest.mark.parametrize(
    "call",
    [
        lambda: linkage(-np.corrcoef(X), "average", "precomputed"),
        lambda: linkage([-0.9, 0.2, -0.1], "single"),
        *[lambda m=m: linkage(-pdist(X), m) for m in ("ward", "centroid", "median")],
        lambda: divisive(-pdist(X)),
        lambda: silhouette(-pdist(X), halves(X)),
        lambda: widths(X, metric=lambda u, v: -1),
    ],
)
def test_other_negative_distances_are_refused(call):
    with pytest.raises(ValueError, match="negative"):
        call()


@pytest.mark.parametrize("hole", [np.nan, np.inf])
def test_a_function_may_handle_missing_values(hole):
    def known(u, v):
        both = np.isfinite(u) & np.isfinite(v)
        return np.abs(u[both] - v[both]).mean()

    rows = X.copy()
    rows[::3, 0] = rows[1::4, 2] = hole
    y = pdist(rows, known)
    Z = scipy.linkage(y, "average")
    for function in (linkage, hierarchy.linkage, linkage_vector):
        assert_same_tree(function(rows, "average", known), Z)
    assert_same_tree(divisive(rows, metric=known), divisive(y))
    np.testing.assert_allclose(widths(rows, metric=known), silhouette(y, halves(X)))
    np.testing.assert_array_equal(
        hierarchy.fclusterdata(rows, 3, "maxclust", known, method="average"),
        scipy.fcluster(Z, 3, "maxclust"),
    )
    assert_same_tree(
        linkage(rows, "average", known, True), linkage(y, "average", None, True)
    )
    drawn = agglo.plot.heatmap(rows, "average", known, figure=Figure())
    assert_same_tree(drawn.row_linkage, Z)
    model = agglo.AgglomerativeClustering(
        3, metric=lambda a, b=rows: cdist(a, b, known), linkage="average"
    )
    assert_same_tree(model.fit(rows).linkage_matrix_, Z)
    np.testing.assert_array_equal(model.predict(rows), model.labels_)
    with warnings.catch_warnings(action="ignore"):
        for function in (linkage, divisive, widths):
            with pytest.raises(ValueError, match=r"finite.*observations 0 and"):
                function(rows, metric=lambda u, v: np.abs(u - v).sum())
