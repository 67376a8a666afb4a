"""The data frames of a model. A fitted model makes each of them on first use."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from agglo.segmentation.explain.profiles import Profiles
from agglo.segmentation.hcpc.fitted import Fit
from agglo.segmentation.partitions import Partition

CHOICE_TEXT = ("column", "action", "detail")


@dataclass(frozen=True, eq=False)
class SavedFrames:
    choices: pd.DataFrame
    evidence: pd.DataFrame
    profile: pd.DataFrame
    ranking: pd.DataFrame


class FittedFrames:
    def __init__(self, fit: Fit, partition: Partition) -> None:
        self._fit, self._partition = fit, partition

    @cached_property
    def choices(self) -> pd.DataFrame:
        choices = [tuple(map(str, choice)) for choice in self._fit.prepared.choices]
        return pd.DataFrame(choices, columns=CHOICE_TEXT, dtype=str)

    @cached_property
    def evidence(self) -> pd.DataFrame:
        return self._fit.evidence()

    @cached_property
    def profile(self) -> pd.DataFrame:
        return self._profiles.profile()

    @cached_property
    def ranking(self) -> pd.DataFrame:
        return self._profiles.ranking()

    @cached_property
    def _profiles(self) -> Profiles:
        prepared, partition = self._fit.prepared, self._partition
        columns = list(prepared.columns.values())
        return Profiles(columns, partition.labels, partition.k, prepared.weights)
