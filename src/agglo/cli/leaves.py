"""What `agglo tree` clusters: rows of numbers, mixed rows, or a table of distances."""

from argparse import Namespace
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from agglo._base.forms import as_square
from agglo._base.incomplete import undefined_incomplete_rows
from agglo._base.limits import require_memory
from agglo._base.metrics import PAIRWISE_METRICS, check_options, metric_name
from agglo._base.points import undefined_rows
from agglo._base.wording import count_of, list_names
from agglo.cli.arrays import is_array_file, read_array
from agglo.cli.distances import (
    Matrix,
    find_matrix,
    is_asked_for,
    read_distances,
    rewrite_text,
)
from agglo.cli.features import (
    as_numbers,
    as_places,
    doubt_first_column,
    find_identifiers,
    read_flags,
    scaled,
    set_aside,
    split_vectors,
)
from agglo.cli.inputs import choose_columns, order_levels, settings_of, types_of
from agglo.cli.layouts import Layouts, name_by_number
from agglo.tables.gower import gower
from agglo.tables.io import Settings, Table, Values, read_values
from agglo.tables.io.sources import read_grid
from agglo.tables.kinds import Reason
from agglo.tables.parsing.text import as_text, list_rows, shown, tidy

# Under these metrics, a column of large numbers would dominate the others.
_ADDITIVE = ("euclidean", "sqeuclidean", "cityblock", "chebyshev", "minkowski")
_SCALES = {"standard": "standardised", "range": "scaled to 0-1", "none": "unscaled"}
_NO_SCALE = (None, "none")
# A column with longer cells is free text, and does not name the rows.
_LONGEST_NAME = 60


@dataclass
class Leaves:
    """The leaves of a tree."""

    # A row of values or of distances for each leaf. The index has the leaves' names.
    frame: pd.DataFrame
    metric: str
    scale: str
    # The rows that `--labels` writes, and which of them are leaves.
    table: Table
    kept: np.ndarray
    # The columns as they were read. Its notes also say what was done to them.
    values: Values
    # Whether values are missing, and rows are compared on the columns that both have.
    is_pairwise: bool = False

    @property
    def has_infinity(self) -> bool:
        """Whether some given distances are +inf, which keeps those pairs apart."""
        return self.metric == "precomputed" and np.isinf(self.frame.to_numpy().max())

    def describe(self) -> str:
        if self.metric == "precomputed":
            return "the table's own distances"
        columns = count_of(self.frame.shape[1], "column")
        if self.metric == "haversine":
            return "great-circle distances in radians"
        how = ", comparing each pair on the values that both have" * self.is_pairwise
        return f"{self.metric} distances on {columns}, {_SCALES[self.scale]}{how}"

    def gower(self) -> np.ndarray:
        """Return Gower's condensed distances. An undefined distance is refused."""
        distances = gower(self.frame)
        if np.isnan(distances.max()):
            pair = np.argwhere(as_square(np.isnan(distances), len(self.frame)))[0]
            raise ValueError(
                f"{' and '.join(map(shown, self.frame.index[pair]))} have no filled "
                "column in common. Pass --gaps skip or --gaps mean."
            )
        return distances

    def distances(self) -> pd.DataFrame:
        """Return the square table of given or of Gower's distances."""
        if self.metric == "precomputed":
            return self.frame
        names = self.frame.index
        require_memory(24 * len(names) ** 2, "A heatmap", "Draw a --dendrogram.")
        square = as_square(self.gower(), len(names))
        return pd.DataFrame(square, names, names, copy=False)


