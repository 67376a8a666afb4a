"""missing="pairwise": the distances, and the errors for pairs that have none."""

import os
import subprocess
import sys
from fractions import Fraction
from importlib.util import find_spec
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial import distance

import agglo
from agglo import _core

METRICS = ("correlation", "spearman", "cosine", "euclidean", "sqeuclidean", "cityblock")
NAN = np.nan


def table(n, d, share, tied=False, seed=0):
    """Any two rows share their first three columns, and neither is constant there."""
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 4, (n, d)).astype(float) if tied else rng.normal(size=(n, d))
    X[:, 3:][rng.random((n, d - 3)) < share] = NAN
    X[:, 0] = X[:, 1] + 1
    return X[:, rng.permutation(d)]


def expected(X, metric):
    if metric in ("correlation", "spearman"):
        method = "pearson" if metric == "correlation" else metric
        return 1 - pd.DataFrame(X.T).corr(method).to_numpy()[np.triu_indices(len(X), 1)]
    found = []
    for x, y in combinations(X, 2):
        shared = ~np.isnan(x + y)
        growth = {"cosine": 0, "euclidean": 0.5}.get(metric, 1)
        value = getattr(distance, metric)(x[shared], y[shared])
        found.append(value / shared.mean() ** growth)
    return np.array(found)


def pairwise(X, metric, **options):
    return agglo.pdist(X, metric, missing="pairwise", **options)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("share", [0, 0.1, 0.5])
@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("shape", [(2, 64), (35, 7), (19, 131)])
def test_distances_are_those_of_the_shared_columns(metric, share, tied, shape):
    X = table(*shape, share, tied)
    kept = X.copy()
    assert_allclose(pairwise(X, metric), expected(X, metric), rtol=1e-12, atol=1e-13)
    assert_array_equal(X, kept)


def test_distances_are_those_of_r():
    X = [[1, 2, NAN, 4, 7], [2, NAN, 5, 5, 1], [0, 3, 3, 9, 3]]
    # dist(X), dist(X, "manhattan") and 1 - cor(t(X), use = "pairwise"), from R 4.
    from_r = {
        "euclidean": [7.958224257542, 7.331439149308, 5.9160797831],
        "cityblock": [13.33333333333, 13.75, 12.5],
        "correlation": [1.240192230708, 0.6495616779748, 0.3896320621069],
        "spearman": [1.5, 0.3675444679663, 0.5],
    }
    for metric, values in from_r.items():
        assert_allclose(pairwise(X, metric), values, rtol=1e-11)


def test_nan_euclidean_is_that_of_scikit_learn_with_its_nan():
    from sklearn.metrics.pairwise import nan_euclidean_distances

    X = np.random.default_rng(0).normal(size=(40, 4))
    X[X < 0] = NAN
    wanted = nan_euclidean_distances(X)[np.triu_indices(40, 1)]
    assert np.isnan(wanted).any()
    assert_allclose(agglo.pdist(X, "nan_euclidean"), wanted, atol=1e-12)
    with pytest.raises(ValueError, match="undefined"):
        agglo.linkage(X, "average", "nan_euclidean")


@pytest.mark.parametrize("metric", METRICS)
def test_blocks_and_threads_change_no_bit(metric):
    X = table(70, 20_000, 0.2)  # wide enough for several blocks in a row
    found = pairwise(X, metric, n_jobs=1)
    assert_array_equal(pairwise(X, metric, n_jobs=3), found)
    ends = [69, 0, 33]
    square = distance.squareform(found)[np.ix_(ends, ends)]
    assert_array_equal(pairwise(X[ends], metric), distance.squareform(square))
    assert_allclose(pairwise(X[ends], metric), expected(X[ends], metric), rtol=1e-11)


EVERY_METRIC = f"""
import hashlib, numpy as np, agglo
r = np.random.default_rng(0)
X = np.where(r.random((45, 150)) < 0.3, np.nan, r.normal(size=(45, 150)).round(1))
X[::2, :100], X[1::2, :100] = X[::2, :100] + 1e9, np.nan  # pairs to measure again
found = [agglo.pdist(X, metric, missing="pairwise") for metric in {METRICS}]
found.append(agglo.pdist(r.uniform(-1.5, 1.5, (45, 2)), "haversine"))
print(hashlib.sha256(np.array(found).tobytes()).hexdigest())
"""


def test_the_cpu_changes_no_bit():
    module = "agglo._core.distance.from_incomplete"
    built = [level for level in _core.USABLE_LEVELS if find_spec(f"{module}_{level}")]
    if len(built) < 2:
        pytest.skip("only one instruction set is built")
    command = [sys.executable, "-c", EVERY_METRIC]
    digests = {
        subprocess.check_output(command, env=os.environ | {"AGGLO_CPU": level})
        for level in built
    }
    assert len(digests) == 1


def exact_correlation(x, y):
    shared = ~np.isnan(x + y)
    a, b = (np.array([Fraction(value) for value in row[shared]]) for row in (x, y))
    a, b = a - a.mean(), b - b.mean()
    return np.sign(a @ b) * float((a @ b) ** 2 / ((a @ a) * (b @ b))) ** 0.5


