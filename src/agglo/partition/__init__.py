"""Flat partitions: k-means, k-medians, the mixed method, and how good they are."""

from agglo.partition.bootstrap.columns import Support, support
from agglo.partition.bootstrap.rows import Stability, stability
from agglo.partition.central_rows import medoids
from agglo.partition.choosing import choose_k, suggest_k
from agglo.partition.driver import TooFewRows
from agglo.partition.elbows import Elbow, elbow
from agglo.partition.flat import kmeans, kmedians
from agglo.partition.groups import group_means, nearest
from agglo.partition.hybrid import MixedPartition, mixed
from agglo.partition.result import Partition
from agglo.partition.silhouettes import silhouette

__all__ = [
    "Elbow",
    "MixedPartition",
    "Partition",
    "Stability",
    "Support",
    "TooFewRows",
    "choose_k",
    "elbow",
    "group_means",
    "kmeans",
    "kmedians",
    "medoids",
    "mixed",
    "nearest",
    "silhouette",
    "stability",
    "suggest_k",
    "support",
]