def read_leaves(args: Namespace) -> Leaves:
    """Read distances if the options say so, or if the file clearly holds them."""
    _check_metric(args)
    if is_array_file(args.file):
        table, values = read_array(args)
        if args.metric != "gower":  # an array's columns are of one kind
            args.scale = args.scale or "none"
        return _from_rows(args, table, values.frame, values)
    settings = settings_of(args)
    grid = read_grid(args.file, settings, rewrite_text)
    layouts = Layouts(grid, settings, may_join=not args.type)
    if args.metric not in (None, "precomputed"):
        if args.similarities or args.symmetrize:
            raise ValueError(
                f"--metric {args.metric} is for rows of values, but --similarities and "
                "--symmetrize are for a matrix."
            )
        try:
            matrix = find_matrix(layouts, args)
        except ValueError:  # an invalid matrix can still be a valid table of rows
            matrix = None
    else:
        matrix = find_matrix(layouts, args)
        if matrix and (matrix.is_sure or is_asked_for(args)):
            return _from_matrix(matrix, args)
    table = layouts.table()
    if is_asked_for(args):
        raise ValueError(
            "A table of distances is a square, a triangle or a list of pairs, but this "
            f"file has {count_of(len(table.rows), 'row')} and "
            f"{count_of(len(table.names), 'column')}, starting with "
            f"{list_names(table.names, 3)}."
        )
    leaves = _read_rows(args, table, layouts.settings)
    # An incomplete matrix can be recognised because its columns have the rows' names.
    columns, names = leaves.frame.columns, leaves.frame.index
    if matrix or 1 < len(columns) == names[names.isin(columns)].nunique():
        leaves.values.notes.append(
            "The table could hold distances or similarities, but is read as rows. "
            "To change that, pass --metric precomputed or --similarities."
        )
    return leaves


def _check_metric(args: Namespace) -> None:
    """Refuse an unknown metric, and the options that it does not take."""
    if args.metric == "nan_euclidean":
        args.metric, args.gaps = "euclidean", args.gaps or "pairwise"
    metric = metric_name(args.metric or "euclidean")
    if args.degrees and metric != "haversine":
        raise ValueError("--degrees is for --metric haversine.")
    if metric == "haversine" and args.scale not in (None, "none"):
        raise ValueError("--metric haversine does not scale angles. Leave out --scale.")
    if metric in ("gower", "precomputed"):
        return
    check_options(metric, {})
    if args.gaps == "pairwise" and metric not in PAIRWISE_METRICS:
        raise ValueError(
            f"--gaps pairwise works with the metrics {', '.join(PAIRWISE_METRICS)} and "
            f"gower, but not with {metric}."
        )


def _from_matrix(matrix: Matrix, args: Namespace) -> Leaves:
    frame = read_distances(matrix, args)
    every = np.ones(len(frame), bool)
    leaves = Leaves(frame, "precomputed", "none", matrix.table, every, matrix.values)
    return leaves if matrix.has_row_for_each else _listed_by_name(leaves, matrix.names)


def _listed_by_name(leaves: Leaves, names: list[str]) -> Leaves:
    """Give `--labels` a list of names, if the file has no row for each leaf."""
    file, cells = leaves.table, {"name": pa.chunked_array([as_text(names)])}
    rows = np.arange(len(names)) + 1
    table = Table(
        ["name"], ["name"], cells, {}, rows, file.separator, file.notes, file.code_page
    )
    return replace(leaves, table=table, values=replace(leaves.values, numeric=set()))


def _read_rows(args: Namespace, table: Table, settings: Settings) -> Leaves:
    if len(table.rows) < 2:
        raise ValueError("A tree needs two rows, but the file has one.")
    metric = metric_name(args.metric or "euclidean")
    return _from_rows(args, table, *_read_columns(args, table, settings, metric))


