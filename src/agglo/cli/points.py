"""What `agglo tree` clusters: rows of numbers, mixed rows, or a table of distances."""

from argparse import Namespace
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy  # which loads `spatial` on first use

from agglo._base.limits import require_memory
from agglo._base.wording import count_of
from agglo.cli.inputs import choose_columns, settings_of, types_of
from agglo.cli.squares import find_square, read_distances
from agglo.segmentation.prepare.preparation import prepare
from agglo.tables.columns import list_names, read_column
from agglo.tables.gower import gower
from agglo.tables.io import Table, Values, read_values
from agglo.tables.kinds import Reason
from agglo.tables.parsing.text import list_rows, shown, tidy

# The metrics in which a column of large numbers would drown the others.
_ADDITIVE = ("euclidean", "sqeuclidean", "cityblock", "chebyshev", "minkowski")
_SCALES = {"standard": "standardised", "range": "scaled to 0-1", "none": "unscaled"}


@dataclass
class Points:
    """The leaves of a tree."""

    # A row for each leaf, on an index of their names: values, or distances.
    frame: pd.DataFrame
    metric: str
    scale: str
    # Which of the table's rows are leaves.
    kept: np.ndarray
    # The columns as they were read. Its notes also say what was done to them.
    values: Values

    def describe(self) -> str:
        if self.metric == "precomputed":
            return "the table's own distances"
        columns = count_of(self.frame.shape[1], "column")
        return f"{self.metric} distances on {columns}, {_SCALES[self.scale]}"

    def gower(self) -> np.ndarray:
        """Return Gower's condensed distances, all of which exist."""
        distances = gower(self.frame)
        if np.isnan(distances.max()):
            pair = np.argwhere(
                np.isnan(scipy.spatial.distance.squareform(distances, checks=False))
            )[0]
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
        return pd.DataFrame(
            scipy.spatial.distance.squareform(self.gower()), names, names, copy=False
        )


def read_points(args: Namespace, table: Table) -> Points:
    """Read distances if the metric says so, or if the table is plainly square."""
    if len(table.rows) < 2:
        raise ValueError("A tree needs two rows, but the file has one.")
    square = find_square(table) if args.metric in (None, "precomputed") else None
    if square is None and args.metric != "precomputed":
        return _read_rows(args, table)
    frame, values = read_distances(args, table, square)
    return Points(frame, "precomputed", "none", np.ones(len(frame), bool), values)


def _read_rows(args: Namespace, table: Table) -> Points:
    metric = args.metric or "euclidean"
    naming = [table.find(args.names, "--names")] if args.names else []
    names = [name for name in choose_columns(args, table, naming) if name not in naming]
    values = read_values(table, names, settings_of(args), types_of(args, table))
    frame, notes = values.frame, values.notes
    aside = _set_aside(frame, bool(args.columns), metric)
    frame = frame.drop(columns=list(aside))
    frame.index = _name_rows(table, naming or list(aside), bool(naming))
    if aside.pop(frame.index.name, None):
        notes.append(f"The column {shown(frame.index.name)} names the rows.")
    for why in dict.fromkeys(aside.values()):
        listed = list_names([name for name in aside if aside[name] == why])
        notes.append(f"Set aside {listed}: {why}.")
    if frame.columns.empty:
        raise ValueError(f"No column is left to cluster on. {' '.join(notes)}")

    kept = np.ones(len(frame), bool)
    if (gaps := frame.isna().to_numpy()).any() and args.gaps == "skip":
        kept = ~gaps.any(axis=1)
        frame = frame[kept]
        notes.append(f"No cluster for {list_rows(table.rows[~kept])}: gaps.")
        if len(frame) < 2:
            raise ValueError("A tree needs two rows, but fewer than that have no gap.")
    elif gaps.any() and args.gaps == "mean":
        frame = frame.fillna(frame.select_dtypes(["number", "datetime"]).mean())
        filled = int(gaps.sum() - frame.isna().to_numpy().sum())
        notes.append(f"Filled {count_of(filled, 'gap')} with the column's mean.")
    elif gaps.any() and metric != "gower":
        row, column = map(int, np.argwhere(gaps)[0])
        raise ValueError(
            f"Column {shown(frame.columns[column])} has a gap in row "
            f"{table.rows[row]}. "
            "Pass --gaps skip to leave such rows out, --gaps mean to fill them, "
            "or --metric gower, which allows gaps."
        )

    if metric != "gower":
        scale = args.scale or ("standard" if metric in _ADDITIVE else "none")
        return Points(_scaled(frame, scale), metric, scale, kept, values)
    if args.scale not in (None, "range"):
        raise ValueError("--metric gower always scales by the range: drop --scale.")
    return Points(frame, metric, "range", kept, values)


def _set_aside(frame: pd.DataFrame, chosen: bool, metric: str) -> dict[str, str]:
    """Return the reason for each column that is not to be clustered on."""
    aside = dict.fromkeys(frame.columns[frame.isna().all()], "empty")
    if not chosen:
        # A constant column stays: it counts in a correlation or a cosine.
        prepared = prepare(frame, None, None, None, True, None)
        aside |= {
            name: why
            for name, _, why in prepared.choices
            if prepared.set_aside.get(name, Reason.CONSTANT) is not Reason.CONSTANT
        }
        aside |= {
            name: "codes" for name in prepared.codes if name not in prepared.set_aside
        }
    text = frame.select_dtypes(exclude=["number", "datetime"]).columns
    if metric == "gower":
        return {name: why for name, why in aside.items() if why != "codes"}
    words = [name for name in text if name not in aside]
    if chosen and words:
        raise ValueError(
            f"--columns names {list_names(words)}, but {metric} needs numbers. "
            "Pass --metric gower to use categories."
        )
    return aside | dict.fromkeys(words, "categories, which only --metric gower uses")


def _name_rows(table: Table, candidates: list[str], asked: bool) -> pd.Index:
    """Name the rows by the first column that tells them apart, or else by number."""
    for name in candidates:
        names = pd.Index(tidy(table.cells[name]).to_pandas(), name=name)
        if asked or (names.is_unique and names.str.len().max() <= 60):
            return names
    return "row " + pd.Index(table.rows).astype(str)


def _scaled(frame: pd.DataFrame, scale: str) -> pd.DataFrame:
    rows = np.column_stack([read_column(*item).numbers() for item in frame.items()])
    if scale != "none":
        # A power of two keeps the digits, and the squares within range.
        rows = np.ldexp(rows, -np.frexp(abs(rows).max(axis=0))[1])
        extent = np.ptp(rows, axis=0)
        is_standard = scale == "standard"
        rows -= rows.mean(axis=0) if is_standard else rows.min(axis=0)
        rows /= np.where(
            extent > 0, rows.std(axis=0) if is_standard else extent, np.inf
        )
    return pd.DataFrame(rows, frame.index, frame.columns, copy=False)
