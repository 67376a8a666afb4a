"""scikit-learn estimators for `linkage`, `kmeans`, `kmedians` and `mixed`."""

from agglo.estimators.centres import KMeans, KMedians, MixedClustering
from agglo.estimators.hierarchical import AgglomerativeClustering, FeatureAgglomeration

__all__ = [
    "AgglomerativeClustering",
    "FeatureAgglomeration",
    "KMeans",
    "KMedians",
    "MixedClustering",
]
