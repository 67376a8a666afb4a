"""From a raw table to explained, reusable segments."""

from agglo.segmentation.explain.profiles import describe, rank_variables
from agglo.segmentation.fit import segment
from agglo.segmentation.model.drift import Drift
from agglo.segmentation.model.loading import load
from agglo.segmentation.model.model import Model
from agglo.segmentation.result import Segmentation

__all__ = [
    "Drift",
    "Model",
    "Segmentation",
    "describe",
    "load",
    "rank_variables",
    "segment",
]
