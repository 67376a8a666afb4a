"""The options of `agglo tree`."""

import argparse

from agglo.cli.common_options import (
    FILE_HELP,
    add_column_options,
    repeated,
)
from agglo.cli.option_values import (
    read_count,
    read_inches,
    read_whole,
)

_METHODS = (
    *("ward", "average", "complete", "single"),
    *("weighted", "centroid", "median", "flexible"),
)


def add_tree_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add(
        "file",
        metavar="FILE",
        help=FILE_HELP.replace(" or Parquet", ", Parquet or .npy"),
    )
    add(
        "--method",
        choices=_METHODS,
        metavar="NAME",
        help=f"the linkage method: {', '.join(_METHODS)} (default: ward for rows with "
        "the Euclidean metric, otherwise average)",
    )
    add(
        "--beta",
        type=float,
        metavar="B",
        help="the parameter of flexible linkage (default: -0.25)",
    )
    add(
        "--metric",
        type=str.lower,
        metavar="NAME",
        help="the distance: euclidean (default), cityblock, cosine, correlation, "
        "spearman, or any other metric of SciPy. Use haversine for latitudes and "
        "longitudes, gower for categories and missing values, and precomputed for a "
        "table of distances",
    )
    add(
        "--scale",
        choices=("standard", "range", "none"),
        help="how to scale each column: to z-scores, to the range 0-1, or not at all "
        "(default: standard for metrics such as euclidean and cityblock, none for "
        "metrics such as cosine and correlation)",
    )
    add(
        "--gaps",
        choices=("skip", "mean", "pairwise"),
        help="how to handle missing values: leave out their rows (skip), fill them "
        "with the mean (mean), or compare two rows on the columns that both have "
        "(pairwise)",
    )
    add(
        "--algorithm",
        choices=("auto", "matrix", "tree", "lists", "approximate"),
        default="auto",
        metavar="NAME",
        help="auto (default), matrix, tree or lists for an exact tree; approximate for "
        "a faster tree of very many vectors",
    )
    add(
        "--names",
        metavar="COLUMN",
        help="the column that names the rows; for .npy, a text file of their names",
    )
    add_column_options(command)
    for flag, text in (
        ("--transpose", "cluster the columns instead of the rows"),
        ("--skip-constant", "leave out rows whose correlation or cosine is undefined"),
        ("--degrees", "latitudes and longitudes are in degrees, not radians"),
        ("--similarities", "the table holds similarities: convert them to distances"),
        ("--symmetrize", "average the two directions of each distance"),
    ):
        add(flag, action="store_true", help=text)
    command.add_argument(
        "--max-height",
        type=float,
        metavar="H",
        help="build only the merges up to height H, which is faster, and cut there",
    )
    add = command.add_mutually_exclusive_group().add_argument
    add(
        "-k",
        type=read_count,
        help="the number of clusters (default: chosen from the data)",
    )
    add("--height", type=float, metavar="H", help="cut at this height instead")
    command.add_argument(
        "--min-size",
        type=read_count,
        default=1,
        metavar="M",
        help="the minimum size of a cluster; rows in smaller branches get no cluster",
    )
    add = command.add_argument_group("testing the clusters").add_argument
    for flag, text in (
        ("--stability", "resample the rows, and give each cluster's stability"),
        ("--support", "resample the columns, and give each merge's p-value"),
    ):
        add(flag, action="store_true", help=text)
    add(
        "--replicates",
        type=read_count,
        metavar="N",
        help="the number of resamples (default: 100 for --stability, and 1000 at each "
        "size for --support)",
    )
    add("--seed", type=read_whole, default=0, help="the random seed (default: 0)")
    add = command.add_argument_group("outputs (- is standard output)").add_argument
    add("--labels", metavar="CSV", help="the rows, with a cluster column")
    add("--medoids", metavar="CSV", help="each cluster's most central row")
    add("--dendrogram", metavar="IMAGE", help="the tree, as .png, .svg or .pdf")
    add("--heatmap", metavar="IMAGE", help="a clustered heatmap, as .png, .svg or .pdf")
    add(
        "--topics",
        metavar="IMAGE",
        help="a tree of the clusters, named by their medoids",
    )
    add("--newick", metavar="FILE", help="the tree in Newick format")
    add("--linkage", metavar="FILE", help="SciPy's matrix Z, as .csv or .npy")
    add = command.add_argument_group("the heatmap").add_argument
    add(
        "--annotations",
        **repeated("FILE", "a table that describes the rows or the columns, by name"),
    )
    add(
        "--z-scores",
        choices=("rows", "columns"),
        help="colour the cells by their z-scores within each row or each column",
    )
    add(
        "--size",
        type=read_inches,
        metavar="WxH",
        help="the size in inches, such as 3.5x5",
    )
