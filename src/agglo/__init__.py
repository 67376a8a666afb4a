"""Hierarchical clustering with SciPy's results, and the analysis around it."""

from importlib import import_module
from typing import Any

# Each name is imported on first use, so `import agglo` loads nothing heavy.
_HOMES = {
    "builders": ["linkage", "linkage_vector", "divisive"],
    "tree": ["cut", "fcluster", "suggest_k", "to_hclust", "to_newick"],
    "plot": ["dendrogram"],
    "partition": ["elbow", "kmeans", "kmedians", "mixed", "silhouette"],
    "segmentation": ["describe", "gower", "load", "segment"],
    "estimators": ["AgglomerativeClustering", "KMeans", "KMedians", "MixedClustering"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}


def __getattr__(name: str) -> Any:
    if name in ("hierarchy", "plot"):
        return import_module(f"agglo.{name}")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'agglo' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"agglo.{_HOME_OF[name]}"), name)
    return value
