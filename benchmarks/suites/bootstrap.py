"""`stability` against SciPy and fpc, and `support` against pvclust."""

import json
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.cluster import hierarchy

import agglo
from benchmarks import datasets
from benchmarks.harness import Bench, measure
from benchmarks.rscript import HAS_R, run_r

K, REPLICATES = 5, 100
# The peers of `stability` make this many replicates, whose time is then scaled up.
TIMED = 8
CLUSTERBOOT = f"""
suppressMessages(library(fpc))
x <- as.matrix(read.csv(commandArgs(TRUE)[1], header = FALSE))
whole <- system.time(hclustCBI(x, {K}, method = "ward.D2", scaling = FALSE))[[3]]
all <- system.time(r <- clusterboot(x, B = {TIMED}, seed = 1, count = FALSE,
  clustermethod = hclustCBI, k = {K}, method = "ward.D2", scaling = FALSE))[[3]]
cat(jsonlite::toJSON(list(whole = whole, each = (all - whole) / {TIMED},
  labels = r$partition, jaccard = t(r$bootresult)), auto_unbox = TRUE))
"""
PVCLUST = """
library(pvclust); data(lung); arguments <- commandArgs(TRUE)
x <- if (arguments[1] == "complete") na.omit(lung) else lung
seconds <- system.time(
  r <- pvclust(x, nboot = as.integer(arguments[2]), iseed = 1, quiet = TRUE))[[3]]
cat(jsonlite::toJSON(list(seconds = seconds, x = t(x), merge = r$hclust$merge,
  count = unname(as.matrix(r$count)), au = r$edges$au), auto_unbox = TRUE, digits = NA,
  na = "null"))
"""


def _by_scipy(X: np.ndarray) -> dict[str, Any]:
    """Write the loop that a user of SciPy would."""

    def label(rows: np.ndarray) -> np.ndarray:
        return hierarchy.fcluster(hierarchy.linkage(rows, "ward"), K, "maxclust") - 1

    start, rng, jaccard = time.perf_counter(), np.random.default_rng(1), []
    labels = label(X)
    middle = time.perf_counter()
    for _ in range(TIMED):
        sample = np.unique(rng.integers(len(X), size=len(X)))
        pairs = labels[sample] * K + label(X[sample])
        both = np.bincount(pairs, minlength=K * K).reshape(K, K)
        jaccard.append((both / (both.sum(0) + both.sum(1)[:, None] - both)).max(1))
    each = (time.perf_counter() - middle) / TIMED
    return {"whole": middle - start, "each": each, "labels": labels, "jaccard": jaccard}


def _by_fpc(X: np.ndarray) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(path := Path(folder, "rows.csv"), X, delimiter=",")
        return json.loads(run_r(CLUSTERBOOT, path))


def _stability(bench: Bench, name: str, n: int) -> None:
    if not bench.wants(work := f"stability, Ward, {n:,} {name}"):
        return
    X = getattr(datasets, name)(n)
    ours = measure(partial(agglo.stability, X, K, n_boot=REPLICATES), 2)
    text = str(ours)
    peers = {"SciPy": _by_scipy} | ({"fpc": _by_fpc} if HAS_R else {})
    for peer, call in {} if bench.alone else peers.items():
        theirs = call(X)
        labels = np.unique(theirs["labels"], return_inverse=True)[1]
        assert hierarchy.is_isomorphic(ours.result.labels, labels)
        same = labels[np.unique(ours.result.labels, return_index=True)[1]]
        # An index from 0 to 1 seldom has a standard deviation above 0.25.
        means = np.mean(theirs["jaccard"], axis=0)[same]
        assert abs(means - ours.result.jaccard).max() < 3 * 0.25 / TIMED**0.5
        seconds = theirs["whole"] + REPLICATES * theirs["each"]
        text += f"; {ours.against(peer, seconds)}"
    bench.note(work, text)


def _support(bench: Bench, genes: str, n_boot: int, timed: int) -> None:
    work = f"support, lung, {genes} genes, {n_boot:,} replicates"
    if not (bench.wants(work) and HAS_R):  # R has the data too
        return
    theirs = json.loads(run_r(PVCLUST, genes, timed := 2 if bench.alone else timed))
    options = {} if genes == "complete" else {"missing": "pairwise"}
    X = np.array(theirs["x"], float)
    ours = measure(partial(agglo.support, X, n_boot=n_boot, **options), 2)
    found, text = ours.result, str(ours)
    assert np.array_equal(agglo.to_hclust(found.Z)["merge"], theirs["merge"])
    if not bench.alone:
        shares = np.array(theirs["count"]) / timed
        both = (timed * shares + n_boot * found.frequencies) / (timed + n_boot)
        variance = both * (1 - both) * (1 / timed + 1 / n_boot)
        # Under sampling error alone this is near 1.
        ratio = np.sqrt(((shares - found.frequencies) ** 2).sum() / variance.sum())
        assert ratio < 1.3
        seconds = theirs["seconds"] * n_boot / timed
        text += (
            f"; {ours.against('pvclust', seconds)}; "
            f"frequencies differ by {ratio:.2f} standard errors, and au by a median of "
            f"{np.median(abs(found.au - theirs['au'])):.3f}"
        )
    bench.note(work, text)


def run(bench: Bench) -> None:
    for name in "diamonds", "genes":
        _stability(bench, name, bench.size(5000, 1000))
    _support(bench, "complete", n_boot := bench.size(1000, 50), bench.size(250, 50))
    _support(bench, "all", n_boot, bench.size(50, 20))
