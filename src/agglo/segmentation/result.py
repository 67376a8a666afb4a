"""The result of `segment`: a model, together with the rows it was fitted on."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from agglo import plot
from agglo._base.checks import as_count
from agglo._base.files import PathLike, write_atomically
from agglo._base.wording import show_share
from agglo._core.table import table_sums
from agglo.segmentation.explain.axes import axis_label, name_axis
from agglo.segmentation.explain.repeats import SAMPLE
from agglo.segmentation.hcpc.fitted import Fit
from agglo.segmentation.model.baseline import sample_rows
from agglo.segmentation.model.classifier import Classifier
from agglo.segmentation.model.details import FittedDetails
from agglo.segmentation.model.disclosure import perturb
from agglo.segmentation.model.frames import FittedFrames
from agglo.segmentation.model.model import Model
from agglo.segmentation.model.record import Record, by_segment, on_axes
from agglo.segmentation.partitions import Partition
from agglo.segmentation.pictures import name_legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# More rows than this only cover each other on the map.
_MAPPED_ROWS = 15_000


class Segmentation(Model):
    """The segments of a table: a `Model` with these further attributes.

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
        Each row's leaf in `Z`. Under the mixed method, a leaf is a k-means centre.
    """

    def __init__(
        self,
        fit: Fit,
        k: int | None,
        partition: Partition | None = None,
        names: tuple[str | None, ...] | None = None,
    ) -> None:
        """Cut the tree at `k`, unless `partition` holds that cut with later edits."""
        hierarchy, prepared, weights = fit.hierarchy, fit.prepared, fit.prepared.weights
        if partition is None:
            cut = fit.partition(fit.best_k if k is None else k)
            classifier = Classifier.plain(cut.centers)
            partition = Partition(classifier, (cut.labels,), cut.branches)
        labels, count = partition.labels, partition.k
        centers = partition.segment_centers(partition.classifier, weights)
        masses = table_sums.cross_table(labels, count, weights)[0]
        shares = masses / masses.sum()
        sizes = table_sums.cross_table(labels, count)[0].astype(np.int64)
        factors, classifier = perturb(fit.factors, partition, prepared, hierarchy.rows)
        record = Record(
            factors=factors,
            classifier=classifier,
            centers=partition.segment_centers(classifier, weights),
            sizes=by_segment(sizes, "rows"),
            shares=by_segment(shares, "share"),
            explained=fit.explained(labels),
            tree_method=hierarchy.method,
            n_leaves=len(hierarchy.Z) + 1,
            k_was_chosen=k is None,
            consolidated=fit.consolidate,
            outlier_limit=prepared.flagged[1],
            n_outliers=int(np.count_nonzero(prepared.flagged[0])),
            supplementary=list(prepared.supplementary),
            edits=partition.edits,
            frames=FittedFrames(fit, partition),
        )
        details = FittedDetails(record, fit, k, partition)
        super().__init__(record, details, names or (None,) * count)
        self._fit, self._asked, self._partition = fit, k, partition
        self._labels, self._exact_centers = labels, centers

    # Each of these is a copy, made on first use, so editing one changes nothing else.
    @cached_property
    def labels(self) -> pd.Series:
        return pd.Series(self._labels, self._fit.table.index, np.int64, "segment")

    @cached_property
    def outliers(self) -> pd.Series:
        flags = self._fit.prepared.flagged[0]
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

    def split(self, segment: int | str, k: int | None = None) -> "Segmentation":
        """Return a result in which one segment is divided, and no other row has moved.

        The segment's rows get a tree of their own, on the same axes, which is cut into
        `k` parts. By default `k` is chosen from that tree. The largest part keeps the
        segment's number, and the others take the next free ones.
        """
        number, fit = self._number(segment), self._fit
        inside = self._labels == number
        k = None if k is None else as_count(k, "k", 2)
        parts, centers = fit.divide(inside, k)
        new = list_segments([number, *range(self.k, self.k + len(centers) - 1)])
        edit = f"Segment {number} was split into segments {new}."
        names = [*self._description.given_names, *[None] * (len(centers) - 1)]
        names[number] = None
        partition = self._partition.split(number, parts, centers, edit)
        return Segmentation(fit, self._asked, partition, tuple(names))

    def merge(self, segments: Iterable[int | str]) -> "Segmentation":
        """Return a result in which some segments are joined. No other row moves.

        The union takes the lowest of their numbers. The other segments keep their
        names and their order, and are renumbered so that no number is skipped.
        """
        listed = segments if pd.api.types.is_list_like(segments) else [segments]
        first, *rest = sorted({self._number(x, "A segment") for x in listed}) or [0]
        if not rest:
            raise ValueError(
                "segments must list at least two different segments, such as [1, 2], "
                f"not {segments!r}."
            )
        targets = np.arange(self.k)
        targets[rest] = first
        kept, numbers = np.unique(targets, return_inverse=True)
        edit = f"Segments {list_segments([first, *rest])} were merged into {first}"
        edit += ", and later ones were renumbered." if kept[-1] >= len(kept) else "."
        names = tuple(
            None if x == first else self._description.given_names[x] for x in kept
        )
        partition = self._partition.renumber(numbers, edit)
        return Segmentation(self._fit, self._asked, partition, names)

    def typical(self, segment: int | str, n: int = 5) -> pd.DataFrame:
        """Return the table's `n` rows nearest a segment's centre, nearest first.

        Rows with missing values come last, because filling makes them look average.
        """
        segment = self._number(segment)
        members = np.flatnonzero(self._labels == segment)
        offsets = self._fit.hierarchy.rows[members] - self._exact_centers[segment]
        filled = np.sum(
            [x.is_missing(members) for x in self._fit.prepared.clustered], axis=0
        )
        order = np.lexsort((np.einsum("ij,ij->i", offsets, offsets), filled))
        return self._fit.table.iloc[members[order[: as_count(n, "n")]]]

    def _labelled_rows(self) -> pd.DataFrame:
        table = self._fit.table
        has_names = any(table.index.names) or self._leaf_names() is not None
        rows = table.reset_index(drop=not has_names, allow_duplicates=True)
        names = self.names.to_numpy()[self._labels]
        for title, values in ("segment", self._labels), ("segment_name", names):
            while title in rows.columns:
                title += "_2"
            rows[title] = values
        return rows

    def plot_tree(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the tree and its cut, in the segments' colours."""
        hierarchy, ids = self._fit.hierarchy, self._partition.branches.tolist()
        is_exact = self.tree_method == "ward"
        ax = plot.tree(
            hierarchy.Z,
            len(ids),
            labels=self._leaf_names() if is_exact else None,
            weights=None if is_exact else np.bincount(hierarchy.leaves),
            cluster_ids=ids,
            ax=ax,
        )
        title = "Segment, before\nk-means" if self.consolidated else "Segment"
        if self.classifier.n_steps > 1:
            name_legend(ax, "Segment, before\nany split", [""] * self.k)
        else:
            name_legend(
                ax, title, [name or "" for name in self._description.given_names]
            )
        return ax

    def plot_map(
        self, ax: "Axes | None" = None, axes: tuple[int, int] = (1, 2)
    ) -> "Axes":
        """Draw the rows and the segments' centres on two axes, counted from 1."""
        rows, shares = self._fit.hierarchy.rows, self.factors.shares()
        clustered = {column.name: column for column in self._fit.prepared.clustered}
        details, sample = self._details, sample_rows(len(rows), SAMPLE)
        if not pd.api.types.is_list_like(axes) or not len(axes) == len({*axes}) == 2:
            raise ValueError(f"axes must be two different axes, not {axes!r}.")
        shown = {}
        for number in axes:
            axis = as_count(number, "axes", 1, max(self.n_components, 2)) - 1
            if axis < self.n_components:
                share = show_share(shares[axis])
                title = f"Axis {axis + 1} ({share} of the variance)"
                traits = name_axis(
                    details.lines, details.repeats, clustered, sample, rows[:, axis]
                )
                shown[axis_label(title, traits)] = rows[:, axis]
            else:
                spread = np.random.default_rng(0).uniform(-1, 1, len(rows))
                shown["Random spread (there is one axis)"] = spread
        ax = plot.scatter(
            pd.DataFrame(shown), self._labels, max_points=_MAPPED_ROWS, ax=ax
        )
        name_legend(ax, "Segment", self._description.names)
        return ax

    def plot_evidence(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the mean silhouette of each cut, and mark the suggested k."""
        from agglo.plot.segments import evidence

        widths = self.evidence["silhouette"]
        return evidence(
            widths.index.to_numpy(), widths.to_numpy(), self._fit.suggestion.k, ax
        )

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
    return render_report(result._description, result.rules(), plots, source, notes)


def list_segments(numbers: Sequence[int]) -> str:
    return f"{', '.join(map(str, numbers[:-1]))} and {numbers[-1]}"
