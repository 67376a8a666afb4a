"""scikit-learn estimators over `linkage`, `kmeans`, `kmedians` and `mixed`."""

from agglo.estimators.centres import KMeans, KMedians, MixedClustering
from agglo.estimators.hierarchical import AgglomerativeClustering

__all__ = ["AgglomerativeClustering", "KMeans", "KMedians", "MixedClustering"]