@pytest.mark.parametrize("kind", ["large mean", "outliers", "two levels", "scales"])
def test_correlation_loses_no_digits(kind):
    X = table(9, 24, 0.3)
    if kind == "large mean":
        X += 1e12
    elif kind == "outliers":
        X[::2, 5], X[1::2, 5] = -1e200, NAN
    elif kind == "two levels":
        X[::2, :18] += 1e9
        X[1::2, :18], X[:, 18:] = NAN, table(9, 6, 0)
    else:
        X *= np.logspace(-300, 300, 9)[:, None]
    wanted = [1 - exact_correlation(x, y) for x, y in combinations(X, 2)]
    assert_allclose(pairwise(X, "correlation"), wanted, atol=1e-12)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine"])
@pytest.mark.parametrize("scale", [2.0**-900, 2.0**900])
def test_extreme_scales_neither_overflow_nor_vanish(metric, scale):
    X = table(9, 12, 0.3)
    growth = 1 if metric == "cosine" else scale
    assert_array_equal(pairwise(X * scale, metric), pairwise(X, metric) * growth)


@pytest.mark.parametrize("metric", METRICS)
def test_complete_rows_give_the_same_bits_with_the_option(metric):
    X = table(30, 9, 0)
    assert_array_equal(pairwise(X, metric), agglo.pdist(X, metric))


def test_every_library_marks_missing_values_in_its_own_way():
    X = table(12, 9, 0.3, tied=True)
    frame = pd.DataFrame(X).rename(columns=str)
    forms = [
        *(frame.astype(dtype) for dtype in ("Int64", "Float32", "float64[pyarrow]")),
        frame.astype("Int64").astype(object),
        np.ma.array(np.nan_to_num(X).astype(int), mask=np.isnan(X)),
        np.where(np.isnan(X), None, X).tolist(),
        X.astype(np.float16),
        np.asfortranarray(X),
        pytest.importorskip("polars").from_pandas(frame.astype("Int64")),
    ]
    for form in forms:
        assert_array_equal(pairwise(form, "correlation"), pairwise(X, "correlation"))
        assert_array_equal(
            agglo.linkage(form, "average", "cityblock", missing="pairwise"),
            agglo.linkage(pairwise(X, "cityblock"), "average"),
        )


@pytest.mark.parametrize(
    ("metric", "row", "message"),
    [
        ("euclidean", [NAN, NAN, NAN, 1, 2], "rows 1 and 2 of .: no value is present"),
        ("correlation", [NAN, NAN, 3, 1, 2], "rows 1 and 2 of .: only one value"),
        (
            "correlation",
            [0.1, 0.1, 0.1, 1, 2],
            "3 values, and those of row 2 are all eq",
        ),
        (
            "spearman",
            [0.1, 0.1, 0.1, 1, 2],
            "3 values, and those of row 2 are all equal",
        ),
        ("cosine", [0, 0, NAN, 1, 2], "2 values, and those of row 2 are all zero"),
        ("cityblock", [NAN] * 5, "row 2 of ., whose values are all missing"),
        ("spearman", [4, 4, NAN, 4, 4], "row 2 of ., whose values are all equal"),
        ("cosine", [1, 2, NAN, -np.inf, 4], "infinity at row 2, column 3"),
    ],
)
def test_a_pair_without_a_distance_is_named(metric, row, message):
    X = [[1, 5, 2, 4, 3], [3, 1, 2, NAN, NAN], row]
    options = {"metric": metric, "missing": "pairwise"}
    for call in (
        lambda: agglo.pdist(X, **options),
        lambda: agglo.linkage(X, **options),
        lambda: agglo.linkage(X, connectivity=np.ones((3, 3)), **options),
        lambda: agglo.silhouette(X, [1, 1, 0], **options),
    ):
        with pytest.raises(ValueError, match=message):
            call()


def test_the_error_gives_the_labels_of_a_frame():
    frame = pd.DataFrame([[1, NAN], [1, 2], [NAN, 2]], index=["{a}", "b", "c"])
    with pytest.raises(ValueError, match=r"rows 0 \('\{a\}'\) and 2 \('c'\)"):
        agglo.linkage(frame, missing="pairwise")


@pytest.mark.parametrize("call", [agglo.linkage, agglo.divisive, agglo.linkage_vector])
def test_the_error_for_nan_offers_the_option_where_it_applies(call):
    X = table(5, 6, 0.5)
    with pytest.raises(ValueError, match=r'missing value.*missing="pairwise"'):
        call(X, metric="spearman")
    with pytest.raises(ValueError, match=r"drop or fill it\.$"):
        call(X, metric="canberra")


@pytest.mark.parametrize("call", [agglo.linkage, agglo.pdist])
def test_the_option_is_checked(call):
    X = table(5, 6, 0)
    with pytest.raises(ValueError, match="not 'pairwize'"):
        call(X, missing="pairwize")
    with pytest.raises(ValueError, match="not with 'chebyshev'"):
        call(X, metric="chebyshev", missing="pairwise")
    with pytest.raises(ValueError, match=r"with the options \['w'\]"):
        call(X, missing="pairwise", w=np.ones(6))
    assert_array_equal(
        call(X, metric="canberra", missing=None), call(X, metric="canberra")
    )


