"""Starts on small tables, which threads make without the Python loop."""

import numpy as np
import pytest

import agglo
from agglo.partition import driver
from support.platforms import interrupted_after


def table(n, d):
    rng = np.random.default_rng(d)
    return rng.normal(size=(n, d)) + rng.normal(size=(5, d))[np.arange(n) % 5]


@pytest.mark.parametrize("fit", [agglo.kmeans, agglo.kmedians])
@pytest.mark.parametrize(
    ("n", "d", "k", "options"),
    [
        (300, 5, 8, {"n_init": 25}),
        (1300, 2, 40, {}),
        (200, 601, 6, {"n_init": 4}),
        (400, 17, 5, {"tol": 0.01, "weights": np.arange(400) % 3 + 0.5}),
        (400, 8, 7, {"max_iter": 2}),
        (60, 1, 9, {"max_iter": 10**30}),
    ],
)
def test_threads_find_what_one_start_after_another_finds(
    fit, n, d, k, options, monkeypatch
):
    X = table(n, d)
    results = [fit(X, k, n_jobs=jobs, **options) for jobs in (1, 3)]
    monkeypatch.setattr(driver, "_MOST_SHORT_STEPS", 5)  # longer starts are made again
    results.append(fit(X, k, n_jobs=3, **options))
    monkeypatch.setattr(driver, "_SHORT_STEP", 0)
    expected = fit(X, k, n_jobs=1, **options)
    for result in results:
        for field in ["labels", "centers", "withinss", "totss", "n_iter", "converged"]:
            np.testing.assert_equal(getattr(result, field), getattr(expected, field))


@pytest.mark.parametrize("fit", [agglo.kmeans, agglo.kmedians])
def test_ctrl_c_stops_the_starts_of_every_thread(fit):
    with interrupted_after(0.05):
        fit(table(2000, 3), 9, n_init=10**9, n_jobs=3)  # which would take days


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("n", [1, 2, 7, 64, 501, 2000, 2001])
def test_medians_are_exact_for_any_distribution(n, dtype):
    rng = np.random.default_rng(n)
    x = rng.normal(size=(n, 12))
    sentinels = np.where(x > 1, -1e30, x)
    X = np.hstack([x, x.round(), x > 0, np.exp(15 * x), sentinels, 1 / x[:, 1:] ** 3])
    X = X.astype(dtype)
    for weights in (np.ones(n, int), rng.integers(1, 4, n)):
        centre = agglo.kmedians(X, 1, init=X[:1], weights=weights).centers[0]
        repeated = X.astype(float).repeat(weights, axis=0)
        np.testing.assert_array_equal(centre, np.median(repeated, axis=0))


@pytest.mark.parametrize("d", [3, 20])
def test_the_default_leaves_no_single_move_that_helps(d):
    X = table(500, d)
    result = agglo.kmeans(X, 12)
    costs = np.square(X[:, np.newaxis] - result.centers).sum(axis=2)
    own, sizes = (range(500), result.labels), result.sizes
    saving = costs[own] * (sizes / np.maximum(sizes - 1, 1))[result.labels]
    price = costs * sizes / (sizes + 1)
    price[own] = np.inf
    assert (price.min(axis=1) >= saving * (1 - 1e-9)).all()
