"""The mixed method, and its choice of k."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import is_valid_linkage
from scipy.spatial.distance import pdist

import agglo
from support import reference, reference_file


def groups_at(centres, n, seed=0):
    centres = np.asarray(centres, float)
    noise = np.random.default_rng(seed).normal(size=(n, centres.shape[1]))
    return centres[np.arange(n) % len(centres)] + noise


def test_matches_r():
    case = reference("kmeans")["mixed"]
    X = pd.read_csv(reference_file(case["input"])).select_dtypes("float")
    options = {"init": X.iloc[case["start_rows"]], "algorithm": "lloyd"}
    before = agglo.mixed(X, case["k"], consolidate=False, **options)
    assert before.leaf_sizes.tolist() == case["pre"]["size"]
    np.testing.assert_allclose(before.Z[:, :3], np.array(case["tree"]["Z"])[:, :3])
    assert (before.labels + 1).tolist() == case["labels_before"]
    after, expected = agglo.mixed(X, case["k"], **options), case["consolidated"]
    assert (after.labels + 1).tolist() == expected["cluster"]
    np.testing.assert_allclose(after.centers, expected["centers"])
    np.testing.assert_allclose(after.withinss, expected["withinss"])


@pytest.mark.parametrize("n", [120, 30_000])
@pytest.mark.parametrize(
    "centres",
    [
        [[0], [9]],
        [[0, 0, 0], [6, 6, 0]],
        [[0, 0], [12, 0], [100, 0]],
        [[0, 0], [12, 0], [0, 60], [12, 60]],
        15 * np.eye(7),
    ],
)
def test_finds_plain_groups(centres, n):
    result = agglo.mixed(groups_at(centres, n))
    assert result.k == result.suggestion.k == len(centres)
    assert np.ptp(result.sizes) <= 2


@pytest.mark.parametrize("k", [5, 6, 7, 8])
@pytest.mark.parametrize("d", [2, 5, 20])
def test_finds_groups_at_uneven_distances(k, d):
    for seed in range(5):
        centres = np.random.default_rng(seed).uniform(size=(k, d))
        X = groups_at(centres * 8 / pdist(centres).min(), 600, seed)
        assert agglo.mixed(X).k == k


def test_one_cloud_has_no_groups():
    rng = np.random.default_rng(0)
    for X in rng.normal(size=(2000, 2)) * [5, 1], rng.random((2000, 1)):
        assert agglo.mixed(X).suggestion.verdict == "none"


@pytest.mark.parametrize("n", [500, 30_000])
@pytest.mark.parametrize("consolidate", [True, False])
def test_result_describes_its_labels(n, consolidate):
    X, w = groups_at(2 * np.eye(3), n), np.random.default_rng(0).uniform(1, 2, n)
    options = {"weights": w, "consolidate": consolidate, "max_iter": 2000}
    first = agglo.mixed(X, 3, **options)
    result = first.recut(5)
    afresh = agglo.mixed(X, 5, **options)
    np.testing.assert_array_equal(result.labels, afresh.labels)
    np.testing.assert_array_equal(result.predict(X), result.labels)
    assert result.Z is first.Z and is_valid_linkage(result.Z)
    for c in range(5):
        rows, shares = X[result.labels == c], w[result.labels == c]
        mean = np.average(rows, 0, shares)
        np.testing.assert_allclose(result.centers[c], mean)
        assert result.sizes[c] == len(rows)
        assert result.withinss[c] == pytest.approx(shares @ ((rows - mean) ** 2).sum(1))


def test_the_unit_of_the_weights_does_not_matter():
    X = groups_at(9 * np.eye(5), 300)
    assert agglo.mixed(X, weights=np.full(300, 1e-3)).k == 5


@pytest.mark.parametrize("repeats", [1, 10_000])
def test_few_distinct_rows_become_the_leaves(repeats):
    X = np.repeat([[0.0], [1], [10], [11]], repeats, axis=0) + 1.7e9
    result = agglo.mixed(X, 2)
    assert len(result.Z) == 3 and result.sizes.tolist() == [2 * repeats] * 2
    assert result.recut(1).inertia == result.totss
    with pytest.raises(ValueError, match="only 4 distinct rows"):
        agglo.mixed(X, 5)


def test_a_pickle_predicts_but_holds_no_rows():
    X = groups_at(9 * np.eye(20), 2000)
    data = pickle.dumps(result := agglo.mixed(X))
    assert len(data) < X.nbytes / 5
    np.testing.assert_array_equal(pickle.loads(data).predict(X), result.labels)
    with pytest.raises(ValueError, match="pickle"):
        pickle.loads(data).recut(2)


def test_bad_arguments_are_named():
    X = groups_at([[0]], 50)
    with pytest.raises(ValueError, match="n_centers is only 4"):
        agglo.mixed(X, 5, n_centers=4)
    with pytest.raises(ValueError, match="n_centers is 60"):
        agglo.mixed(X, n_centers=60)
    with pytest.raises(TypeError, match="tolerance"):
        agglo.mixed(X, tolerance=0)


def test_recut_refuses_rows_that_were_scaled_in_place():
    rows = np.random.default_rng(0).normal(size=(500, 2))
    result = agglo.mixed(rows, 3)
    rows[:, 1] *= 100
    with pytest.raises(ValueError, match="changed since the fit"):
        result.recut(4)