def _from_rows(
    args: Namespace, table: Table, frame: pd.DataFrame, values: Values
) -> Leaves:
    metric = metric_name(args.metric or "euclidean")
    if args.transpose:
        frame = pd.DataFrame(as_numbers(frame).T, frame.columns, frame.index)
    if len(frame) < 2:
        raise ValueError("--transpose needs two columns of numbers, but there is one.")
    leaf_names, kept = frame.index, np.ones(len(frame), bool)

    def show(chosen: np.ndarray) -> str:
        if args.transpose:
            return list_names(list(leaf_names[chosen]), 5)
        return list_rows(table.rows[chosen])

    def leave_out(unwanted: np.ndarray, why: str) -> pd.DataFrame:
        chosen = np.flatnonzero(kept)[unwanted]
        kept[chosen] = False
        values.notes.append(f"No cluster for {show(chosen)}: {why}.")
        if kept.sum() < 2:
            raise ValueError(
                f"Fewer than two {_leaf(args)}s are left. {values.notes[-1]}"
            )
        return frame[~unwanted]

    if (missing := frame.isna().to_numpy()).any() and args.gaps == "skip":
        frame = leave_out(missing.any(axis=1), "missing values")
    elif missing.any() and args.gaps == "mean":
        frame = frame.fillna(frame.select_dtypes(["number", "datetime"]).mean())
        filled = int(missing.sum() - frame.isna().to_numpy().sum())
        whose = "row" if args.transpose else "column"
        values.notes.append(
            f"Filled {count_of(filled, 'missing value')} with the {whose}'s mean."
        )
    elif missing.any() and metric != "gower" and args.gaps != "pairwise":
        row, column = np.argwhere(missing.T if args.transpose else missing)[0]
        name = (leaf_names if args.transpose else frame.columns)[column]
        offer = "--gaps pairwise to use only the values that are present, "
        raise ValueError(
            f"Column {shown(name)} has a missing value in row {table.rows[row]}. Pass "
            f"{offer * (metric in PAIRWISE_METRICS)}"
            f"--gaps skip to leave such {_leaf(args)}s out, --gaps mean to fill them, "
            "or --metric gower, which allows missing values."
        )

    if metric == "gower" and args.scale not in (None, "range"):
        raise ValueError("--metric gower always scales by range. Leave out --scale.")
    scale, why = "range", None
    is_pairwise = metric != "gower" and args.gaps == "pairwise" and bool(missing.any())
    if metric == "haversine":
        frame = as_places(frame, args.degrees)
    if metric != "gower":
        scale = args.scale or ("standard" if metric in _ADDITIVE else "none")
        frame = scaled(frame, scale)
        find = undefined_incomplete_rows if is_pairwise else undefined_rows
        undefined, why = find(frame.to_numpy(), metric)
    if args.skip_constant and not why:
        raise ValueError(f"--skip-constant is not needed: {metric} accepts any row.")
    if why and undefined.any() and args.skip_constant:
        frame = leave_out(undefined, f"all values are {why}")
    elif why and undefined.any():
        count = count_of(int(undefined.sum()), _leaf(args))
        raise ValueError(
            f"The {metric} distance is undefined for "
            f"{show(np.flatnonzero(kept)[undefined])}, whose values are all {why}. "
            f"Pass --skip-constant to leave out the {count} of that kind."
        )
    leaves = Leaves(frame, metric, scale, table, kept, values, is_pairwise)
    return _listed_by_name(leaves, list(leaf_names)) if args.transpose else leaves


def _leaf(args: Namespace) -> str:
    return "column" if args.transpose else "row"


def _read_columns(
    args: Namespace, table: Table, settings: Settings, metric: str
) -> tuple[pd.DataFrame, Values]:
    """Return the columns to cluster on, with the rows' names as their index."""
    naming = [table.find(args.names, "--names")] if args.names else []
    names = [name for name in choose_columns(args, table, naming) if name not in naming]
    vectors = split_vectors(table, names)
    plain = [name for name in names if name not in vectors]
    values = read_values(table, plain, settings, types_of(args, table))
    order_levels(args, table, values.frame)
    frame, notes = read_flags(values.frame, metric), values.notes
    if vectors:
        frame = pd.concat([frame, *vectors.values()], axis=1)
    # A transposed table can hold only numbers.
    as_metric = "euclidean" if args.transpose else metric
    aside = set_aside(frame, bool(args.columns), as_metric)
    if not args.columns:
        aside |= dict.fromkeys(find_identifiers(frame), Reason.SERIAL_NUMBER.value)
    if not (args.columns or naming or frame.columns[0] in aside):
        is_unscaled = metric not in (*_ADDITIVE, "gower") and args.scale in _NO_SCALE
        notes += doubt_first_column(frame.drop(columns=list(aside)), is_unscaled)
    aside = {name: aside[name] for name in frame.columns if name in aside}
    frame = frame.drop(columns=list(aside))
    frame.index = _name_rows(table, naming or list(aside), bool(naming))
    if aside.pop(frame.index.name, None):
        notes.append(f"The column {shown(frame.index.name)} names the rows.")
    for why in dict.fromkeys(aside.values()):
        listed = list_names([name for name in aside if aside[name] == why])
        notes.append(f"Set aside {listed}: {why}.")
    if frame.columns.empty:
        raise ValueError(f"No column is left to cluster on. {' '.join(notes)}")
    return frame, values


def _name_rows(table: Table, candidates: list[str], asked: bool) -> pd.Index:
    """Name the rows by the first column whose values are unique, or else by number."""
    for name in candidates:
        names = pd.Index(tidy(table.cells[name]).to_pandas(), name=name)
        if asked or (names.is_unique and names.str.len().max() <= _LONGEST_NAME):
            return names
    return name_by_number(table.rows)
