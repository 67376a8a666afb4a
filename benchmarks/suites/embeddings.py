"""Approximate trees of embeddings: time against one pass, memory, and the audit.

AGGLO_TEXT names a .npy file of text embeddings, and AGGLO_MINILM one from a
transformer. docs/benchmarks/embeddings.md describes both.
"""

import os
from collections.abc import Callable
from functools import partial

import numpy as np

import agglo
from benchmarks import datasets
from benchmarks.harness import Bench, measure
from benchmarks.suites.one_pass import one_pass

JOBS = (("ward", "euclidean"), ("average", "cosine"))
# One pass is timed on this many rows, and scaled up by the square.
PASS_ROWS = 50_000


def _near_duplicates(n: int, copies: int) -> np.ndarray:
    """Replace a third of the texts by noisy copies, about so many of a row."""
    X = datasets.embeddings("AGGLO_TEXT", n)
    rng, third = np.random.default_rng(0), n // 3
    X[:third] = X[third + rng.integers(0, third // copies, third)]
    X[:third] += 1e-3 * rng.standard_normal(X[:third].shape, np.float32)
    return X


def _table(bench: Bench, name: str, load: Callable[[], np.ndarray]) -> None:
    if not (jobs := [job for job in JOBS if bench.wants(f"{name}, {job[0]}")]):
        return
    X = load()
    yardstick = None
    if len(X) > 2 * PASS_ROWS and not bench.alone:
        yardstick = measure(partial(one_pass, X[:PASS_ROWS])).seconds
        yardstick *= (len(X) / PASS_ROWS) ** 2
        bench.note(f"{len(X):,} {name}, one pass", f"{yardstick:,.0f} s")
    for method, metric in jobs:
        call = partial(agglo.linkage, X, method, metric, algorithm="approximate")
        ours, work = measure(call, 0), f"{len(X):,} {name}, {method}, {metric}"
        text = f"{ours.seconds:.3g} s, {ours.extra_bytes / X.nbytes:.2f} of the input"
        if yardstick:
            text += f": **1/{yardstick / ours.seconds:.3g} of a pass**"
        bench.note(work, text)
        Z = ours.result
        found = agglo.audit(Z, X, method, metric, n_samples=bench.size(5000, 200))
        np.testing.assert_allclose(Z[found.merges, 2], found.heights, 1e-9)
        bench.note(work, repr(found))


def run(bench: Bench) -> None:
    n, rng = bench.size(30_000, 7000), np.random.default_rng(0)
    if "AGGLO_TEXT" in os.environ:
        everything = partial(datasets.embeddings, "AGGLO_TEXT", bench.size(953_603, n))
        _table(bench, "texts", everything)
        _table(bench, "near pairs", partial(_near_duplicates, n, 1))
        _table(bench, "near fifties", partial(_near_duplicates, n, 50))
        _table(bench, "near hundreds", partial(_near_duplicates, n, 300))
        _table(bench, "near one row", partial(_near_duplicates, n, n // 3))
        if not bench.alone and bench.wants("EVoC"):
            from evoc import EVoC

            EVoC().fit((X := everything())[:5000])  # it compiles on first use
            theirs = measure(partial(EVoC().fit, X))
            bench.note(f"{len(X):,} texts, EVoC", str(theirs))
    if "AGGLO_MINILM" in os.environ:
        _table(bench, "MiniLM", partial(datasets.embeddings, "AGGLO_MINILM", n))
    images = bench.size(70_000, n)
    _table(bench, "fashion", lambda: datasets.fashion(images).astype(np.float32))
    _table(bench, "noise", partial(rng.standard_normal, (n, 384), np.float32))
