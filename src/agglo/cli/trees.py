"""`agglo tree`."""

import math
import re
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from agglo import plot
from agglo._base.checks import as_floats
from agglo._base.incomplete import UndefinedDistance
from agglo._base.infinite import with_stand_in
from agglo._base.observations import Observations, read_observations
from agglo._base.wording import count_of, one_line
from agglo._base.work import start_team
from agglo.builders.agglomerative import build_tree
from agglo.builders.forests import build_forest
from agglo.builders.methods import Method, find_method
from agglo.builders.stopping import as_max_height
from agglo.cli import confidence
from agglo.cli.cutting import cluster_nodes, cut_as_asked
from agglo.cli.heatmaps import check_heatmap_options, draw_heatmap, prepare_heatmap
from agglo.cli.labels import check_format, number_columns, write_labels, write_rows
from agglo.cli.leaves import Leaves, read_leaves
from agglo.cli.outputs import (
    announce,
    check_targets,
    open_target,
    print_ending,
    print_wrapped,
    summary_stream,
)
from agglo.partition.central_rows import find_medoids
from agglo.tree import to_newick

_OUTPUTS = ("labels", "medoids", "dendrogram", "heatmap", "topics", "newick", "linkage")
_IMAGES = (".png", ".svg", ".pdf")
# The summary lists this many clusters, and this many members of each.
_MOST_LISTED, _MOST_MEMBERS = 30, 8
_DOTS_PER_INCH = 150
# More leaves, or longer titles, would make the picture of --topics unreadable.
_MOST_TOPICS, _LONGEST_TITLE = 150, 70


def run_tree(args: Namespace) -> None:
    outputs = {kind: getattr(args, kind) for kind in _OUTPUTS if getattr(args, kind)}
    targets = list(outputs.values())
    for kind in outputs.keys() & {"dendrogram", "heatmap", "topics"}:
        if Path(outputs[kind]).suffix.lower() not in _IMAGES:
            raise ValueError(f"--{kind} needs a name that ends in .png, .svg or .pdf.")
    top = math.inf if args.max_height is None else as_max_height(args.max_height)
    if args.height is not None and args.height > top:
        raise ValueError(f"--height {args.height:g} is above --max-height {top:g}.")
    if args.height is None and args.k is None and top < math.inf:
        args.height = top
    confidence.check_options(args)
    check_format(args.labels or "-")
    check_format(args.medoids or "-")
    check_heatmap_options(args)
    sources = [args.file, args.names or args.file, *args.annotations]
    check_targets(targets, sources, args.force)

    announce(args, "Reading")
    leaves = read_leaves(args)
    confidence.check_leaves(args, leaves)
    table = leaves.table
    annotations = prepare_heatmap(args, leaves)
    notes = [*table.notes, *leaves.values.notes, *annotations.notes]

    announce(args, f"Joining {count_of(len(leaves.frame), 'row')}")
    method = args.method or ("ward" if leaves.metric == "euclidean" else "average")
    if args.beta is not None and method != "flexible":
        raise ValueError("--beta is for --method flexible.")
    record = find_method(method, {} if args.beta is None else {"beta": args.beta})
    given = _observe(leaves, record)
    Z = _link(leaves, given, record, args, top)
    clusters, how = cut_as_asked(Z, given, record, args)
    k = int(clusters.max()) + 1
    if args.topics and not 2 <= k <= _MOST_TOPICS:
        raise ValueError(
            f"--topics draws 2 to {_MOST_TOPICS} clusters, not {k:,}. Pass -k."
        )
    if args.medoids or args.topics:
        with start_team("medoids", None, args.progress or None) as team:
            if leaves.has_infinity:  # any infinite distance then outweighs the others
                given = with_stand_in(given, given.n.bit_length())[0]
            central = find_medoids(given, clusters, team)
    tests = confidence.run_tests(args, given, record, Z, clusters)

    announce(args, "Writing")
    # No file is replaced until all of them are complete.
    with ExitStack() as stack:
        for kind, target in outputs.items():
            file = stack.enter_context(open_target(target))
            if kind == "labels":
                labels = np.full(len(table.rows), -1)
                labels[leaves.kept] = clusters
                rows = table, leaves.values, "cluster", labels
                notes += write_labels(file, *rows, target, tests.by_row(labels))
            elif kind == "medoids":
                chosen = np.flatnonzero(leaves.kept)[central]
                added = number_columns(table, tests.by_cluster())
                notes += write_rows(file, table, leaves.values, target, added, chosen)
            elif kind == "newick":
                text = to_newick(Z, leaves.frame.index, support=tests.by_merge(Z))
                file.write(f"{text}\n".encode())
            elif kind == "linkage":
                _write_linkage(file, Z, target)
            else:
                with _without_window():
                    if kind == "topics":
                        figure = _draw_topics(Z, clusters, leaves.frame.index[central])
                    elif kind == "heatmap":
                        figure = draw_heatmap(args, leaves, Z, clusters, annotations)
                    else:
                        figure = _draw_tree(Z, leaves, k, args, tests)
                image = Path(target).suffix[1:].lower()
                figure.savefig(file, format=image, dpi=_DOTS_PER_INCH)

    stream = summary_stream(targets)
    size = count_of(len(clusters), "row")
    method = f"approximate {method}" if args.algorithm == "approximate" else method
    opening = f"A tree of {size}: {method} linkage, with {leaves.describe()}."
    listed = _list_clusters(clusters, leaves, tests)
    print_wrapped([opening, *how, *tests.lines, "", *listed], stream)
    print_ending(notes, targets, stream)
    if not targets:
        flags = f"--{', --'.join(_OUTPUTS[:-1])} or --linkage"
        print_wrapped(["", f"To save the results, pass {flags}."], stream)


