"""`linkage` on real distance matrices, beside fastcluster.

No route was tuned on these matrices. A row's name gives the kind of distances, the
size and the matrix, so `--only "^tied, n = 5,000"` selects one line of the summary.
Add a method's name to run that method alone.
"""

from collections.abc import Callable, Iterator
from functools import partial

import fastcluster
import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

import agglo
from benchmarks import datasets
from benchmarks.harness import Bench, Measurement, measure
from benchmarks.trees import METHODS, check_against

Loader = Callable[[int], np.ndarray]

# By kind and by the table's name: the rows, and the metric.
MATRICES: dict[str, dict[str, tuple[Loader, str]]] = {
    "untied": {
        "fashion": (datasets.fashion, "correlation"),
        "flights": (datasets.flights, "cosine"),
        "diamonds": (datasets.diamonds, "cosine"),
    },
    "tied": {
        "fashion": (lambda n: datasets.fashion(n) > 127, "jaccard"),
        "flights": (datasets.flight_minutes, "cityblock"),
        "movies": (datasets.movie_votes, "hamming"),
    },
}
SIZES = {
    "untied": (20, 150, 500, 2000, 5000, 20_000),
    "tied": (20, 150, 500, 5000, 20_000),
}
# From this size, one thread is timed too, and memory is measured.
LARGE = 5000
# Above this size SciPy is too slow to check every tree.
CHECKED = 5000
# The sum of the heights must then be this near to fastcluster's, which settles ties in
# its own way. On these matrices that moves the sum by a few parts in a thousand.
TOLERANCE = {"untied": 1e-4, "tied": 2e-2}


def _time(call: Callable[[], np.ndarray], n: int) -> Measurement:
    """Repeat a call for a time that suits its size: 25 ms to 0.3 s."""
    return measure(call, min(max(n / 10_000, 0.025), 0.3))


def _one_matrix(
    bench: Bench, kind: str, title: str, y: np.ndarray, n: int, methods: list[str]
) -> dict[str, list[float]]:
    """Print a row for each method, and return the ratios by the number of threads."""
    ratios: dict[str, list[float]] = {"": [], ", one thread": []}
    for method in methods:
        ours = _time(partial(agglo.linkage, y, method), n)
        runs, cells = {"": ours}, []
        if n >= LARGE:
            serial = _time(partial(agglo.linkage, y, method, n_jobs=1), n)
            np.testing.assert_array_equal(serial.result, ours.result)
            runs[", one thread"] = serial
        if not bench.alone:
            theirs = _time(partial(fastcluster.linkage, y, method), n)
            if n <= CHECKED:
                check_against("SciPy", ours.result, hierarchy.linkage(y, method))
            else:
                sums = ours.result[:, 2].sum(), theirs.result[:, 2].sum()
                np.testing.assert_allclose(*sums, rtol=TOLERANCE[kind])
            cells.append(f"fastcluster {theirs.seconds * 1e3:.4g} ms")
        for threads, run in runs.items():
            cells.append(f"agglo{threads} {run.seconds * 1e3:.3g} ms")
            if not bench.alone:
                ratios[threads].append(theirs.seconds / run.seconds)
                cells[-1] += f": **{ratios[threads][-1]:.3g}x**"
        if n >= LARGE:
            cells.append(f"extra memory {ours.extra_bytes / y.nbytes:.2f} of the input")
        bench.note(f"{title}, {method}", "; ".join(cells))
    if n >= LARGE:
        seconds = _time(y.max, n).seconds
        bench.note(f"{title}, one streaming pass", f"{seconds * 1e3:.3g} ms")
    return ratios


def _speed(bench: Bench, kind: str, n: int) -> None:
    line, ratios = f"{kind}, n = {n:,}", {}
    for name, (load, metric) in MATRICES[kind].items():
        title = f"{line}, {name} {metric}"
        if methods := [m for m in METHODS if bench.wants(f"{title}, {m}")]:
            y = agglo.pdist(load(n), metric)
            found = _one_matrix(bench, kind, title, y, n, methods)
            for threads, some in found.items():
                ratios.setdefault(threads, []).extend(some)
    for threads, values in ratios.items():
        bench.summarise(f"{line}{threads}, against fastcluster", values)


def _forms(X: np.ndarray, metric: str) -> Iterator[tuple[str, np.ndarray, str | None]]:
    y = agglo.pdist(X, metric)
    for dtype in ("float64", "float32"):
        yield f"condensed {dtype}", y.astype(dtype), None
        yield f"square {dtype}", squareform(y).astype(dtype), "precomputed"
    yield f"rows of {X.shape[1]} columns", X, metric


def _memory(bench: Bench, kind: str, n: int) -> None:
    for name, (load, metric) in MATRICES[kind].items():
        if not bench.wants(title := f"extra memory, {kind}, {name} {metric}"):
            continue
        for form, given, how in _forms(load(n), metric):
            # These three methods are refused on rows under another metric.
            refused = ("ward", "centroid", "median") if how == metric else ()
            most = max(
                measure(partial(agglo.linkage, given, method, how), 0).extra_bytes
                for method in METHODS
                if method not in refused
            )
            share = most / (4 * n * (n - 1))
            bench.note(
                f"{title}, n = {n:,}, {form}",
                f"at most {share:.2f} of the float64 condensed matrix",
            )


def run(bench: Bench) -> None:
    for kind, sizes in SIZES.items():
        for n in sizes[: bench.size(len(sizes), 2)]:
            _speed(bench, kind, n)
    for kind in MATRICES:
        _memory(bench, kind, bench.size(LARGE, 500))
