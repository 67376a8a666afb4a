"""scikit-learn estimators over `linkage`, `kmeans`, `kmedians` and `mixed`."""

from importlib.util import find_spec

if not find_spec("sklearn"):
    raise ImportError(
        "The estimators need scikit-learn. "
        "Install agglo with its `tables` extra: agglo[tables]."
    )

from agglo.estimators.centres import KMeans, KMedians, MixedClustering
from agglo.estimators.hierarchical import AgglomerativeClustering

__all__ = ["AgglomerativeClustering", "KMeans", "KMedians", "MixedClustering"]
