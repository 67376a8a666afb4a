"""The result of `segment`: a model, together with the rows it was fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from agglo import plot
from agglo._base.checks import as_count
from agglo._base.files import PathLike, write_atomically
from agglo._base.wording import one_line, show_share
from agglo._core.table import table_sums
from agglo.segmentation.explain.profiles import profile_groups
from agglo.segmentation.explain.rules import find_rules
from agglo.segmentation.explain.traits import effect_grid
from agglo.segmentation.famd.factors import Factors, all_eigenvalues
from agglo.segmentation.hcpc.choice import count_segments
from agglo.segmentation.hcpc.hierarchy import Hierarchy
from agglo.segmentation.hcpc.separation import SeparatedGroups
from agglo.segmentation.model.disclosure import FEWEST_SHOWN, perturb, suppress
from agglo.segmentation.model.model import Model, on_axes
from agglo.segmentation.model.record import CHOICE_TEXT, Record, by_segment
from agglo.segmentation.prepare.preparation import Preparation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Rules are sought among this many of the variables that separate best.
_RULE_VARIABLES = 30
# More rows than this only cover each other on the map.
_MAPPED_ROWS = 15_000


@dataclass(frozen=True, eq=False)
class Fit:
    """The work that does not depend on k."""

    table: pd.DataFrame
    prepared: Preparation
    factors: Factors
    hierarchy: Hierarchy
    separated: SeparatedGroups | None
    consolidate: bool
    seed: int

    @cached_property
    def best_k(self) -> int:
        return count_segments(self.hierarchy, self.separated)

    @cached_property
    def eigenvalues(self) -> np.ndarray:
        """All of them, although the fit of a large table found only the first."""
        if self.factors.total_variance is None:
            return self.factors.eigenvalues
        prepared = self.prepared
        return all_eigenvalues(prepared.variables, prepared.clustered, prepared.weights)


class Segmentation(Model):
    """The segments of a table. It has all that a `Model` has, and the following.

    Attributes
    ----------
    labels : Series
        Each row's segment, from 0, on the table's index.
    outliers : Series of bool
        The rows with a clustered number beyond the limit.
    coordinates : DataFrame
        The rows on the kept axes, where they were clustered.
    Z : ndarray
        Ward's tree, as a linkage matrix.
    leaves : ndarray
        Each row's leaf in `Z`: itself, or under the mixed method its centre.
    """

    def __init__(self, fit: Fit, k: int | None) -> None:
        hierarchy, prepared = fit.hierarchy, fit.prepared
        count, weights = fit.best_k if k is None else k, prepared.weights
        labels, centers, self._branches = hierarchy.partition(count, fit.consolidate)
        columns = list(prepared.columns.values())
        profile, ranking = profile_groups(columns, labels, count, weights)
        masses = table_sums.cross_table(labels, count, weights)[0]
        shares = masses / masses.sum()
        sizes = table_sums.cross_table(labels, count)[0].astype(np.int64)
        factors, safe_centers = perturb(
            fit.factors, centers, prepared, hierarchy.rows, labels, sizes
        )
        record = Record(
            factors=factors,
            centers=safe_centers,
            sizes=by_segment(sizes, "rows"),
            shares=by_segment(shares, "share"),
            explained=min((shares @ centers**2).sum() / fit.factors.variances.sum(), 1),
            tree_method=hierarchy.method,
            n_leaves=len(hierarchy.Z) + 1,
            k_was_chosen=k is None,
            consolidated=fit.consolidate,
            outlier_limit=prepared.deviations,
            n_outliers=int(np.count_nonzero(prepared.outliers)),
            choices=pd.DataFrame(
                [tuple(map(str, choice)) for choice in prepared.choices],
                columns=CHOICE_TEXT,
                dtype=str,
            ),
            evidence=hierarchy.evidence(),
            profile=profile,
            ranking=ranking,
        )
        clustered = {column.name: column for column in prepared.clustered}
        best = [clustered[name] for name in ranking["variable"] if name in clustered]
        learn = partial(find_rules, best[:_RULE_VARIABLES], labels, weights, fit.seed)
        super().__init__(record, learn)
        self._fit, self._labels, self._record = fit, labels, record
        self._exact_centers = centers

    # Each of these is a copy, made on first use, so editing one changes nothing else.
    @cached_property
    def labels(self) -> pd.Series:
        return pd.Series(self._labels, self._fit.table.index, np.int64, "segment")

    @cached_property
    def outliers(self) -> pd.Series:
        flags = self._fit.prepared.outliers
        return pd.Series(flags, self._fit.table.index, name="outlier", copy=True)

    @cached_property
    def coordinates(self) -> pd.DataFrame:
        return on_axes(self._fit.hierarchy.rows.copy(), self._fit.table.index)

    @cached_property
    def Z(self) -> np.ndarray:
        return self._fit.hierarchy.Z.copy()

    @cached_property
    def leaves(self) -> np.ndarray:
        return self._fit.hierarchy.leaves.astype(np.int64)

    @property
    def eigenvalues(self) -> np.ndarray:
        return self._fit.eigenvalues

    def recut(self, k: int) -> "Segmentation":
        """Return the same tree cut into `k` segments; this result stays as it is."""
        return Segmentation(self._fit, as_count(k, "k"))

    def typical(self, segment: int, n: int = 5) -> pd.DataFrame:
        """Return the table's `n` rows nearest a segment's centre, nearest first.

        Rows with missing values come last, since filling draws them toward the middle.
        """
        segment = as_count(segment, "segment", 0, self.k - 1)
        members = np.flatnonzero(self._labels == segment)
        offsets = self._fit.hierarchy.rows[members] - self._exact_centers[segment]
        filled = np.sum(
            [x.is_missing(members) for x in self._fit.prepared.clustered], axis=0
        )
        order = np.lexsort((np.einsum("ij,ij->i", offsets, offsets), filled))
        return self._fit.table.iloc[members[order[: as_count(n, "n")]]]

    def _saved(self) -> tuple[Record, pd.DataFrame]:
        fit, rules = self._fit, self.rules()
        record = suppress(self._record, fit.prepared, self._labels)
        return record, rules[self.sizes.to_numpy()[rules["segment"]] >= FEWEST_SHOWN]

    def plot_tree(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the tree and its cut, in the segments' colours."""
        hierarchy, ids = self._fit.hierarchy, self._branches.tolist()
        is_exact = self.tree_method == "ward"
        ax = plot.tree(
            hierarchy.Z,
            len(ids),
            labels=self._leaf_names() if is_exact else None,
            weights=None if is_exact else np.bincount(hierarchy.leaves),
            cluster_ids=ids,
            ax=ax,
        )
        _title_legend(
            ax, "Segment, before\nk-means" if self.consolidated else "Segment"
        )
        return ax

    def plot_map(
        self, ax: "Axes | None" = None, axes: tuple[int, int] = (1, 2)
    ) -> "Axes":
        """Draw the rows and the segments' centres on two axes, counted from 1."""
        rows, shares = self._fit.hierarchy.rows, self.factors.shares()
        shown = {}
        for number in axes:
            axis = as_count(number, "axes", 1, max(self.n_components, 2)) - 1
            if axis < self.n_components:
                share = show_share(shares[axis])
                shown[f"Axis {axis + 1} ({share} of the variance)"] = rows[:, axis]
            else:
                spread = np.random.default_rng(0).uniform(-1, 1, len(rows))
                shown["Random spread (there is one axis)"] = spread
        ax = plot.scatter(
            pd.DataFrame(shown), self._labels, max_points=_MAPPED_ROWS, ax=ax
        )
        _title_legend(ax, "Segment")
        return ax

    def plot_profiles(self, ax: "Axes | None" = None, n: int = 15) -> "Axes":
        """Draw how segments differ from the whole, on their `n` strongest traits."""
        from agglo.plot.segments import profiles

        grid = effect_grid(self.profile, as_count(n, "n"))
        return profiles(
            grid.to_numpy(), list(map(one_line, grid.index)), self.sizes.tolist(), ax
        )

    def plot_evidence(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the inertia that each further segment gains, and the suggested k."""
        suggestion = replace(self._fit.hierarchy.suggestion, k=self._fit.best_k)
        return plot.inertia(suggestion, ax=ax)

    def _leaf_names(self) -> pd.Index | None:
        index = self._fit.table.index
        return None if pd.api.types.is_integer_dtype(index.dtype) else index

    def report(self, path: PathLike | None = None) -> str:
        """Return one self-contained HTML page, and write it to `path` if given."""
        page = report_page(self)
        if path is not None:
            write_atomically(path, page)
        return page


def report_page(
    result: Segmentation, source: str | None = None, notes: Sequence[str] = ()
) -> str:
    """Return the report. `source` names the table, and `notes` say how it was read."""
    from agglo.segmentation.report import render_report

    plots = {
        "map": result.plot_map,
        "tree": result.plot_tree,
        "evidence": result.plot_evidence,
    }
    return render_report(result, plots, source, notes)


def _title_legend(ax: "Axes", title: str) -> None:
    if (legend := ax.get_legend()) is not None:
        heading = legend.get_title()
        heading.set_text(heading.get_text().replace("Cluster", title))
