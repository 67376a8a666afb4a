"""Hierarchical clustering with SciPy's results, and the analysis around it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agglo import hierarchy as hierarchy
    from agglo import plot as plot
    from agglo.builders import *  # noqa: F403
    from agglo.estimators import *  # noqa: F403
    from agglo.partition import *  # noqa: F403
    from agglo.patching import patch as patch
    from agglo.patching import unpatch as unpatch
    from agglo.plot import dendrogram as dendrogram
    from agglo.segmentation import *  # noqa: F403
    from agglo.tables.gower import gower as gower
    from agglo.tables.pairwise import pdist as pdist
    from agglo.tree import *  # noqa: F403

# Each name is imported on first use, so `import agglo` loads nothing heavy.
_HOMES = {
    "builders": ["linkage", "linkage_vector", "divisive", "audit"],
    "tree": [
        "compare",
        "cut",
        "dynamic_cut",
        "fcluster",
        "subtree",
        "to_hclust",
        "to_newick",
    ],
    "plot": ["dendrogram"],
    "partition": [
        "elbow",
        "kmeans",
        "kmedians",
        "medoids",
        "mixed",
        "silhouette",
        "suggest_k",
    ],
    "partition.bootstrap.columns": ["support"],
    "partition.bootstrap.rows": ["stability"],
    "segmentation": ["describe", "load", "rank_variables", "segment"],
    "patching": ["patch", "unpatch"],
    "tables.gower": ["gower"],
    "tables.pairwise": ["pdist"],
    "estimators": [
        "AgglomerativeClustering",
        "FeatureAgglomeration",
        "KMeans",
        "KMedians",
        "MixedClustering",
    ],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
_MODULES = ("hierarchy", "plot")
if not TYPE_CHECKING:
    __all__ = [*_HOME_OF, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"agglo.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("agglo")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'agglo' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"agglo.{_HOME_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted([*_HOME_OF, *_MODULES, "__version__"])
