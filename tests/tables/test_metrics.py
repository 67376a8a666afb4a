"""The metrics and names that SciPy lacks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.cluster import hierarchy
from scipy.spatial import distance
from sklearn.metrics.pairwise import haversine_distances

import agglo
from support.platforms import needs_x86_scipy


def places(n, seed=0):
    rng = np.random.default_rng(seed)
    return np.column_stack(
        [np.arcsin(rng.uniform(-1, 1, n)), rng.uniform(-3.2, 6.2, n)]
    )


def great_circles(X):
    return haversine_distances(X)[np.triu_indices(len(X), 1)]


@pytest.mark.parametrize("shape", [(30, 12), (3, 2000)])
@pytest.mark.parametrize("dtype", [int, np.float32, bool])
def test_spearman_gives_tied_values_their_mean_rank(shape, dtype):
    X = np.random.default_rng(0).integers(0, 3, shape).astype(dtype)
    X[:, :2] = 0, 1
    wanted = 1 - stats.spearmanr(X.T).statistic[np.triu_indices(len(X), 1)]
    assert_allclose(agglo.pdist(X, "spearman"), wanted, atol=1e-14)


@pytest.mark.parametrize("algorithm", ["matrix", "lists"])
def test_spearman_is_the_correlation_of_ranks_on_any_route(algorithm):
    X = np.random.default_rng(0).normal(size=(200, 30))
    wanted = hierarchy.linkage(stats.rankdata(X, axis=1), "average", "correlation")
    assert_allclose(
        agglo.linkage(X, "average", "spearman", algorithm=algorithm), wanted
    )


def test_spearman_treats_bad_rows_as_correlation_does():
    X = [[1, 2, 3], [np.inf, 1, 2], [5, 5, 5], [1, np.nan, 2]]
    assert_allclose(agglo.pdist(X, "spearman"), [1.5, *[np.nan] * 5])
    with pytest.raises(ValueError, match="spearman distance is undefined for row 1"):
        agglo.linkage(X[::2], metric="spearman")


def test_haversine_is_that_of_scikit_learn():
    X = places(150)
    assert_allclose(agglo.pdist(X, "haversine"), great_circles(X), rtol=1e-12)
    street = [0.85, 0.04] + X / 1e6  # a few metres apart
    assert_allclose(agglo.pdist(street, "haversine"), great_circles(street), atol=1e-15)


def test_haversine_knows_the_poles_and_the_date_line():
    X = np.radians([[90, 0], [90, 77], [-90, 0], [0, 180], [0, -180]])
    quarters = [0, 2, 1, 1, 2, 1, 1, 1, 1, 0]
    assert_allclose(agglo.pdist(X, "haversine"), np.multiply(quarters, np.pi / 2))


@pytest.mark.parametrize("method", ["single", "complete", "average"])
def test_trees_of_places_are_those_of_their_distances(method):
    X = places(2100)  # enough for a k-d tree
    d = agglo.pdist(X, "haversine")
    assert_allclose(agglo.linkage(X, method, "haversine"), hierarchy.linkage(d, method))
    for options in (
        {"max_height": 0.05},
        {"connectivity": np.eye(2100, k=1, dtype=bool)},
    ):
        found = agglo.linkage(X, method, "haversine", **options)
        assert_allclose(found[:, 2], agglo.linkage(d, method, **options)[:, 2])


def test_single_linkage_of_places_takes_a_k_d_tree():
    X = places(300)
    Z = agglo.linkage(X, "single", "haversine", algorithm="tree")
    assert_allclose(Z, hierarchy.linkage(great_circles(X), "single"))
    assert agglo.audit(Z, X, "single", "haversine").exact == 1


@pytest.mark.parametrize("call", [agglo.pdist, agglo.linkage])
def test_degrees_are_refused(call):
    with pytest.raises(ValueError, match=r"48.9 at row 1, column 0.*latitude.*radians"):
        call([[0.2, 0.3], [48.9, 2.4]], metric="haversine")
    with pytest.raises(ValueError, match=r"103.8 at row 0, column 1.*longitude"):
        call([[1.35, 103.8], [1.3, 103.9]], metric="haversine")
    with pytest.raises(ValueError, match="two columns"):
        call(np.ones((4, 3)), metric="haversine")


@pytest.mark.parametrize(
    ("alias", "name"), [("pearson", "correlation"), ("Tanimoto", "jaccard")]
)
@needs_x86_scipy
def test_an_alias_gives_the_result_of_its_metric(alias, name):
    X = np.random.default_rng(0).integers(0, 2, (20, 30))
    assert_array_equal(agglo.pdist(X, alias), distance.pdist(X, name))
    assert_array_equal(
        agglo.linkage(X, metric=alias), hierarchy.linkage(X, metric=name)
    )


@pytest.mark.parametrize("call", [agglo.pdist, agglo.linkage, agglo.divisive])
def test_an_unknown_name_suggests_the_nearest(call):
    X = places(4)
    with pytest.raises(ValueError, match="Did you mean 'spearman'"):
        call(X, metric="spearmann")
    with pytest.raises(ValueError, match="Did you mean 'correlation'"):
        call(X, metric="corr")
    with pytest.raises(ValueError, match=r"agglo\.gower"):
        call(X, metric="gower")
    with pytest.raises(ValueError, match="The metrics are braycurtis, "):
        call(X, metric="xyz")


def test_the_patch_leaves_new_names_and_options_to_scipy():
    with agglo.patch():
        for name in ("spearman", "pearson", "haversine", "nan_euclidean"):
            with pytest.raises(ValueError, match="Unknown Distance Metric"):
                distance.pdist(places(4), name)
        with pytest.raises(TypeError):
            distance.pdist(places(4), missing="pairwise")
