"""`linkage` on distances, beside fastcluster and SciPy."""

import subprocess
import sys
from functools import partial

import fastcluster
import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

import agglo
from benchmarks import datasets
from benchmarks.harness import Bench, measure
from benchmarks.trees import METHODS, check_against

INPUTS = {
    "diamonds": lambda n: pdist(datasets.diamonds(n)),
    "letter cityblock": lambda n: pdist(datasets.letter(n), "cityblock"),
}
# The diamonds' distances are Euclidean, so coordinates can be recovered from them.
SIZES = {
    "diamonds": (150, 1000, 5000, 20_000),
    "letter cityblock": (1000, 5000, 20_000),
}


def _all_methods(bench: Bench, name: str, n: int, with_scipy: bool) -> None:
    title = f"{name}, n = {n:,}"
    methods = [method for method in METHODS if bench.wants(f"{title}, {method}")]
    if not methods:
        return
    y = INPUTS[name](n)
    rows, serial = [], []
    for method in methods:
        peers = {"fastcluster": partial(fastcluster.linkage, y, method)}
        if with_scipy:
            peers["SciPy"] = partial(hierarchy.linkage, y, method)
        ours = partial(agglo.linkage, y, method)
        rows.append(bench.compare(f"{title}, {method}", ours, peers, check_against))
        if n >= 5000:
            serial.append(measure(partial(ours, n_jobs=1)))
            np.testing.assert_array_equal(serial[-1].result, rows[-1]["agglo"].result)
    for peer in [] if bench.alone else peers:
        ratios = [row[peer].seconds / row["agglo"].seconds for row in rows]
        bench.summarise(f"{title}, against {peer}", ratios)
    if n >= 5000 and not bench.alone:
        pairs = zip(rows, serial, strict=True)
        ratios = [row["fastcluster"].seconds / one.seconds for row, one in pairs]
        bench.summarise(f"{title}, one thread, against fastcluster", ratios)
        most = max(row["agglo"].extra_bytes for row in rows) / y.nbytes
        bench.note(f"{title}, most extra memory", f"{most:.2f} of the input")
        bench.note(f"{title}, one pass over it", f"{measure(y.max).seconds:.3g} s")


def _python(code: str) -> int:
    return subprocess.run([sys.executable, "-c", code], check=False).returncode


def _both_ran(peer: str, ours: int, theirs: int) -> None:
    assert ours == theirs == 0


def run(bench: Bench) -> None:
    for name in INPUTS:
        for n in SIZES[name][: bench.size(4, 1)]:
            _all_methods(bench, name, n, with_scipy=n <= 5000)

    n = bench.size(10_000, 1000)
    if bench.wants(work := f"{n:,} fashion rows, average, cosine"):
        call = (datasets.fashion(n), "average", "cosine")
        peers = {"fastcluster": partial(fastcluster.linkage, *call)}
        bench.compare(work, partial(agglo.linkage, *call), peers, check_against)

    names = "linkage, dendrogram, fcluster"
    scipy = {"SciPy": partial(_python, f"from scipy.cluster.hierarchy import {names}")}
    for code in ("import agglo", f"from agglo import {names}"):
        bench.compare(
            f"`{code}`, whole process", partial(_python, code), scipy, _both_ran
        )
