from agglo._core.linkage.vector.centroids import Clusters

EXACT_COLUMNS: int

class Members(Clusters): ...
