"""The work of `segment` that does not depend on k, and the segments for any k."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from agglo._base.wording import count_of
from agglo.partition import choose_k, group_means, nearest
from agglo.partition.bootstrap.jaccard import bounded_jaccard
from agglo.partition.choosing.sample import SAMPLE_ROWS
from agglo.segmentation.famd.blurring import blur
from agglo.segmentation.famd.factors import Factors, all_eigenvalues
from agglo.segmentation.hcpc.cutting import Cut, count_large, cut_segments, prune, weigh
from agglo.segmentation.hcpc.hierarchy import Hierarchy, build_hierarchy
from agglo.segmentation.hcpc.niches import Group
from agglo.segmentation.prepare.preparation import Preparation
from agglo.segmentation.prepare.weights import draw_rows
from agglo.tree import Suggestion

USUAL_COUNTS = 2, 8


@dataclass(frozen=True, eq=False)
class Fit:
    """A prepared table, its axes and its tree."""

    table: pd.DataFrame
    prepared: Preparation
    factors: Factors
    hierarchy: Hierarchy
    # The small groups that are well separated, with the heaviest first.
    niches: list[Group]
    # The least and the greatest k to choose from.
    counts: tuple[int, int]
    min_share: float
    consolidate: bool
    seed: int

    @cached_property
    def suggestion(self) -> Suggestion:
        """The choice of k for the rows outside the niches, and its verdict."""
        least, most = (max(k - len(self._large_niches), 2) for k in self.counts)
        if self.factors.method == "MCA" and len(self.factors.variances) == 1:
            # k groups of levels span k - 1 axes. Further clusters would only differ in
            # how many of their levels agree.
            most = 2
        most = max(count_large(self.hierarchy, self._least, most), least)
        tree, is_small = prune(self.hierarchy, self._least, most)
        if len(tree.Z) + 1 < least:
            tree = self.hierarchy
        drawn = draw_rows(tree.weights, len(tree.rows), SAMPLE_ROWS)
        # Rows that miss the same number all get its mean, and can look like a group.
        if is_small[drawn].any():
            missing = [column.is_missing(drawn) for column in self.prepared.clustered]
            drawn = drawn[~(is_small[drawn] & np.any(missing, axis=0))]
        rows, counts = np.unique(drawn, return_counts=True)
        noise = blur(self.factors, self.prepared, rows, self.seed)
        return choose_k(
            tree.Z,
            len(tree.rows),
            tree.leaf_inertia,
            y=tree.rows[rows] + noise,
            metric="euclidean",
            weights=counts,
            leaves=tree.leaves[rows],
            min_k=min(least, len(tree.Z) + 1),
            max_k=most,
            random_state=self.seed,
        )

    @cached_property
    def best_k(self) -> int:
        k = min(self.suggestion.k, self.hierarchy.most)
        return min(k + len(self._large_niches), self.counts[1])

    @cached_property
    def eigenvalues(self) -> np.ndarray:
        """All the eigenvalues. The fit of a large table finds only the first ones."""
        if self.factors.total_variance is None:
            return self.factors.eigenvalues
        columns, weights = self.prepared.clustered, self.hierarchy.weights
        return all_eigenvalues(self.prepared.variables, columns, weights)

    def reason(self, asked: int | None) -> str:
        """Say why the k that was `asked` for, or else the best one, is used."""
        reason = self.suggestion.reason
        if count := len(self._large_niches[: self.best_k - 1]):
            reason += f" A segment is added for {count_of(count, 'niche')}."
        if asked is None:
            return reason
        return (
            f"k = {asked} was asked for; the default would be {self.best_k}. {reason}"
        )

    def evidence(self) -> pd.DataFrame:
        """Return the figures for each k that was considered."""
        found = self.suggestion.evidence
        within, between = found["within"], found["between"]
        columns = {"within": within, "explained": between / (between + within)}
        index = pd.Index(found["k"], name="k")
        return pd.DataFrame(
            columns | {x: found[x] for x in ("ratio", "silhouette")}, index
        )

    def partition(self, k: int) -> Cut:
        """Return k segments, numbered from the largest."""
        tree, weights = self.hierarchy, self.prepared.weights
        niches = self._large_niches[: k - 1]
        found = cut_segments(
            tree, k - len(niches), self._least, self.consolidate, weights
        )
        labels, centers, branches = found
        for niche in niches:
            labels[niche.rows] = len(centers)
            counted = None if weights is None else weights[niche.rows]
            center = np.average(tree.rows[niche.rows], axis=0, weights=counted)
            centers = np.vstack([centers, center], dtype=centers.dtype)
        if niches and self.consolidate:
            labels = nearest(tree.rows, centers)
        totals = weigh(Cut(labels, centers, branches), weights)
        order = np.argsort(-totals, kind="stable")
        numbers, centers = np.argsort(order).astype(np.int32), centers[order]
        # Labelling as `predict` does settles ties the same way.
        labels = nearest(tree.rows, centers) if self.consolidate else numbers[labels]
        return Cut(labels, centers, numbers[branches])

    def divide(
        self, inside: np.ndarray, k: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Cluster some rows alone; return their labels and the centres."""
        tree, rows = self.hierarchy, self.hierarchy.rows[inside]
        if not len(rows) or (rows == rows[0]).all():
            raise ValueError("The segment's rows are all alike, so it cannot be split.")
        real, counted = (
            None if x is None else x[inside] / x[inside].mean()
            for x in (self.prepared.weights, tree.weights)
        )
        share = np.average(inside, weights=self.prepared.weights)
        # A small segment's parts may have to be under `min_share` of the table.
        least = min(self.min_share / share, 1 / (k or 2) / 2)
        columns = {
            x.name: replace(x, data=x.data[inside]) for x in self.prepared.clustered
        }
        part = replace(
            self,
            prepared=replace(self.prepared, weights=real, columns=columns),
            hierarchy=build_hierarchy(rows, counted, k or USUAL_COUNTS[1], self.seed),
            niches=[],
            counts=USUAL_COUNTS,
            min_share=least,
        )
        return part.partition(k or part.best_k)[:2]

    def explained(self, labels: np.ndarray) -> float:
        """Return the share of the kept axes' variance that lies between segments."""
        tree = self.hierarchy
        means, totals = group_means(tree.rows, labels, tree.weights)
        between = np.nansum(totals[:, np.newaxis] * means**2) / totals.sum()
        return min(float(between / self.factors.variances.sum()), 1.0)

    def stability(self, labels: np.ndarray) -> np.ndarray:
        """Return each segment's mean Jaccard index over a bounded bootstrap."""
        if labels.max() == 0:
            return np.ones(1)
        weights = (
            self.prepared.weights if self._large_niches else self.hierarchy.weights
        )
        method = "kmeans" if self.consolidate else "ward"
        rows = self.hierarchy.rows
        return bounded_jaccard(rows, labels, method, weights=weights, seed=self.seed)[0]

    @property
    def _least(self) -> float:
        """The least weight of a segment. The margin allows for rounding."""
        return self.min_share * len(self.hierarchy.rows) * (1 - 1e-12)

    @property
    def _large_niches(self) -> list[Group]:
        """The niches that `min_share` allows to be segments."""
        return [niche for niche in self.niches if niche.weight >= self._least]
