"""`agglo tree --min-size`, `--stability` and `--support` show the library's results."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist, squareform

import agglo

RNG = np.random.default_rng(0)
CLASSES = np.r_[np.arange(24) % 3, -1, -1]
X = np.vstack(
    [
        RNG.normal(size=(3, 12))[CLASSES[:24]] + RNG.normal(0, 0.35, (24, 12)),
        RNG.normal(0, 20, (2, 12)),
    ]
).round(3)
NAMES = [f"s{i}" for i in range(len(X))]
TABLE = pd.DataFrame(X, pd.Index(NAMES, name="name")).add_prefix("g").to_csv()
PLAIN = ("--scale", "none", "--method", "average")


@pytest.mark.parametrize("where", [(), ("-k", 3), ("--height", 3), ("--max-height", 3)])
def test_outliers_get_no_cluster_under_min_size(shell, where):
    files = "--labels", "l.csv", "--medoids", "m.csv"
    outcome = shell.run(
        "tree", shell.save(TABLE), *PLAIN, *where, "--min-size", 4, *files
    )
    assert outcome.says("leaves out 2 rows")
    assert outcome.says("Cluster 2: 8 rows")
    assert_array_equal(pd.read_csv("l.csv")["cluster"].fillna(-1), CLASSES)
    medoids = [NAMES.index(name) for name in pd.read_csv("m.csv")["name"]]
    assert CLASSES[medoids].tolist() == [0, 1, 2]


def test_the_figures_are_printed_written_and_drawn(shell):
    options = "-k", 4, "--min-size", 2, "--stability", "--support", "--replicates", 30
    files = "--labels l.csv --medoids m.csv --newick t.nwk --dendrogram t.svg"
    files += " --topics o.png --heatmap h.png"
    outcome = shell.run("tree", shell.save(TABLE), *PLAIN, *options, *files.split())

    stability = agglo.stability(X, 4, "average", min_size=2, n_boot=30)
    support = agglo.support(X, "average", "euclidean", n_boot=30)
    members = [set(agglo.subtree(support.Z, len(X) + i)[1]) for i in range(len(X) - 1)]
    merges = [
        members.index(set(np.flatnonzero(stability.labels == i))) for i in range(4)
    ]
    expected = np.c_[stability.jaccard, support.au[merges]].round(3)
    headings = ["stability", "support"]
    assert_allclose(pd.read_csv("m.csv")[headings], expected)
    with_none = np.r_[expected, [[np.nan] * 2]]
    assert_allclose(pd.read_csv("l.csv")[headings], with_none[stability.labels])
    assert outcome.says(
        "stability {:.2f} (doubtful), support {:.2f}".format(*expected[0])
    )
    newick = agglo.to_newick(support.Z, NAMES, support=support)
    assert Path("t.nwk").read_text("utf-8").strip() == newick
    assert f"): {stability.jaccard[3]:.2f}" in Path("t.svg").read_text("utf-8")


def test_distances_have_a_stability_but_no_support(shell):
    square = pd.DataFrame(squareform(pdist(X[:24])), NAMES[:24], NAMES[:24])
    file = shell.save(square.to_csv())
    outcome = shell.run(
        "tree", file, "-k", 4, "--stability", "--seed", 5, "--newick", "-"
    )
    expected = agglo.stability(X[:24], 4, "average", random_state=5)
    inner = expected.jaccard[np.bincount(expected.labels) > 1].round(3)
    assert sorted(map(float, re.findall(r"\)([\d.]+)", outcome.out))) == sorted(inner)
    assert "Pass --stability" in shell.refusal("tree", file, "--support")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--min-size 27", "Lower --min-size"),
        ("--min-size 8 -k 4", "at most 3 clusters"),
        ("--min-size 8 --height 0.01", "No cluster has 8 rows"),
        ("--replicates 5", "is for --stability"),
        ("--stability --max-height 2", "Leave out --max-height"),
        ("--support --columns g0,g1", "needs at least 3"),
        ("--support --metric gower", "cannot use gower"),
    ],
)
def test_what_cannot_be_done_is_refused(shell, options, message):
    scale = () if "gower" in options else PLAIN
    assert message in shell.refusal("tree", shell.save(TABLE), *scale, *options.split())
