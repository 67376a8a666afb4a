"""k-means and the mixed method on Dask, against the same calls in memory."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import agglo

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

WORKER_BYTES = 480 * 2**20


def blobs(n, d=4, seed=0):
    centres = np.random.default_rng(0).normal(scale=2, size=(5, d))
    return np.random.default_rng(seed).normal(size=(n, d)) + centres[np.arange(n) % 5]


X = blobs(12_000)
FRAME = pd.DataFrame(X, columns=[*"abcd"], index=np.arange(len(X)) * 3)


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # its health page
        memory_limit=WORKER_BYTES,
    ) as started:
        yield started


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as connected:
        connected.wait_for_workers(2)
        yield connected


def assert_same(result, expected):
    np.testing.assert_array_equal(result.labels.compute(), expected.labels)
    np.testing.assert_array_equal(result.centers, expected.centers)
    np.testing.assert_array_equal(result.sizes, expected.sizes)
    np.testing.assert_allclose(result.withinss, expected.withinss, rtol=1e-12)
    assert result.totss == pytest.approx(expected.totss, rel=1e-12)


CHUNKINGS = {
    "one": lambda: da.from_array(X, -1),
    "uneven and empty": lambda: da.from_array(X, ((0, 1, 7000, 0, 4999), 4)),
    "columns": lambda: da.from_array(X, (5000, 3)),
    "unknown": lambda: (A := da.from_array(X, (5000, 3)))[A[:, 0] < 99],
    "persisted": lambda: da.from_array(X, (300, 4)).persist(),
    "frame": lambda: dd.from_pandas(FRAME, 3),
    "persisted frame": lambda: dd.from_pandas(FRAME, 3).persist(),
}


@pytest.mark.parametrize("chunking", CHUNKINGS)
def test_any_chunking_gives_the_labels_of_memory(client, chunking):
    start = np.vstack([X[:6], [[100] * 4]])  # the last starts empty
    result = agglo.kmeans(CHUNKINGS[chunking](), 7, init=start, max_iter=5)
    assert dask.is_dask_collection(result.labels)
    assert_same(result, agglo.kmeans(X, 7, init=start, max_iter=5))


@pytest.mark.parametrize("scheduler", ["threads", "synchronous"])
@pytest.mark.parametrize("fit", [agglo.kmeans, agglo.mixed])
@pytest.mark.parametrize("n", [300, 40_000])
def test_defaults_give_the_result_of_memory(scheduler, fit, n):
    rows = blobs(n).astype(np.float32)
    with dask.config.set(scheduler=scheduler):
        assert_same(fit(da.from_array(rows, (n // 3, 4)), 5), fit(rows, 5))


@pytest.mark.parametrize(
    "shape, options",
    [((900, 4), {"max_iter": 1}), ((900, 4), {"tol": 0.1}), ((40, 3000), {})],
)
def test_a_small_table_takes_the_steps_of_memory(shape, options):
    rows = np.random.default_rng(0).normal(size=shape)
    result = agglo.kmeans(da.from_array(rows, (30, -1)), 6, **options)
    assert_same(result, expected := agglo.kmeans(rows, 6, **options))
    assert (result.n_iter, result.converged) == (expected.n_iter, expected.converged)


def test_a_small_table_breaks_ties_as_in_memory():
    grid = np.indices((6, 6)).reshape(2, -1).T.astype(float)
    for seed in range(8):
        result = agglo.kmeans(da.from_array(grid, (20, 2)), 5, random_state=seed)
        assert_same(result, agglo.kmeans(grid, 5, random_state=seed))


@pytest.mark.parametrize("scheduler", ["threads", None])
@pytest.mark.parametrize("is_frame", [False, True])
def test_small_chunks_that_share_tasks_give_the_result_of_memory(
    client, monkeypatch, scheduler, is_frame
):
    from agglo.partition import chunks, reduction

    monkeypatch.setattr(reduction, "CPU_COUNT", 2)
    weights, options = 1 + X[:, 0] ** 2, {"max_iter": 2}
    with dask.config.set({"scheduler": scheduler} if scheduler else {}):
        rows = dd.from_pandas(FRAME, 30) if is_frame else da.from_array(X, (400, 4))
        rows = (rows + 0).persist()
        result = agglo.kmeans(rows, 5, weights=weights, **options)
        assert_same(result, agglo.kmeans(X, 5, weights=weights, **options))
        nodes = reduction._nodes_of(chunks.chunks_of(rows))
        assert len(reduction._group(nodes, in_order=False)) < len(nodes) / 2


def test_mixed_recuts_and_predicts_on_a_frame(client):
    frame = dd.from_pandas(FRAME, 3)
    result = agglo.mixed(frame, consolidate=False).recut(3)
    labels = result.labels.compute()
    assert labels.index.equals(FRAME.index) and result.columns == [*"abcd"]
    np.testing.assert_array_equal(np.bincount(labels), result.sizes)
    np.testing.assert_array_equal(result.predict(X), labels)
    assert result.predict(frame[[*"dcba"]]).compute().equals(labels)


@pytest.mark.parametrize(
    "wrap", [np.asarray, da.from_array, lambda w: dd.from_pandas(pd.Series(w), 5)]
)
def test_weights_follow_their_rows(wrap):
    w = np.random.default_rng(0).uniform(0.1, 3, len(X))
    options = {"init": X[:4], "max_iter": 3}
    result = agglo.kmeans(
        CHUNKINGS["uneven and empty"](), 4, weights=wrap(w), **options
    )
    assert_same(result, agglo.kmeans(X, 4, weights=w, **options))


def merged():
    """Return a lazy merge, whose weights depend on its rows, and the right mean."""
    frame = FRAME.assign(key=np.arange(len(X)) % 50, w=np.exp(FRAME["a"] / 2))
    other = dd.from_pandas(pd.DataFrame({"key": range(50), "z": 1.0}), 4)
    table = dd.from_pandas(frame, 6).merge(other, on="key", broadcast=False)
    return table, np.average(X[:, :2], axis=0, weights=frame["w"])


@pytest.mark.parametrize(
    ("scheduler", "form"),
    [
        *[("threads", form) for form in ("frame", "sorted", "array")],
        ("synchronous", "frame"),
        ("cluster", "frame"),
    ],
)
def test_weights_stay_with_rows_that_are_shuffled(request, scheduler, form):
    active = request.getfixturevalue("client") if scheduler == "cluster" else scheduler
    with dask.config.set(scheduler=active):
        table, mean = merged()
        table = table.sort_values("key") if form == "sorted" else table
        rows, weights = table[["a", "b"]], 2 * table["w"]
        if form == "array":
            both = table[["a", "b", "w"]].to_dask_array()
            rows, weights = both[:, :2], both[:, 2]
        result = agglo.kmeans(rows, 1, weights=weights, init=[[0, 0]])
        np.testing.assert_allclose(result.centers[0], mean, rtol=1e-12)
        if form == "frame":
            result = agglo.mixed(
                rows, 2, weights=weights, max_iter=1, consolidate=False
            )
            found = np.average(result.centers, axis=0, weights=result.weights)
            np.testing.assert_allclose(found, mean, rtol=1e-12)
            assert agglo.kmeans(rows, 1, init=[[0, 0]]).sizes == len(X)


@pytest.mark.parametrize("scheduler", ["threads", "cluster"])
def test_weights_that_a_shuffle_separates_from_their_rows_are_refused(
    request, scheduler
):
    if scheduler == "cluster":
        request.getfixturevalue("client")
    table = merged()[0]
    rows, weights = table[["a", "b"]], table["w"]
    for pair in [
        (rows, np.ones(len(X))),
        (rows, weights.to_dask_array()),
        (rows.to_dask_array(), weights),
        (rows.to_dask_array(), weights.to_dask_array()),
        (X, weights),
    ]:
        assert "shuffle" in message_of(agglo.kmeans, pair[0], 1, weights=pair[1])
    for estimator in agglo.KMeans(1), agglo.KMedians(1), agglo.MixedClustering(2):
        assert "shuffle" in message_of(estimator.fit, X, sample_weight=weights)


@pytest.mark.parametrize("wrap", [lambda w: w, lambda w: dd.from_pandas(w, 3)])
def test_weights_follow_the_labels_of_shuffled_rows(wrap):
    weights = np.exp(FRAME["a"] / 2)
    rows = dd.from_pandas(FRAME, 6).shuffle("b")
    result = agglo.kmeans(rows, 1, weights=wrap(weights), init=X[:1])
    mean = np.average(X, axis=0, weights=weights)
    np.testing.assert_allclose(result.centers[0], mean, rtol=1e-12)


def test_weights_may_come_from_parquet(tmp_path):
    frame = FRAME.assign(w=np.exp(FRAME["a"] / 2), unused=0.5)
    dd.from_pandas(frame, 6).to_parquet(tmp_path)
    table, options = dd.read_parquet(tmp_path), {"init": X[:4], "max_iter": 3}
    expected = agglo.kmeans(X, 4, weights=frame["w"], **options)
    for rows in table[[*"abcd"]], dd.from_pandas(FRAME, 5), da.from_array(X, 5000):
        assert_same(agglo.kmeans(rows, 4, weights=table["w"], **options), expected)
    assert_same(
        agglo.mixed(table[[*"abcd"]], weights=table["w"]),
        agglo.mixed(X, weights=frame["w"]),
    )


@pytest.mark.parametrize(
    "wrap", [pd.Series, lambda w: dd.from_pandas(w, 4, sort=False)]
)
def test_a_series_of_weights_is_matched_by_its_index(wrap):
    w, options = np.exp(FRAME["a"] / 2), {"init": X[:4], "max_iter": 3}
    rows, expected = dd.from_pandas(FRAME, 3), agglo.kmeans(X, 4, weights=w, **options)
    for weights in w, w.sort_values():
        assert_same(agglo.kmeans(rows, 4, weights=wrap(weights), **options), expected)
    others = wrap(w.set_axis(w.index + 1))
    assert "by its index" in message_of(agglo.kmeans, rows, 4, weights=others)


def test_a_chunk_that_appears_twice_keeps_its_own_weights():
    half, w = da.from_array(X, -1).persist(), np.linspace(1, 9, 2 * len(X))
    options = {"init": X[:4], "max_iter": 3, "weights": w}
    with dask.config.set(scheduler="synchronous"):
        result = agglo.kmeans(da.concatenate([half, half]), 4, **options)
    assert_same(result, agglo.kmeans(np.vstack([X, X]), 4, **options))


def message_of(call, *args, **options):
    with pytest.raises(ValueError) as caught:
        call(*args, **options)
    return str(caught.value)


def test_bad_input_gets_the_errors_of_memory():
    holed, worded = FRAME.copy(), FRAME.astype({"b": object})
    holed.iloc[9000, 2], worded.iloc[9001, 1] = np.nan, "many"
    for bad in holed, worded, FRAME[:0], FRAME[:2], FRAME * 0, FRAME * 1e200:
        expected = message_of(agglo.kmeans, bad, 3)
        assert message_of(agglo.kmeans, dd.from_pandas(bad, 3), 3) == expected
    assert message_of(agglo.kmeans, da.ones(5), 3) == message_of(
        agglo.kmeans, [1] * 5, 3
    )

    weights = np.where(np.arange(len(X)) == 9000, -1.0, 1)
    rows = CHUNKINGS["columns"]()
    assert "row 9000" in message_of(agglo.kmeans, rows, 3, weights=da.asarray(weights))
    predict = agglo.kmeans(X, 3).predict
    lazy = predict(da.from_array(holed.to_numpy(), 5000))
    assert message_of(lazy.compute) == message_of(predict, holed.to_numpy())
    lazy = predict(dd.from_pandas(holed, 3))
    assert "chunk 2" in (text := message_of(lazy.compute)) and "row 1000" in text


def test_what_cannot_run_is_refused_by_name():
    rows = CHUNKINGS["one"]()
    assert "hartigan" in message_of(agglo.kmeans, rows, 3, algorithm="hartigan")
    assert "kmedians" in message_of(agglo.kmedians, rows, 3)
    assert "elbow" in message_of(agglo.elbow, rows)
    assert "silhouette" in message_of(agglo.silhouette, rows, [0, 1])


def test_workers_keep_nothing_after_a_run(client):
    def kept():
        from agglo.partition import workers

        return len(workers._progress)

    rows = da.from_array(X, (6000, 4)).persist()
    distributed.wait(rows)
    agglo.kmeans(rows, 3, init=X[:3], max_iter=2)
    assert sum(client.run(kept).values()) == 0


def test_a_parquet_set_larger_than_the_workers_fits_in_their_memory(client, tmp_path):
    # Every file has the same rows, so the answer is that for one of them.
    rows, first = blobs(200_000, 12).round(), tmp_path / "0.parquet"
    start = agglo.kmeans(rows, 5).centers
    pd.DataFrame(rows).rename(columns=str).to_parquet(first)
    files = 4 * WORKER_BYTES // rows.nbytes + 1
    for number in range(1, files):
        (tmp_path / f"{number}.parquet").hardlink_to(first)
    frame, workers = dd.read_parquet(tmp_path), client.nthreads()
    tracemalloc.start()
    result = agglo.kmeans(frame, 5, init=start)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    expected = agglo.kmeans(rows, 5, init=start)
    np.testing.assert_array_equal(result.sizes, expected.sizes * files)
    assert client.nthreads() == workers  # none was restarted for passing its limit
    assert peak < rows.nbytes


def test_losing_a_worker_changes_nothing(client, monkeypatch):
    from agglo.partition.workers import OnDask

    rows = da.from_array(X, (1500, 4)).map_blocks(np.copy).persist()
    distributed.wait(rows)
    assign, steps = OnDask.assign, []
    held = client.has_what()
    victim = max(held, key=lambda worker: len(held[worker]))

    def assign_with_a_loss(self, centres):
        steps.append(centres)
        if len(steps) == 3:
            client.restart_workers([victim])
        return assign(self, centres)

    monkeypatch.setattr(OnDask, "assign", assign_with_a_loss)
    result = agglo.kmeans(rows, 7, init=X[:7], max_iter=6)
    assert len(steps) == 7 and victim not in client.nthreads()
    assert_same(result, agglo.kmeans(X, 7, init=X[:7], max_iter=6))
