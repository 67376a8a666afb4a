from agglo._core.merge.clusters import Clusters

EXACT_COLUMNS: int

class Members(Clusters): ...
