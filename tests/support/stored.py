"""Tied inputs, and digests of the trees that SciPy's x86-64 wheels give for them.

To write the file again, run `python -m support.stored` in tests/, on x86-64.
"""

import hashlib
import json

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

from support import METHODS, REFERENCE

PATH = REFERENCE / "scipy_x86.json"
# Rows, columns and distinct values. Tenths are inexact, so rounding settles the ties.
SHAPES = {"plane": (400, 2, 25), "ratings": (300, 12, 5), "large": (2000, 5, 8)}
METRICS = ["euclidean", "sqeuclidean", "cityblock", "cosine", "correlation", "canberra"]
CASES = [
    (table, method, metric)
    for table in SHAPES
    for method in METHODS
    for metric in (METRICS if table == "ratings" else METRICS[:1])
    if metric == "euclidean" or method not in ("ward", "centroid", "median")
]


def make_table(name):
    n, d, levels = SHAPES[name]
    return np.random.default_rng(0).integers(1, levels + 1, (n, d)) / 10


def digest(values):
    return hashlib.sha256(np.ascontiguousarray(values, "<f8")).hexdigest()[:16]


def describe(table, method, metric):
    """Return what is stored of the installed SciPy's result."""
    distances = pdist(make_table(table), metric)
    Z = hierarchy.linkage(distances, method)
    return {
        "distances": digest(distances),
        "tree": digest(Z),
        "merges": digest(Z[:, [0, 1, 3]]),
        "total_height": float(Z[:, 2].cumsum()[-1]),
    }


if __name__ == "__main__":
    found = {" ".join(case): describe(*case) for case in CASES}
    PATH.write_text(json.dumps(found, indent=1) + "\n", encoding="utf-8")
