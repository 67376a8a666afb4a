"""Plot time and memory against the number of rows, beside the peers."""

from functools import partial

import fastcluster
from matplotlib.figure import Figure
from scipy.cluster import hierarchy

import agglo
from benchmarks import datasets
from benchmarks.harness import Bench
from benchmarks.trees import check_against, check_by_definition

SIZES = [1000, 2500, 6000, 15_000, 40_000, 100_000, 234_908]
# Each peer, and the most rows that it is asked to do.
PEERS = {
    "SciPy": (hierarchy.linkage, 15_000),
    "fastcluster": (fastcluster.linkage, 15_000),
    "fastcluster's linkage_vector": (fastcluster.linkage_vector, 40_000),
}
PICTURE = "scaling.png"


def run(bench: Bench) -> None:
    rows = {}
    for n in SIZES[: bench.size(len(SIZES), 2)]:
        X = datasets.cities(n)
        peers = {
            name: partial(call, X, "ward")
            for name, (call, most) in PEERS.items()
            if n <= most
        }
        ours = partial(agglo.linkage, X, "ward")
        if row := bench.compare(f"ward, {n:,} cities", ours, peers, check_against):
            check_by_definition(row["agglo"].result, X, "ward")
            rows[n] = row
    if not rows:
        return

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    figure.suptitle("Ward linkage on the coordinates of cities")
    time, memory = figure.subplots(1, 2)
    for name, marker in zip(["agglo", *PEERS], "osD^", strict=True):
        sizes = [n for n in rows if name in rows[n]]
        seconds = [rows[n][name].seconds for n in sizes]
        megabytes = [max(rows[n][name].extra_bytes / 1e6, 0.1) for n in sizes]
        time.loglog(sizes, seconds, marker=marker, label=name)
        memory.loglog(sizes, megabytes, marker=marker)
    time.set(xlabel="Rows", ylabel="Seconds")
    memory.set(xlabel="Rows", ylabel="Peak extra memory, MB")
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(PICTURE, dpi=100)
    bench.note("picture", PICTURE)
