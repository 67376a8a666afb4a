"""The commands' options and help. Nothing heavy is imported here."""

import argparse
from typing import Any, NoReturn

from agglo.cli.option_values import (
    TYPES,
    read_column_type,
    read_column_weight,
    read_count,
    read_count_or_range,
    read_decimal,
    read_inches,
    read_rows,
    read_segment_name,
    read_separator,
    read_share,
    read_transform,
    read_whole,
)

_EXAMPLES = {
    "agglo": """
  agglo segment customers.xlsx
  agglo predict customers-segments/model.agglo new.csv --out labelled.csv
  agglo tree cities.csv -k 4 --dendrogram cities.png

Each command has its own help, as in: agglo segment --help""",
    "segment": """
  agglo segment customers.csv
  agglo segment customers.xlsx --sheet 2024 -k 5 --out results
  agglo segment survey.csv --ignore name,email --describe age --type zone=category""",
    "predict": """
  agglo predict results/model.agglo new.xlsx --out labelled.csv
  cat new.csv | agglo predict results/model.agglo - > labelled.csv""",
    "tree": """
  agglo tree countries.csv -k 4 --labels clusters.csv --dendrogram tree.pdf
  agglo tree genes.tsv --metric correlation --heatmap genes.png
  agglo tree genes.tsv --heatmap genes.pdf --annotations samples.csv
  agglo tree survey.xlsx --metric gower --linkage Z.csv
  agglo tree counts.tsv.gz --transpose --metric correlation
  agglo tree samples.csv --metric correlation --support --dendrogram tree.pdf
  agglo tree identities.csv --similarities --dendrogram tree.png
  agglo tree vectors.npy --algorithm approximate -k 30 --topics topics.png
  agglo tree distances.csv --method complete --newick -""",
}
_METHODS = (
    *("ward", "average", "complete", "single"),
    *("weighted", "centroid", "median", "flexible"),
)
_NAMES = "add a segment_name column, even if no segment was renamed"
_FILE = "a CSV, TSV, Excel or Parquet file, or - for standard input"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        line = " ".join(message.split())
        self.exit(2, f"agglo: error: {line}. See {self.prog} --help.\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"agglo {version('agglo')}")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser("agglo", **_help("agglo", "Find the groups in a table."))
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version")
    commands = parser.add_subparsers(
        title="commands", dest="command", metavar="COMMAND", required=True
    )
    for name, usage, purpose, add_options in (
        (
            "segment",
            "FILE",
            "find segments of a table's rows and explain them",
            _segment,
        ),
        ("predict", "MODEL FILE", "label new rows with saved segments", _predict),
        ("tree", "FILE", "build a tree from rows or from distances", _tree),
    ):
        command = commands.add_parser(
            name,
            help=purpose,
            usage=f"agglo {name} {usage} [options]",
            **_help(name, f"{purpose.capitalize()}."),
        )
        add_options(command)
        command.add_argument(
            "--force", action="store_true", help="replace existing results"
        )
        command.add_argument(
            "--progress",
            action="store_true",
            help="show progress even if there is no terminal",
        )
        _reading(command.add_argument_group("reading the file (rarely needed)"))
    return parser


def _help(name: str, description: str) -> dict[str, Any]:
    return {
        "description": description,
        "epilog": f"examples:{_EXAMPLES[name]}",
        "formatter_class": argparse.RawDescriptionHelpFormatter,
        "allow_abbrev": False,
    }


def _repeated(metavar: str, text: str) -> dict[str, Any]:
    return {"action": "append", "default": [], "metavar": metavar, "help": text}


def _columns(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--columns", **_repeated("A,B", "cluster on these columns only"))
    add("--ignore", **_repeated("A,B", "do not use these columns"))


def _segment(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("file", metavar="FILE", help=_FILE)
    add(
        "-k",
        type=read_count_or_range,
        help="the number of segments, or a range to choose from (default: 2-8)",
    )
    add(
        "-o",
        "--out",
        metavar="DIR",
        help="the folder for labels.csv, model.agglo and report.html "
        "(default: NAME-segments, where NAME is the file's name)",
    )
    _columns(command)
    add(
        "--describe",
        **_repeated(
            "A,B", "describe the segments by these columns, but do not cluster on them"
        ),
    )
    add("--weights", metavar="COLUMN", help="a column of positive row weights")
    add(
        "--column-weight",
        type=read_column_weight,
        **_repeated("A=W", "give column A the weight W (default: 1)"),
    )
    add(
        "--transform",
        type=read_transform,
        **_repeated(
            "[A=]HOW",
            "how to transform all numbers, or column A: log, sqrt, none, or auto "
            "(default), which takes the logarithm of amounts with a long tail",
        ),
    )
    add(
        "--min-share",
        type=read_share,
        default=0.03,
        metavar="SHARE",
        help="the smallest share of the rows in a segment (default: 0.03)",
    )
    add("--seed", type=read_whole, default=0, help="the random seed (default: 0)")
    add(
        "--rename",
        type=read_segment_name,
        **_repeated("N=NAME", "give segment N a name"),
    )
    add("--names", action="store_true", help=_NAMES)


def _predict(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add(
        "model", metavar="MODEL", help="a model.agglo file, or the folder that holds it"
    )
    add("file", metavar="FILE", help=_FILE)
    add(
        "-o",
        "--out",
        default="-",
        metavar="FILE",
        help="a .csv, .tsv, .xlsx or .parquet file (default: standard output)",
    )
    add("--names", action="store_true", help=_NAMES)
    add(
        "--distances",
        action="store_true",
        help="add each row's distance to its centre, and its second nearest segment",
    )


def _tree(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("file", metavar="FILE", help=_FILE.replace(" or Parquet", ", Parquet or .npy"))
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
    _columns(command)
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
        **_repeated("FILE", "a table that describes the rows or the columns, by name"),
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


def _reading(group: Any) -> None:
    add = group.add_argument
    types = (
        f"the type of column A: {', '.join(TYPES)}. To order the levels, write "
        "A=ordinal:low,mid,high"
    )
    add("--type", type=read_column_type, **_repeated("A=TYPE", types))
    add("--missing", **_repeated("WORD", "another word for a missing value"))
    add("--sheet", metavar="NAME", help="a workbook's sheet, by name or number")
    add(
        "--sep",
        type=read_separator,
        metavar="CHAR",
        help="the separator: a character, tab or space",
    )
    add(
        "--decimal", type=read_decimal, metavar="{point,comma}", help="the decimal mark"
    )
    add("--encoding", metavar="NAME", help="the text encoding, such as utf-8 or cp1252")
    add("--dates", choices=("dmy", "mdy"), help="whether the day or the month is first")
    add(
        "--header",
        type=read_whole,
        metavar="ROW",
        help="the header's row, or 0 for none",
    )
    add(
        "--skip-rows",
        type=read_rows,
        action="extend",
        default=[],
        metavar="ROWS",
        help="leave out these rows of the file, such as 2,10-12",
    )
    add(
        "--ragged",
        choices=("fill", "skip"),
        help="keep (fill) or leave out (skip) rows with too few or too many fields",
    )
    add(
        "--number-repeats",
        action="store_true",
        help="add a number to each repeated column name",
    )
    add("--keep-case", action="store_true", help="treat Aa and AA as different levels")
