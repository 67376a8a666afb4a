"""`agglo tree --heatmap`, with its files of annotations."""

import warnings
from argparse import Namespace
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from agglo import plot
from agglo._base.incomplete import UndefinedDistance
from agglo._base.wording import count_of, list_names
from agglo.cli.leaves import Leaves
from agglo.tables.io import Settings, Table, read_table, read_values
from agglo.tables.parsing.text import shown, tidy

# Text with more levels than this, none of which repeats, is an identifier.
_MOST_UNIQUE_LEVELS = 10


@dataclass
class Annotations:
    """The strips of the rows and of the columns, each in the table's order."""

    strips: dict[str, dict[str, Any]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def check_heatmap_options(args: Namespace) -> None:
    """Refuse options that would do nothing."""
    for option in ("annotations", "z_scores", "size"):
        if getattr(args, option) and not args.heatmap:
            raise ValueError(f"--{option.replace('_', '-')} needs --heatmap.")


def prepare_heatmap(args: Namespace, leaves: Leaves) -> Annotations:
    """Read the files of annotations, and match each with the rows or the columns."""
    names = {"row": leaves.frame.index}
    if not _shows_distances(leaves):
        names["column"] = leaves.frame.columns
    elif args.z_scores:
        raise ValueError("This heatmap shows distances, which have no --z-scores.")
    settings = Settings(
        encoding=args.encoding,
        decimal=args.decimal,
        dates=args.dates,
        missing=args.missing,
        keep_case=args.keep_case,
    )
    found = Annotations()
    for path in args.annotations:
        notes: list[str] = []
        try:
            noun, strips = _read(read_table(path, settings), settings, names, notes)
        except ValueError as error:
            raise ValueError(f"In --annotations {path}: {error}") from None
        own = found.strips.setdefault(noun, {})
        if repeated := [title for title in strips if title in own]:
            raise ValueError(f"Two files of annotations have {list_names(repeated)}.")
        own.update(strips)
        found.notes += [f"In {path}: {note}" for note in notes]
    return found


def draw_heatmap(
    args: Namespace,
    leaves: Leaves,
    Z: np.ndarray,
    clusters: np.ndarray,
    annotations: Annotations,
) -> Any:
    """Return the figure."""
    options: dict[str, Any] = {"row_linkage": Z, "figsize": args.size}
    options |= {f"{noun}_groups": each for noun, each in annotations.strips.items()}
    if args.min_size == 1:
        options["k"] = int(clusters.max()) + 1
    else:  # `heatmap` has no `min_size`, so the clusters are drawn as a strip
        strip = pd.Categorical.from_codes(clusters, range(clusters.max() + 1))
        options["row_groups"] = {"Cluster": strip} | options.get("row_groups", {})
    if _shows_distances(leaves):
        return plot.heatmap(leaves.distances(), metric="precomputed", **options).figure
    # Standardising again changes only the colours, which it centres on 0.
    scale = args.z_scores or ("columns" if leaves.scale == "standard" else None)
    draw = partial(plot.heatmap, leaves.frame, scale=scale, **options)
    try:
        return draw().figure
    except UndefinedDistance:
        warnings.warn(
            "The heatmap's columns are not clustered, because two of them have no "
            "row in which both have a value.",
            stacklevel=1,
        )
        return draw(column_linkage=False).figure


def _shows_distances(leaves: Leaves) -> bool:
    return leaves.metric in ("precomputed", "gower")


def _read(
    table: Table, settings: Settings, names: dict[str, pd.Index], notes: list[str]
) -> tuple[str, dict[str, Any]]:
    """Return whether a file describes rows or columns, and its strips."""
    keys = {name: pd.Index(tidy(table.cells[name]).to_pandas()) for name in table.names}
    # The first of the best matches wins, and rows win over columns.
    pairs = [(name, noun) for name in keys for noun in names]
    key, noun = max(pairs, key=lambda pair: names[pair[1]].isin(keys[pair[0]]).mean())
    wanted = names[noun]
    if not (is_used := keys[key].isin(wanted)).any():
        examples = [
            f"{n}s, such as {list_names(list(x[:2]))}" for n, x in names.items()
        ]
        raise ValueError(
            f"no column holds the names of the {', or the '.join(examples)}."
        )
    if not (used := keys[key][is_used]).is_unique:
        raise ValueError(f"{shown(used[used.duplicated()][0])} has several rows.")
    if not (others := [name for name in table.names if name != key]):
        raise ValueError(f"there is no column other than {shown(key)}.")
    values = read_values(table, others, settings)
    notes += [*table.notes, *values.notes]
    if absent := list(wanted[~wanted.isin(used)]):
        notes.append(
            f"No annotation for {count_of(len(absent), noun)}: {list_names(absent, 5)}."
        )
    frame = values.frame[is_used].set_axis(used).reindex(wanted)
    strips = {}
    for title, column in frame.items():
        is_text = column.dtype.kind not in "biufMm"
        if is_text and _MOST_UNIQUE_LEVELS < column.count() == column.nunique():
            notes.append(f"No strip for {shown(title)}, whose values all differ.")
        elif getattr(column.dtype, "ordered", False):
            strips[title] = column.array
        else:
            # As text, levels are sorted, whatever their order in the file.
            strips[title] = column.to_numpy(object if is_text else None)
    return noun, strips