@pytest.mark.parametrize("metric", METRICS)
def test_every_function_gives_what_it_gives_on_the_distances(metric):
    X = table(60, 11, 0.3)
    d, labels = pairwise(X, metric), np.arange(60) % 4
    weights, chain = 1 + labels, np.eye(60, k=1) + np.eye(60, k=7)
    Z = agglo.linkage(d, "complete")
    for call in (
        lambda y, **how: agglo.linkage(y, "single", **how),
        lambda y, **how: agglo.linkage(y, "average", weights=weights, **how),
        lambda y, **how: agglo.linkage(y, "complete", max_height=Z[40, 2], **how),
        lambda y, **how: agglo.linkage(y, "average", optimal_ordering=True, **how),
        lambda y, **how: agglo.linkage(y, "average", connectivity=chain, **how)[:, 2],
        lambda y, **how: agglo.divisive(y, **how),
        lambda y, **how: agglo.silhouette(y, labels, **how),
        lambda y, **how: agglo.medoids(y, labels, **how),
        lambda y, **how: agglo.audit(Z, y, "average", **how).ratios,
        lambda y, **how: agglo.dynamic_cut(Z, y, min_size=4, deep_split=4, **how),
    ):
        assert_allclose(call(X, metric=metric, missing="pairwise"), call(d), atol=1e-13)


@pytest.mark.parametrize("metric", ["spearman", "euclidean"])
def test_groups_are_found_and_confirmed_despite_missing_values(metric):
    centres = np.random.default_rng(1).normal(size=(3, 40)) * 3
    X, how = table(45, 40, 0.2) + centres.repeat(15, axis=0), {"missing": "pairwise"}
    Z = agglo.linkage(X, "average", metric, **how)
    assert agglo.suggest_k(Z, "auto", y=X, metric=metric, **how).k == 3
    assert agglo.stability(X, 3, "average", metric, n_boot=5, **how).jaccard.min() == 1
    support = agglo.support(X, "average", metric, n_boot=30, **how)
    assert_array_equal(support.Z, Z)
    assert support.bp[Z[:, 3] == 15].min() > 0.9


def test_fclusterdata_takes_the_option():
    X = table(40, 8, 0.3)
    wanted = hierarchy.fcluster(
        hierarchy.single(expected(X, "euclidean")), 9, "maxclust"
    )
    found = agglo.hierarchy.fclusterdata(X, 9, "maxclust", missing="pairwise")
    assert_array_equal(found, wanted)


def test_ward_takes_the_scaled_euclidean_distances():
    X = table(40, 8, 0.3)
    wanted = agglo.linkage(expected(X, "euclidean"), "ward")
    assert_allclose(agglo.linkage(X, "ward", missing="pairwise"), wanted)
    assert_allclose(agglo.linkage(X, "ward", "nan_euclidean"), wanted)


@pytest.mark.parametrize("method", ["ward", "centroid", "median"])
def test_an_audit_finds_the_heights_of_centroids_without_coordinates(method):
    X = table(40, 8, 0.3)
    Z = hierarchy.linkage(expected(X, "euclidean"), method)
    found = agglo.audit(Z, X, method, missing="pairwise", n_samples=30)
    assert_allclose(found.heights, Z[found.merges, 2])
    assert found.exact == 1
    assert agglo.audit(Z, X[::-1], method, missing="pairwise").exact < 0.2


def test_what_needs_coordinates_refuses_missing_values():
    X = table(9, 8, 0.3)
    with pytest.raises(ValueError, match="missing values need the distance matrix"):
        agglo.linkage(X, "ward", missing="pairwise", algorithm="tree")
    with pytest.raises(ValueError, match="no value may be missing"):
        agglo.linkage(X, "ward", missing="pairwise", connectivity=np.eye(9, k=1))


def test_only_adjacent_rows_need_a_distance():
    X = [[1, NAN], [2, 3], [NAN, 7]]
    Z = agglo.linkage(
        X, "single", "cityblock", connectivity=np.eye(3, k=1), missing="pairwise"
    )
    assert Z[:, 2].tolist() == [2, 8]


@pytest.mark.parametrize("call", [agglo.linkage, agglo.pdist])
def test_sparse_rows_are_refused_since_their_blanks_are_zeros(call):
    with pytest.raises(ValueError, match="needs a dense table"):
        call(sparse.eye_array(4, 9), missing="pairwise")


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "cityblock", "jaccard"])
@pytest.mark.parametrize("density", [0.1, 0.6])
def test_sparse_pdist_gives_nan_where_dense_pdist_does(metric, density):
    X = sparse.random_array((20, 50), density=density, rng=0).toarray()
    X[[0, 7, 7, 19], [3, 3, 8, 1]] = NAN
    assert_allclose(agglo.pdist(sparse.csr_array(X), metric), distance.pdist(X, metric))
