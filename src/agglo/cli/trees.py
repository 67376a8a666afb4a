"""`agglo tree`."""

import math
import re
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from agglo import plot
from agglo._base.observations import Observations, read_observations
from agglo._base.wording import count_of
from agglo.builders.agglomerative import build_tree
from agglo.builders.methods import find_method
from agglo.builders.stopping import as_max_height
from agglo.cli.labels import check_format, write_labels
from agglo.cli.leaves import Leaves, read_leaves
from agglo.cli.outputs import (
    announce,
    check_targets,
    open_target,
    print_ending,
    print_wrapped,
    summary_stream,
)
from agglo.tree import cut, suggest_k, to_newick

_OUTPUTS = ("labels", "dendrogram", "heatmap", "newick", "linkage")
_IMAGES = (".png", ".svg", ".pdf")
_MOST_LISTED, _MOST_MEMBERS = 30, 8
_DOTS_PER_INCH = 150


def run_tree(args: Namespace) -> None:
    outputs = {kind: getattr(args, kind) for kind in _OUTPUTS if getattr(args, kind)}
    targets = list(outputs.values())
    for kind in outputs.keys() & {"dendrogram", "heatmap"}:
        if Path(outputs[kind]).suffix.lower() not in _IMAGES:
            raise ValueError(f"--{kind} needs a name that ends in .png, .svg or .pdf.")
    top = math.inf if args.max_height is None else as_max_height(args.max_height)
    if args.height is not None and args.height > top:
        raise ValueError(f"--height {args.height:g} is above --max-height {top:g}.")
    if args.height is None and args.k is None and top < math.inf:
        args.height = top
    check_format(args.labels or "-")
    check_targets(targets, [args.file], args.force)

    announce(args, "Reading")
    leaves = read_leaves(args)
    table = leaves.table
    notes = [*table.notes, *leaves.values.notes]

    announce(args, f"Joining {count_of(len(leaves.frame), 'row')}")
    method = args.method or ("ward" if leaves.metric == "euclidean" else "average")
    Z = _link(leaves, method, args.progress or None, top)
    if args.k is not None and args.k < (trees := 1 + np.isinf(Z[:, 2]).sum()):
        raise ValueError(
            f"--max-height {top:g} leaves {trees:,} clusters, so -k cannot be "
            f"{args.k}. Raise one of them, or leave -k out."
        )
    clusters, how = _cut(Z, args.k, args.height)

    announce(args, "Writing")
    # No file takes its place until all are complete.
    with ExitStack() as stack:
        for kind, target in outputs.items():
            file = stack.enter_context(open_target(target))
            if kind == "labels":
                labels = np.full(len(table.rows), -1)
                labels[leaves.kept] = clusters
                rows = table, leaves.values, "cluster", labels
                notes += write_labels(file, *rows, target)
            elif kind == "newick":
                file.write(f"{to_newick(Z, leaves.frame.index)}\n".encode())
            elif kind == "linkage":
                _write_linkage(file, Z, target)
            else:
                figure = _draw(kind, Z, leaves, int(clusters.max()) + 1, args.height)
                image = Path(target).suffix[1:].lower()
                figure.savefig(file, format=image, dpi=_DOTS_PER_INCH)

    stream = summary_stream(targets)
    size = count_of(len(clusters), "row")
    opening = f"A tree of {size}: {method} linkage, with {leaves.describe()}."
    print_wrapped([opening, how, "", *_list_clusters(clusters, leaves)], stream)
    print_ending(notes, targets, stream)
    if not targets:
        print(
            f"\nTo save the results, pass --{', --'.join(_OUTPUTS[:-1])} or --linkage."
        )


def _link(
    leaves: Leaves, method: str, progress: bool | None, max_height: float
) -> np.ndarray:
    record = find_method(method, {})
    if leaves.metric != "gower":
        # Whether these are rows or distances is settled by now.
        values = np.ascontiguousarray(leaves.frame)
        given = Observations(values, len(values), leaves.metric, {})
    elif record.euclidean:
        raise ValueError(f"--method {method} needs Euclidean distances, not Gower's.")
    else:
        given = read_observations(leaves.gower(), None, {})
    try:
        return build_tree(given, record, progress=progress, max_height=max_height)
    except ValueError as error:
        # The library counts the rows of its argument, and the user those of the file.
        rows = leaves.table.rows[leaves.kept]
        message = re.sub(
            r"observations (\d+) and (\d+)",
            lambda pair: f"rows {rows[int(pair[1])]} and {rows[int(pair[2])]}",
            str(error),
        )
        raise ValueError(message) from None


def _cut(Z: np.ndarray, k: int | None, height: float | None) -> tuple[np.ndarray, str]:
    if height is not None:
        return cut(Z, height=height), f"It is cut at height {height:g}."
    if k is not None:
        return cut(Z, k), f"It is cut at k = {k}, as asked."
    k = suggest_k(Z).k if len(Z) > 1 else 2
    how = f"It is cut at k = {k}, across its longest branches; -k changes that."
    return cut(Z, k), how


def _list_clusters(clusters: np.ndarray, leaves: Leaves) -> list[str]:
    sizes, lines = np.bincount(clusters), []
    for number, size in enumerate(sizes[:_MOST_LISTED]):
        members = leaves.frame.index[np.flatnonzero(clusters == number)[:_MOST_MEMBERS]]
        listed = ", ".join(members) + ", ..." * bool(size > _MOST_MEMBERS)
        lines.append(f"Cluster {number}: {count_of(size, 'row')} ({listed})")
    if len(sizes) > _MOST_LISTED:
        lines.append(f"and {len(sizes) - _MOST_LISTED:,} more")
    return lines


def _write_linkage(file: BinaryIO, Z: np.ndarray, target: str) -> None:
    if Path(target).suffix.lower() == ".npy":
        np.save(file, Z)
    else:
        np.savetxt(file, Z, ["%d", "%d", "%.17g", "%d"], ",")


def _draw(
    kind: str, Z: np.ndarray, leaves: Leaves, k: int, height: float | None
) -> Any:
    import matplotlib
    from matplotlib import pyplot

    matplotlib.use("agg")  # the plots size their own figures, but need no window
    if kind == "dendrogram":
        where: dict[str, Any] = {"k": k} if height is None else {"height": height}
        figure = plot.tree(Z, labels=leaves.frame.index, **where).figure
    elif leaves.metric in ("precomputed", "gower"):
        distances = leaves.distances()
        figure = plot.heatmap(distances, row_linkage=Z, column_linkage=Z, k=k).figure
    else:
        # Standardising again changes only the colours, which it centres on 0.
        scale = "columns" if leaves.scale == "standard" else None
        figure = plot.heatmap(leaves.frame, row_linkage=Z, k=k, scale=scale).figure
    pyplot.close(figure.figure)  # it can still be saved
    return figure
