"""The verdict and k of each interface, on tables that did not guide the thresholds."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import agglo
from benchmarks import more_shapes
from benchmarks.harness import Bench

ROWS = (30, 60, 150, 500, 1500, 30, 60, 150, 500, 5000) * 2 + (100_000,)
COLUMNS = (1, 2, 3, 5, 10, 20, 50, 200)
# Larger tables get at most 3 columns, so that their trees are quick to build.
_MOST_WIDE_ROWS = 1500


def _by_tree(X: np.ndarray, method: str) -> Any:
    Z = agglo.linkage(X, method, "euclidean")
    return agglo.suggest_k(Z, "auto", y=X, method=method, metric="euclidean")


INTERFACES: dict[str, Callable[[np.ndarray], Any]] = {
    "Ward": lambda X: _by_tree(X, "ward"),
    "average": lambda X: _by_tree(X[:5000], "average"),
    "mixed": lambda X: agglo.mixed(X).suggestion,
    "segment": lambda X: agglo.segment(pd.DataFrame(X).add_prefix("x")),
}


def tables(makers: dict[str, Any], rows: tuple[int, ...], interface: str) -> Any:
    """Yield a table of each kind and each size. Each interface gets other seeds."""
    for kind, make in makers.items():
        for i, n in enumerate(rows):
            r = np.random.default_rng([i, *f"{interface} {kind}".encode()])
            yield make(r, n, int(r.choice(COLUMNS[: 3 if n > _MOST_WIDE_ROWS else 8])))


def run(bench: Bench) -> None:
    rows = ROWS[: bench.size(len(ROWS), 1)]
    for interface, judge in INTERFACES.items():
        for family, makers in more_shapes.NO_GROUPS.items():
            if bench.wants(work := f"{interface}: {family}"):
                found = [judge(X).verdict for X in tables(makers, rows, interface)]
                counts = f"{found.count('none')} none, {found.count('strong')} strong"
                bench.note(work, f"{counts}, of {len(found)}")
        for family, grouped in more_shapes.SEPARATED.items():
            if bench.wants(work := f"{interface}: {family}"):
                strong = right = 0
                for X, groups in tables(grouped, rows, interface):
                    result = judge(X)
                    strong += result.verdict == "strong"
                    right += result.k == groups.max() + 1
                total = len(grouped) * len(rows)
                bench.note(work, f"{strong} strong, {right} right k, of {total}")
