"""Segments without their rows: enough to label new rows and to explain them."""

import copy
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from agglo._base.checks import as_count
from agglo._base.files import PathLike, open_atomically, write_atomically
from agglo.segmentation import pictures
from agglo.segmentation.explain.comparison import compare, in_order
from agglo.segmentation.explain.names import change_names, find_segment
from agglo.segmentation.explain.rules import Rules
from agglo.segmentation.explain.traits import Trait
from agglo.segmentation.model import labelling, sql, storage, summary
from agglo.segmentation.model.description import Description
from agglo.segmentation.model.details import Details
from agglo.segmentation.model.drift import Drift
from agglo.segmentation.model.record import Record, by_segment

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Model(Record):
    """Segments that can label new rows. `load` returns one, and `segment` too.

    Attributes
    ----------
    k, n_rows, n_outliers, n_components : int
        The counts of segments, fitted rows, flagged rows and kept axes.
    sizes, shares : Series
        Each segment's rows, and its share of the weight. Segment 0 is the largest.
    names : Series
        Each segment's name: the one given by `rename`, or else its strongest traits.
    verdict : {"strong", "weak", "none"}
        The evidence that the table has groups at all, outside its niches.
    reason : str
        Why there are k segments, and why the verdict is what it is.
    stability : Series
        Each segment's mean Jaccard index with its best match in bootstrap samples.
    niches : DataFrame
        The well separated groups that are too small to be segments. Each has its `size`
        and `share`, the `segment` that holds it, a `rule` with its `coverage` and
        `precision`, and its `rows` as index labels. A loaded model has no `rows`.
    supplementary : list of str
        The columns that the user chose to describe, but not to cluster on.
    edits : tuple of str
        A sentence for each split and merge.
    profile, ranking : DataFrame
        The segments as `describe` and `rank_variables` give them.
    choices : DataFrame
        Each `action` taken on a `column`, with its `detail`.
    columns : dict
        The columns that `predict` needs, and the kind of each.
    reduction : {"PCA", "MCA", "FAMD"}
    eigenvalues : ndarray
        All eigenvalues above zero, including those of dropped axes. A loaded model
        of over 400 rows and over 400 numbers and levels has only the leading ones.
    centers : ndarray, shape (k, n_components)
    explained : float
        The share of the coordinates' variance that is between segments.
    tree_method : {"ward", "mixed"}
        Whether the tree's `n_leaves` leaves are rows or k-means centres.
    evidence : DataFrame
        For each k: the inertia `within` the clusters of that cut, the share that the
        cut has `explained`, the `ratio` of `within` to its value for k - 1, and the
        mean `silhouette`.
    k_was_chosen, consolidated : bool
    outlier_limit : float or None
    """

    def __init__(
        self, record: Record, details: Details, names: tuple[str | None, ...]
    ) -> None:
        super().__init__(**vars(record))
        self._details, self._description = details, Description(details, names)

    @property
    def k(self) -> int:
        return len(self.sizes)

    @property
    def n_rows(self) -> int:
        return int(self.sizes.sum())

    @property
    def n_components(self) -> int:
        return len(self.factors.variances)

    @property
    def reduction(self) -> str:
        return self.factors.method

    @property
    def eigenvalues(self) -> np.ndarray:
        return self.factors.eigenvalues

    @property
    def columns(self) -> dict[str, str]:
        return {variable.name: variable.kind for variable in self.factors.variables}

    @property
    def names(self) -> pd.Series:
        return by_segment(np.array(self._description.names, object), "name")

    @property
    def verdict(self) -> str | None:
        return self._details.assessment.verdict

    @property
    def reason(self) -> str:
        return self._details.assessment.reason

    @property
    def stability(self) -> pd.Series:
        return self._details.assessment.stability.copy()

    @property
    def niches(self) -> pd.DataFrame:
        return self._details.assessment.niches.copy()

    @property
    def is_named(self) -> bool:
        """Whether `rename` has given any segment a name."""
        return any(self._description.given_names)

    def _number(self, segment: Any, argument: str = "segment") -> int:
        return find_segment(segment, self._description.names, argument)

    def rename(self, names: Mapping[Any, str | None]) -> Self:
        """Return a copy in which some segments have new names.

        `names` maps a segment's number or present name to its new one. None restores
        the suggested name.
        """
        renamed, old = copy.copy(self), self._description
        given = change_names(old.given_names, old.names, names)
        renamed._description = Description(old.details, given)
        return renamed

    def predict(self, new_rows: Any, *, names: bool = False) -> pd.Series:
        """Label rows with the nearest segment, using the fit's scaling and encoding.

        Parameters
        ----------
        new_rows : DataFrame, or anything that converts to one
            Columns are matched by name, and others are ignored. Missing values are
            filled as in the fit. An unseen level counts as a rare one, or else as
            missing. One row may be a dict or a Series. A Dask DataFrame gets
            lazy labels.
        names : bool
            Whether to return the segments' names, as a categorical, and not numbers.

        Returns
        -------
        Series
            Labels on the rows' index. For the fitted rows, after consolidation,
            they are `labels`.

        Warns
        -----
        UserWarning
            If a column is empty, has levels that the model lacks, or seems to be in
            another unit, and if a row has no known value at all.
        """
        return labelling.predict(self._description, new_rows, names)

    def transform(self, new_rows: Any) -> pd.DataFrame:
        """Return the coordinates of rows on the kept axes; see `predict`."""
        return labelling.transform(self._description, new_rows)

    def distances(self, new_rows: Any, *, names: bool = False) -> pd.DataFrame:
        """Label rows as `predict` does, and say how clear each label is.

        Returns
        -------
        DataFrame
            Each row's `segment`, its `distance` to that centre on the kept axes, the
            nearest other segment as `runner_up`, and its `runner_up_distance`. With
            one segment, those two are -1 and NaN.
        """
        return labelling.distances(self._description, new_rows, names)

    def drift(self, new_rows: Any) -> Drift:
        """Compare new rows with the fitted ones. Print the result for a summary.

        It has the segments' old and new `shares` of the rows, their population
        stability index `psi`, and that index for each of the `columns`. A Dask
        DataFrame is computed at once, in one pass.
        """
        return labelling.drift(self._description, new_rows)

    def rules(self) -> pd.DataFrame:
        """Return one or two plain rules for each segment, in the table's own units.

        They are branches of a shallow decision tree, grown for that
        segment against the rest on at most 70% of the rows. The rules only describe
        the segments; the labels come from `predict`. A missing value passes a test
        only if the test says "or missing".

        Returns
        -------
        DataFrame
            The `segment`, its `rule`, the `coverage` (the share of the segment that
            the rule matches) and the `precision` (of the held-out rows that it
            matches, the share in the segment; NaN if it matches none).
        """
        return Rules(self._details.rules, copy=True)

    def traits(self, segment: int | str, n: int = 5) -> pd.DataFrame:
        """Return, as text, `n` distinct ways in which a segment differs."""
        traits = self._description.traits(self._number(segment), as_count(n, "n"))
        return pd.DataFrame(traits, columns=Trait._fields)

    def comparison(self, *, names: bool = False) -> pd.DataFrame:
        """Return every variable and level by segment, the supplementary ones first.

        The segments are headed by their numbers, or by their names if `names`.

        Returns
        -------
        DataFrame
            Three groups of columns. ``"value"`` has means in the table's units, or a
            level's share of the rows, and the same for ``"all"`` rows. ``"index"`` is
            that value as a percentage of the one for all rows. ``"share"`` is the
            segment's part of the column's total, or of the level's rows.
        """
        lines = self._details.lines
        headings = self._description.names if names else list(range(self.k))
        return compare(lines, in_order(lines, self.ranking), headings)

    def plot_comparison(self, ax: "Axes | None" = None, n: int = 12) -> "Axes":
        """Draw the segments side by side on `n` traits, by default as a 16:9 slide."""
        return pictures.draw_comparison(self._description, as_count(n, "n"), ax)

    def plot_profiles(self, ax: "Axes | None" = None, n: int = 15) -> "Axes":
        """Draw how the segments differ from all rows, on `n` strong traits."""
        return pictures.draw_profiles(self._description, as_count(n, "n"), ax)

    def to_sql(
        self,
        table_name: str | tuple[str, ...],
        *,
        column: str = "segment",
        names: bool = False,
    ) -> str:
        """Return a query for DuckDB or SQLite that labels rows as `predict` does.

        Parameters
        ----------
        table_name : str or tuple of str
            One name, or the parts of one, such as ``("sales", "customers")``.
        column : str
            The name of the added column.
        names : bool
            Whether that column holds the segments' names, and not their numbers.

        Returns
        -------
        str
            A SELECT of all the table's columns and `column`. A row within rounding of
            a boundary may get the other segment. The manual lists the spellings of
            levels, numbers and dates that it reads.
        """
        shown = self._description.names if names else None
        return sql.write_query(self, table_name, column, shown)

    def to_excel(self, path: PathLike, *, rows: bool = True) -> None:
        """Write a workbook of the segments, their comparison and their rules.

        A fitted result adds its labelled rows, unless `rows` is False. No cell is a
        formula, whatever the table's text says.
        """
        from agglo.segmentation.workbook import write_workbook

        labelled = self._labelled_rows() if rows else None
        with open_atomically(path) as file:
            write_workbook(file, self._description, self.rules(), labelled)

    def _labelled_rows(self) -> pd.DataFrame | None:
        return None

    def overview(self) -> list[str]:
        """Return a sentence for each step that was taken."""
        return summary.write_overview(self)

    def summary(self) -> str:
        """Return the text that printing this object shows."""
        return summary.as_text(self._description, self.rules())

    def save(self, path: PathLike) -> None:
        """Write the model for `load`: one file, atomically, with none of the rows.

        The loaded model predicts exactly as this one does. Its profile leaves out the
        figures that are based on one or two rows.
        """
        write_atomically(path, self._dump())

    def _dump(self, **beside: Any) -> bytes:
        """Return the model's file. `beside` holds further top-level keys."""
        saved = self._details.without_rows(self._description.given_names)
        return storage.encode_model(saved, beside)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return summary.as_html(self._description, self.rules())
