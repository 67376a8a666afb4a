"""The parts of a segmentation that hold no rows, and so may be saved."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from agglo.segmentation.famd.factors import Factors
from agglo.segmentation.model.classifier import Classifier
from agglo.segmentation.prepare.actions import Action

CHOICE_TEXT = ("column", "action", "detail")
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
    choices: pd.DataFrame
    evidence: pd.DataFrame
    profile: pd.DataFrame
    ranking: pd.DataFrame
    edits: tuple[str, ...]

    @property
    def supplementary(self) -> list[str]:
        """The columns that are described, but not clustered, by the user's choice."""
        choices = self.choices[self.choices["action"] == Action.SUPPLEMENTARY]
        # Where `segment` itself made that choice, its reason follows a colon.
        return [x.column for x in choices.itertuples() if ":" not in x.detail]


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