def _observe(leaves: Leaves, method: Method) -> Observations:
    if leaves.metric != "gower":
        # `read_leaves` has already decided whether these are rows or distances.
        values = np.asarray(leaves.frame)
        # A float16 table may be read in place.
        if values.dtype == np.float16 and not leaves.is_pairwise:
            return read_observations(values, leaves.metric, {}, "The file", False, True)
        values = as_floats(values, "The file")
        options = {"missing": "pairwise"} if leaves.is_pairwise else {}
        return Observations(values, len(values), leaves.metric, options, "The file")
    if method.euclidean:
        raise ValueError(
            f"--method {method.name} needs Euclidean distances, not Gower's."
        )
    return read_observations(leaves.gower(), None, {})


def _link(
    leaves: Leaves, given: Observations, method: Method, args: Namespace, top: float
) -> np.ndarray:
    try:
        if leaves.has_infinity:
            return _link_apart(given, method, args, top)
        return build_tree(
            given,
            method,
            algorithm=args.algorithm,
            progress=args.progress or None,
            max_height=top,
        )
    except UndefinedDistance as error:
        names = [repr(leaves.frame.index[row]) for row in error.rows]
        noun = "column" if args.transpose else "row"
        raise ValueError(error.describe(names, noun)) from None
    except ValueError as error:
        # The library numbers the rows of its array. The user needs those of the file.
        rows = leaves.table.rows[leaves.kept]
        message = re.sub(
            r"observations (\d+) and (\d+)",
            lambda pair: f"rows {rows[int(pair[1])]} and {rows[int(pair[2])]}",
            str(error),
        )
        raise ValueError(message) from None


def _link_apart(
    given: Observations, method: Method, args: Namespace, top: float
) -> np.ndarray:
    if method.euclidean or not method.reducible:
        raise ValueError(
            f"The file has infinite distances, which {method.name} linkage cannot "
            "use. Pass --method single, complete, average or weighted."
        )
    options = False, None, args.algorithm, None, args.progress or None, top
    return build_forest(given, None, method, *options)


def _list_clusters(
    clusters: np.ndarray, leaves: Leaves, tests: confidence.Confidence
) -> list[str]:
    sizes, lines = np.bincount(clusters + 1)[1:], []
    for number, size in enumerate(sizes[:_MOST_LISTED]):
        members = leaves.frame.index[np.flatnonzero(clusters == number)[:_MOST_MEMBERS]]
        listed = ", ".join(members) + ", ..." * bool(size > _MOST_MEMBERS)
        facts = ", ".join([count_of(size, "row"), *tests.remarks(number)])
        lines.append(f"Cluster {number}: {facts} ({listed})")
    if len(sizes) > _MOST_LISTED:
        lines.append(f"and {len(sizes) - _MOST_LISTED:,} more")
    return lines


def _write_linkage(file: BinaryIO, Z: np.ndarray, target: str) -> None:
    if Path(target).suffix.lower() == ".npy":
        np.save(file, Z)
    else:
        np.savetxt(file, Z, ["%d", "%d", "%.17g", "%d"], ",")


@contextmanager
def _without_window() -> Iterator[None]:
    """Let a plot make its own figure, and then close it. It can still be saved."""
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    yield
    pyplot.close()


def _draw_tree(
    Z: np.ndarray, leaves: Leaves, k: int, args: Namespace, tests: confidence.Confidence
) -> Any:
    shown: dict[str, Any] = {"k": k} if args.height is None else {"height": args.height}
    shown |= {"min_size": args.min_size, "support": tests.support}
    tests.mark_legend(ax := plot.tree(Z, labels=leaves.frame.index, **shown))
    return ax.figure


def _draw_topics(Z: np.ndarray, clusters: np.ndarray, names: Any) -> Any:
    """Draw the tree above the cut, with the name of each cluster's medoid."""
    k, sizes = len(names), np.bincount(clusters + 1)[1:]
    # With inversions, the merges above the cut need not be the last, so renumber them.
    renumbered = dict(zip(cluster_nodes(Z, clusters).tolist(), range(k), strict=True))
    counts, top = [1] * k, []
    for node, (a, b) in enumerate(Z[:, :2].astype(int).tolist(), len(Z) + 1):
        if a in renumbered and b in renumbered:
            left, right = renumbered[a], renumbered[b]
            renumbered[node] = len(counts)
            counts.append(counts[left] + counts[right])
            top.append((left, right, Z[node - len(Z) - 1, 2], counts[-1]))
        elif a in renumbered or b in renumbered:  # the other is a side branch
            renumbered[node] = renumbered[a if a in renumbered else b]
    titles = [
        f"{number}: {_shorten(one_line(name))} ({size:,})"
        for number, (name, size) in enumerate(zip(names, sizes, strict=True))
    ]
    return plot.tree(top, labels=titles, orientation="left").figure


def _shorten(name: str) -> str:
    return name if len(name) <= _LONGEST_TITLE else f"{name[: _LONGEST_TITLE - 1]}…"
