"""k-means on a LocalCluster of two workers, against dask-ml and against memory."""

import time
from functools import partial
from importlib.util import find_spec
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

import agglo
from benchmarks.harness import Bench, measure

K, COLUMNS, STEPS = 50, 10, 20


def _chunk(size: int, seed: int) -> np.ndarray:
    """Overlapping normal groups, on which STEPS steps do not converge."""
    centres = np.random.default_rng(0).normal(scale=2, size=(K, COLUMNS))
    rng = np.random.default_rng(seed + 1)
    return rng.standard_normal((size, COLUMNS)) + centres[rng.integers(K, size=size)]


def _held_by_workers(size: int, chunks: int) -> da.Array:
    X = da.arange(chunks, chunks=1).map_blocks(
        lambda seed: _chunk(size, seed[0]),
        new_axis=1,
        chunks=(size, COLUMNS),
        dtype=float,
    )
    wait(X := X.persist())
    return X


def _against_dask_ml(
    bench: Bench, work: str, X: Any, start: np.ndarray, ours: Any
) -> None:
    from dask_ml.cluster import KMeans

    began = time.perf_counter()
    peer = KMeans(K, init=start.copy(), max_iter=STEPS, tol=0).fit(X)
    seconds = time.perf_counter() - began
    np.testing.assert_allclose(peer.cluster_centers_, ours.result.centers, atol=1e-3)
    bench.note(work, f"dask-ml {seconds:.3g} s: **{seconds / ours.seconds:.3g}x**")


def run(bench: Bench) -> None:
    size = bench.size(1_000_000, 20_000)
    start = _chunk(size, 0)[:K]
    fit = partial(agglo.kmeans, k=K, init=start, max_iter=STEPS)
    rows = f"{20 * size:,} x {COLUMNS}"
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster):
        X = _held_by_workers(size, 20)
        fit(X[:100])
        ours = measure(partial(fit, X))
        assert ours.result.n_iter == STEPS
        bench.note(f"{rows} on two workers", f"{ours.seconds:.3g} s")
        if bench.wants(work := "ten times the rows"):
            tenth = measure(partial(fit, _held_by_workers(size, 2)))
            bench.note(work, f"**{ours.seconds / tenth.seconds:.3g}x** the time")
        if bench.wants(work := "against memory"):
            whole = np.vstack([_chunk(size, seed) for seed in range(20)])
            # Starting a LocalCluster sets OMP_NUM_THREADS to 1 in this process too.
            local = measure(partial(fit, whole, n_jobs=2))
            np.testing.assert_array_equal(local.result.centers, ours.result.centers)
            ratio = ours.seconds / local.seconds
            bench.note(work, f"{local.seconds:.3g} s; Dask takes **{ratio:.3g}x** that")
        work = "against dask-ml"
        if bench.wants(work) and not bench.alone and find_spec("dask_ml"):
            _against_dask_ml(bench, work, X, start, ours)
