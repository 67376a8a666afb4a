"""The parts of a model that are computed on first use, or read from a file."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from agglo.segmentation.explain.lines import annotate
from agglo.segmentation.explain.niches import describe_niches
from agglo.segmentation.explain.repeats import SAMPLE, find_repeats
from agglo.segmentation.explain.rules import find_rules
from agglo.segmentation.hcpc.fitted import Fit
from agglo.segmentation.model.baseline import Baseline, learn_baseline, sample_rows
from agglo.segmentation.model.disclosure import FEWEST_SHOWN, hidden_rows, suppress
from agglo.segmentation.model.frames import SavedFrames
from agglo.segmentation.model.record import Assessment, Record
from agglo.segmentation.model.schema import Saved
from agglo.segmentation.partitions import Partition
from agglo.tables.kinds import Kind

# Rules use only this many variables: those that separate the segments best.
_RULE_VARIABLES = 30


class Details(ABC):
    record: Record
    # The record without the figures that would reveal a row.
    saved_record: Record
    rules: pd.DataFrame
    assessment: Assessment
    repeats: list[list[str]]

    @abstractmethod
    def baseline(self, name: str) -> Baseline:
        """Return the fitted distribution of a clustered column."""

    def without_rows(self, names: tuple[str | None, ...]) -> Saved:
        """Return the parts that may be saved or sent to workers, with the `names`."""
        record, niches = self.saved_record, self.assessment.niches
        # Frames that are made on first use refer to the fitted rows.
        frames = record.choices, record.evidence, record.profile, record.ranking
        record = replace(record, frames=SavedFrames(*frames))
        rules = self.rules[
            record.sizes.to_numpy()[self.rules["segment"]] >= FEWEST_SHOWN
        ]
        niches = niches[niches["size"] >= FEWEST_SHOWN].drop(
            columns="rows", errors="ignore"
        )
        assessment = self.assessment._replace(niches=niches)
        baselines = {x.name: self.baseline(x.name) for x in record.factors.variables}
        return Saved(record, rules, assessment, self.repeats, baselines, names)

    @cached_property
    def lines(self) -> pd.DataFrame:
        return _annotate(self.record)

    @cached_property
    def saved_lines(self) -> pd.DataFrame:
        is_same = self.saved_record is self.record
        return self.lines if is_same else _annotate(self.saved_record)

    @cached_property
    def root_mean_squares(self) -> dict[str, float]:
        profile = self.record.profile
        sizes = np.hypot(profile["overall"], profile["overall_sd"])
        return dict(zip(profile["variable"].tolist(), sizes.tolist(), strict=True))


class SavedDetails(Details):
    def __init__(self, saved: Saved) -> None:
        self.record = self.saved_record = saved.record
        self.rules, self.repeats = saved.rules, saved.repeats
        self.assessment, self._baselines = saved.assessment, saved.baselines

    def baseline(self, name: str) -> Baseline:
        return self._baselines[name]


class FittedDetails(Details):
    def __init__(
        self, record: Record, fit: Fit, asked: int | None, partition: Partition
    ) -> None:
        self.record, self._prepared = record, fit.prepared
        self._fit, self._asked, self._partition = fit, asked, partition
        self._baselines: dict[str, Baseline] = {}

    @cached_property
    def saved_record(self) -> Record:  # type: ignore[override]
        return suppress(self.record, self._prepared, self._partition)

    @cached_property
    def rules(self) -> pd.DataFrame:
        prepared, ranked = self._prepared, self.record.ranking["variable"]
        clustered = {column.name: column for column in prepared.clustered}
        best = [clustered[name] for name in ranked if name in clustered]
        labels = self._partition.labels
        return find_rules(
            best[:_RULE_VARIABLES], labels, prepared.weights, self._fit.seed
        )

    @cached_property
    def assessment(self) -> Assessment:  # type: ignore[override]
        fit, labels = self._fit, self._partition.labels
        # No clustering would find a merged segment again, so judge its parts.
        parts = np.unique(self._partition.last_centers, return_inverse=True)[1]
        stability = np.bincount(labels, fit.stability(parts)[parts], self._partition.k)
        return Assessment(
            fit.suggestion.verdict,
            fit.reason(self._asked),
            (stability / self.record.sizes).rename("stability"),
            describe_niches(fit, labels),
        )

    @cached_property
    def repeats(self) -> list[list[str]]:  # type: ignore[override]
        labels = self._partition.labels
        rows = sample_rows(len(labels), SAMPLE)
        return find_repeats(self.saved_lines, self._prepared.columns, labels, rows)

    def baseline(self, name: str) -> Baseline:
        if name not in self._baselines:
            column = self._prepared.columns[name]
            hidden = hidden_rows(column, self._partition)
            self._baselines[name] = learn_baseline(column, hidden)
        return self._baselines[name]


def _annotate(record: Record) -> pd.DataFrame:
    variables = record.factors.variables
    ordinals = {
        x.name: x.levels for x in variables if x.kind == Kind.ORDINAL and x.levels
    }
    return annotate(record.profile, record.supplementary, ordinals)
