"""Pictures of trees and clusters, on matplotlib.

Each function draws on the `ax` or `figure` that it is given, and then does not use
pyplot. Otherwise it makes a new pyplot figure. No function changes matplotlib's
settings.
"""

from importlib import import_module
from typing import Any

# Each name is imported on first use, so that a layout alone needs no matplotlib.
_HOME_OF = {
    "PALETTE": "palette",
    "cluster_color": "palette",
    "dendrogram": "dendrograms",
    "elbow": "partitions",
    "heatmap": "heatmaps",
    "inertia": "gains",
    "pairs": "points",
    "scatter": "points",
    "silhouette": "partitions",
    "stability": "bootstrap",
    "tanglegram": "tanglegrams",
    "tree": "trees",
}
__all__ = list(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
