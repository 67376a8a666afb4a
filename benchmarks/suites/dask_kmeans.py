"""k-means on Dask's threads and on two workers, against dask-ml and against memory."""

import os
from functools import partial
from importlib.util import find_spec
from typing import Any
from unittest import mock

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import agglo
from benchmarks.harness import Bench

K, COLUMNS, STEPS = 50, 10, 20


def _chunk(size: int, seed: int) -> np.ndarray:
    """Overlapping normal groups, on which STEPS steps do not converge."""
    centres = np.random.default_rng(0).normal(scale=2, size=(K, COLUMNS))
    rng = np.random.default_rng(seed + 1)
    return rng.standard_normal((size, COLUMNS)) + centres[rng.integers(K, size=size)]


def _persisted(size: int, chunks: int) -> da.Array:
    X = da.arange(chunks, chunks=1).map_blocks(
        lambda seed: _chunk(size, seed[0]),
        new_axis=1,
        chunks=(size, COLUMNS),
        dtype=float,
    )
    (X := X.persist()).sum().compute()  # this waits for the chunks
    return X


def _dask_ml(X: da.Array, start: np.ndarray) -> np.ndarray:
    from dask_ml.cluster import KMeans

    return KMeans(K, init=start.copy(), max_iter=STEPS, tol=0).fit(X).cluster_centers_


def _same_centres(peer: str, ours: np.ndarray, theirs: np.ndarray) -> None:
    np.testing.assert_allclose(ours, theirs, 0, 1e-3 if peer == "dask-ml" else 0)


def _compare(bench: Bench, scheduler: str, size: int, chunks: int, peer: bool) -> None:
    if not bench.wants(
        work := f"{scheduler}, {size * chunks:,} rows, {chunks:,} chunks"
    ):
        return
    X = _persisted(size, chunks)
    # X.compute() would copy every chunk to one worker.
    whole = np.vstack([_chunk(size, seed) for seed in range(chunks)])
    start = whole[:K]

    def fit(rows: Any) -> np.ndarray:
        return agglo.kmeans(rows, K, init=start, max_iter=STEPS).centers

    peers = {"agglo in memory": partial(fit, whole)}
    if peer and find_spec("dask_ml"):
        peers["dask-ml"] = partial(_dask_ml, X, start)
    bench.compare(work, partial(fit, X), peers, _same_centres)


def _compare_sizes(bench: Bench, scheduler: str) -> None:
    usual = bench.size(250_000, 5000)
    _compare(bench, scheduler, 500, 4, True)
    _compare(bench, scheduler, usual, 8, True)
    # dask-ml is left out where it takes a minute.
    _compare(bench, scheduler, usual // 25, bench.size(200, 40), scheduler == "threads")
    _compare(bench, scheduler, 4 * usual, 20, False)


def run(bench: Bench) -> None:
    _compare_sizes(bench, "threads")
    # Starting a cluster sets OMP_NUM_THREADS to 1 in this process too. Unless that is
    # undone, agglo and the peers of every later suite get one thread.
    with mock.patch.dict(os.environ):
        cluster = LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        )
    with cluster, Client(cluster):
        _compare_sizes(bench, "cluster")
