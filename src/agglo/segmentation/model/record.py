"""The parts of a segmentation that may be saved."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from agglo.segmentation.famd.factors import Factors
from agglo.segmentation.model.classifier import Classifier
from agglo.segmentation.model.frames import FittedFrames, SavedFrames

EVIDENCE_FIGURES = ("within", "explained", "ratio", "silhouette")
VERDICTS = {
    "strong": "there is strong evidence of natural groups in this table.",
    "weak": "there is only weak evidence of natural groups in this table.",
    "none": "there is no evidence of natural groups in this table.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    """The fields of `Model`, which documents them."""

    factors: Factors
    classifier: Classifier
    centers: np.ndarray
    sizes: pd.Series
    shares: pd.Series
    explained: float
    tree_method: str
    n_leaves: int
    k_was_chosen: bool
    consolidated: bool
    outlier_limit: float | None
    n_outliers: int
    supplementary: list[str]
    edits: tuple[str, ...]
    frames: SavedFrames | FittedFrames

    @property
    def choices(self) -> pd.DataFrame:
        return self.frames.choices

    @property
    def evidence(self) -> pd.DataFrame:
        return self.frames.evidence

    @property
    def profile(self) -> pd.DataFrame:
        return self.frames.profile

    @property
    def ranking(self) -> pd.DataFrame:
        return self.frames.ranking


class Assessment(NamedTuple):
    """How far to trust the segments. A file of version 1 has none of this."""

    verdict: str | None
    reason: str
    stability: pd.Series
    niches: pd.DataFrame


def by_segment(values: np.ndarray, name: str) -> pd.Series:
    return pd.Series(values, pd.RangeIndex(len(values), name="segment"), name=name)


def on_axes(coordinates: np.ndarray, index: pd.Index) -> pd.DataFrame:
    names = [f"axis {number + 1}" for number in range(coordinates.shape[1])]
    return pd.DataFrame(coordinates, index, names, copy=False)
