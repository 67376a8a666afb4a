"""Flat partitions: k-means, k-medians, the mixed method, and how good they are."""

from agglo.partition.centres import group_means, nearest
from agglo.partition.flat import kmeans, kmedians
from agglo.partition.hybrid import MixedPartition, choose_k, mixed
from agglo.partition.result import Partition

__all__ = [
    "MixedPartition",
    "Partition",
    "choose_k",
    "group_means",
    "kmeans",
    "kmedians",
    "mixed",
    "nearest",
]
