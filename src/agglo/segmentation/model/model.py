"""Segments without their rows: enough to label new rows and to explain them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_scalar

from agglo._base.checks import as_count
from agglo._base.files import PathLike, write_atomically
from agglo._base.wording import list_names
from agglo.partition import nearest
from agglo.segmentation.explain.rules import Rules
from agglo.segmentation.explain.traits import Trait, find_traits
from agglo.segmentation.model import storage, summary
from agglo.segmentation.model.record import Record
from agglo.tables.arguments import as_table, by_name, name_text
from agglo.tables.kinds import Unusable


class Model(Record):
    """Segments that can label new rows. `load` returns one, and `segment` too.

    Attributes
    ----------
    k, n_rows, n_outliers, n_components : int
        The counts of segments, fitted rows, flagged rows and kept axes.
    sizes, shares : Series
        Each segment's rows, and its share of the weight. Segment 0 is the largest.
    profile, ranking : DataFrame
        The segments as `describe` and `rank_variables` give them.
    choices : DataFrame
        Each `action` taken on a `column`, with its `detail`.
    columns : dict
        The columns that `predict` needs, and the kind of each.
    reduction : {"PCA", "MCA", "FAMD"}
    eigenvalues : ndarray
        All those of the decomposition that are above zero, kept or not. A loaded model
        of over 1,000 rows and over 1,000 numbers and levels has only the leading ones.
    centers : ndarray, shape (k, n_components)
    explained : float
        The share of the coordinates' variance that lies between segments.
    tree_method : {"ward", "mixed"}
        Whether the tree's `n_leaves` leaves are rows or k-means centres.
    evidence : DataFrame
        For each k: the inertia `within` the clusters of that cut, the share that it
        has `explained`, and the `ratio` of `within` to its value for k - 1.
    k_was_chosen, consolidated : bool
    outlier_limit : float or None
    """

    def __init__(self, record: Record, find_rules: Callable[[], pd.DataFrame]) -> None:
        super().__init__(**vars(record))
        self._find_rules = find_rules
        self._rules: pd.DataFrame | None = None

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

    def predict(self, new_rows: Any) -> pd.Series:
        """Label rows with the nearest segment, using the fit's scaling and encoding.

        Parameters
        ----------
        new_rows : DataFrame, or anything that converts to one
            Columns are matched by name, and others are ignored. Missing values are
            filled as in the fit. An unseen level counts as a rare one, or else as
            missing. One row may be a dict or a Series.

        Returns
        -------
        Series
            Labels on the rows' index. For the fitted rows, after consolidation,
            they are `labels`.
        """
        coordinates = self.transform(new_rows)
        labels = (
            nearest(coordinates.to_numpy(), self.centers) if len(coordinates) else []
        )
        return pd.Series(labels, coordinates.index, np.int64, "segment")

    def transform(self, new_rows: Any) -> pd.DataFrame:
        """Return the coordinates of rows on the kept axes; see `predict`."""
        # A row's name is its label, which may well be the name of a column too.
        if isinstance(new_rows, pd.Series) and [name_text(new_rows.name)] != [
            *self.columns
        ]:
            new_rows = new_rows.to_frame().T
        elif isinstance(new_rows, Mapping) and all(map(is_scalar, new_rows.values())):
            new_rows = [new_rows]
        table, needed = as_table(new_rows), self.columns
        named = by_name(table.loc[:, [name_text(x) in needed for x in table.columns]])
        if absent := [name for name in needed if name not in named]:
            raise ValueError(
                f"The new rows lack the column{'s' * (len(absent) > 1)} "
                f"{list_names(absent)}, which the segments were fitted on."
            )
        columns = []
        for variable in self.factors.variables:
            try:
                columns.append(variable.read(named[variable.name]))
            except Unusable as reason:
                raise ValueError(f"Column {variable.name!r}: {reason}.") from None
        return on_axes(self.factors.project(columns), table.index)

    def rules(self) -> pd.DataFrame:
        """Return one or two plain rules for each segment, in the table's own units.

        They are branches of a shallow scikit-learn decision tree, grown for that
        segment against the rest on at most 70% of the rows. They explain the
        segments; `predict` defines them.
        A missing value passes no test that does not say "or missing".

        Returns
        -------
        DataFrame
            The `segment`, its `rule`, the `coverage` (the share of the segment that
            the rule matches) and the `precision` (of the held-out rows that it
            matches, the share in the segment; NaN if it matches none).
        """
        if self._rules is None:
            self._rules = self._find_rules()
        return Rules(self._rules, copy=True)

    def traits(self, segment: int, n: int = 5) -> pd.DataFrame:
        """Return the `n` lines of a segment's profile that stand out, spelt out."""
        segment = as_count(segment, "segment", 0, self.k - 1)
        traits = find_traits(self.profile, segment, as_count(n, "n"))
        return pd.DataFrame(traits, columns=Trait._fields)

    def overview(self) -> list[str]:
        """Return a sentence for each step that was taken."""
        return summary.write_overview(self)

    def summary(self) -> str:
        """Return the text that printing this object shows."""
        return summary.as_text(self, self.rules())

    def save(self, path: PathLike) -> None:
        """Write the model for `load`: one file, atomically, with none of the rows.

        The loaded model predicts exactly as this one does. Its profile leaves out the
        figures that rest on one or two rows.
        """
        write_atomically(path, dump(self))

    def _saved(self) -> tuple[Record, pd.DataFrame]:
        """Return the record and the rules that a file may hold."""
        return self, self.rules()

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return summary.as_html(self, self.rules())


def on_axes(coordinates: np.ndarray, index: pd.Index) -> pd.DataFrame:
    names = [f"axis {number + 1}" for number in range(coordinates.shape[1])]
    return pd.DataFrame(coordinates, index, names, copy=False)


def dump(model: Model, **beside: Any) -> bytes:
    """Return a model's file. `beside` goes into its outer object."""
    return storage.encode_model(*model._saved(), beside)


def load(path: PathLike) -> Model:
    """Read the segments that `save` wrote.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Model
        It can `predict`, and has the summary, the profile and the rules. What needs
        the rows (`labels`, `recut`, the tree) is not in the file.

    Raises
    ------
    ValueError
        If the file is damaged, is no model, or is from a newer release.

    Notes
    -----
    The file is JSON, and no code in it is ever run. Time is linear in its size.

    Examples
    --------
    >>> import agglo, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     agglo.segment({"spend": [1, 2, 3, 50, 51]}, 2).save(f"{folder}/m.agglo")
    ...     model = load(f"{folder}/m.agglo")
    >>> model.predict({"spend": [60, 0]}).tolist()
    [1, 0]
    """
    record, rules = storage.read_model(path)
    return Model(record, rules.copy)
