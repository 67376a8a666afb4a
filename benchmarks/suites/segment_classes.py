"""How well the default segments agree with the known classes of real tables."""

import io
import tempfile
from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.mixture import GaussianMixture

import agglo
from benchmarks import labelled
from benchmarks.harness import Bench
from benchmarks.rscript import run_r

# Every method chooses among these, as `segment` does.
_COUNTS = range(2, 9)
_HCPC = """
suppressMessages(library(FactoMineR))
pdf(NULL)  # HCPC opens a plot file even without graphs
rows <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
numeric <- sapply(rows, is.numeric)
reduce <- if (all(numeric)) PCA else if (any(numeric)) FAMD else MCA
found <- HCPC(reduce(rows, graph = FALSE), nb.clust = -1, graph = FALSE)
cat(found$data.clust[rownames(rows), "clust"])
"""


def kmeans_by_silhouette(table: pd.DataFrame) -> np.ndarray:
    rows = labelled.scaled(table)
    tried = (KMeans(k, n_init=10, random_state=0).fit_predict(rows) for k in _COUNTS)
    return max(tried, key=lambda labels: silhouette_score(rows, labels))


def mixture_by_bic(table: pd.DataFrame) -> np.ndarray:
    rows = labelled.scaled(table)
    tried = (GaussianMixture(k, random_state=0).fit(rows) for k in _COUNTS)
    return min(tried, key=lambda mixture: mixture.bic(rows)).predict(rows)


def hcpc(table: pd.DataFrame) -> np.ndarray:
    """Run FactoMineR with its defaults: five axes, and its own choice of k."""
    table = table.loc[:, table.nunique() > 1]
    numbers = table.select_dtypes("number")
    levels = table.drop(columns=numbers.columns).astype(object).fillna("missing")
    filled = numbers.fillna(numbers.median()).join("level " + levels.astype(str))
    with tempfile.TemporaryDirectory() as folder:
        filled.to_csv(path := Path(folder, "rows.csv"), index=False)
        text = run_r(_HCPC, path)
    return np.loadtxt(io.StringIO(text))


PEERS: dict[str, Callable[[pd.DataFrame], np.ndarray]] = {
    "k-means by silhouette": kmeans_by_silhouette,
    "Gaussian mixture by BIC": mixture_by_bic,
    "HCPC": hcpc,
}


def run(bench: Bench) -> None:
    methods = {"agglo": lambda table: agglo.segment(table).labels}
    if not bench.alone:
        methods |= PEERS
    lists = {
        "held out": labelled.REPORTING,
        "used for choosing": labelled.CHOOSING,
        "further": labelled.FURTHER,
    }
    for (part, names), (name, method) in product(lists.items(), methods.items()):
        if bench.wants(work := f"mean adjusted Rand index, {part}: {name}"):
            tables = map(labelled.load, names[: bench.size(len(names), 1)])
            scores = [adjusted_rand_score(classes, method(x)) for x, classes in tables]
            bench.note(work, f"{np.mean(scores):.3f}")
