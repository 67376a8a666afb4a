"""The commands' options and help. Only the standard library is imported here."""

import argparse
import contextlib
import csv
import re
from typing import Any, NoReturn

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
_TYPES = ("number", "date", "category", "ordinal")
_TRANSFORMS = ("auto", "log", "sqrt", "none")
_SEPARATORS = {"tab": "\t", r"\t": "\t", "comma": ",", "semicolon": ";", "space": " "}
_DECIMALS = {"point": ".", "comma": ",", ".": ".", ",": ","}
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
        ("segment", "FILE", "split a table's rows into explained segments", _segment),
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
            "--progress", action="store_true", help="show progress off a terminal too"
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


def _naming(text: str) -> tuple[int, str]:
    number, _, name = text.partition("=")
    if not number.strip().isdecimal() or not name.strip():
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form 0=Loyal")
    return int(number), name.strip()


def _repeated(metavar: str, text: str) -> dict[str, Any]:
    return {"action": "append", "default": [], "metavar": metavar, "help": text}


def _columns(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--columns", **_repeated("A,B", "cluster on these columns alone"))
    add("--ignore", **_repeated("A,B", "do not use these columns"))


def _segment(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("file", metavar="FILE", help=_FILE)
    add(
        "-k",
        type=_count_or_range,
        help="the number of segments, or a range to choose from (default: 2-8)",
    )
    add(
        "-o",
        "--out",
        metavar="DIR",
        help="the folder for labels.csv, model.agglo and report.html "
        "(default: the file's name and -segments)",
    )
    _columns(command)
    add(
        "--describe",
        **_repeated("A,B", "profile these columns, but do not cluster on them"),
    )
    add("--weights", metavar="COLUMN", help="a column of positive row weights")
    add(
        "--column-weight",
        type=_column_weight,
        **_repeated("A=W", "count these columns W times"),
    )
    add(
        "--transform",
        type=_transform,
        **_repeated("[A=]HOW", f"{', '.join(_TRANSFORMS)}; auto compresses long tails"),
    )
    add(
        "--min-share",
        type=_share,
        default=0.03,
        metavar="SHARE",
        help="the least share of a segment (default: 0.03)",
    )
    add(
        "--seed", type=_whole, default=0, help="for large tables and rules (default: 0)"
    )
    add("--rename", type=_naming, **_repeated("N=NAME", "give segment N a name"))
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
        help="add each row's distance to its centre, and its runner-up segment",
    )


def _tree(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("file", metavar="FILE", help=_FILE.replace(" or Parquet", ", Parquet or .npy"))
    add(
        "--method",
        choices=_METHODS,
        metavar="NAME",
        help=f"{', '.join(_METHODS)} (default: ward for Euclidean rows, else average)",
    )
    add("--beta", type=float, metavar="B", help="for flexible linkage (default: -0.25)")
    add(
        "--metric",
        type=str.lower,
        metavar="NAME",
        help="euclidean (default), cityblock, cosine, correlation, spearman or another "
        "of SciPy's; haversine for latitudes and longitudes; gower for categories and "
        "missing values; precomputed for a table of distances",
    )
    add(
        "--scale",
        choices=("standard", "range", "none"),
        help="default: standard for metrics that add up differences, else none",
    )
    add(
        "--gaps",
        choices=("skip", "mean", "pairwise"),
        help="leave out rows with missing values, fill them with the mean, or compare "
        "two rows on the columns that both have",
    )
    add(
        "--algorithm",
        choices=("auto", "matrix", "tree", "lists", "approximate"),
        default="auto",
        metavar="NAME",
        help="auto (default), matrix, tree or lists; approximate for very many vectors",
    )
    add(
        "--names",
        metavar="COLUMN",
        help="the column that names the rows; for .npy, a text file of their names",
    )
    _columns(command)
    for flag, text in (
        ("--transpose", "cluster the columns, as when each holds a sample"),
        ("--skip-constant", "leave out rows that have no correlation or cosine"),
        ("--degrees", "latitudes and longitudes are in degrees, not radians"),
        ("--similarities", "the table holds similarities: convert them to distances"),
        ("--symmetrize", "average the two directions of each distance"),
    ):
        add(flag, action="store_true", help=text)
    command.add_argument(
        "--max-height",
        type=float,
        metavar="H",
        help="build only the merges up to H, which is quicker, and cut there",
    )
    add = command.add_mutually_exclusive_group().add_argument
    add("-k", type=_count, help="the number of clusters (default: the widest gap)")
    add("--height", type=float, metavar="H", help="cut at this height instead")
    command.add_argument(
        "--min-size",
        type=_count,
        default=1,
        metavar="M",
        help="the fewest rows in a cluster; rows in smaller branches get none",
    )
    add = command.add_argument_group("testing the clusters").add_argument
    for flag, text in (
        ("--stability", "resample the rows, and give each cluster's stability"),
        ("--support", "resample the columns, and give each merge's p-value"),
    ):
        add(flag, action="store_true", help=text)
    add(
        "--replicates",
        type=_count,
        metavar="N",
        help="default: 100 for --stability, and 1000 at each size for --support",
    )
    add("--seed", type=_whole, default=0, help="for resampling (default: 0)")
    add = command.add_argument_group("outputs (- is standard output)").add_argument
    add("--labels", metavar="CSV", help="the rows, with a cluster column")
    add("--medoids", metavar="CSV", help="each cluster's most central row")
    add("--dendrogram", metavar="IMAGE", help="the tree, as .png, .svg or .pdf")
    add("--heatmap", metavar="IMAGE", help="the table in the tree's order, likewise")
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
        help="colour each row, or column, by its z-scores",
    )
    add("--size", type=_inches, metavar="WxH", help="in inches, such as 3.5x5")


def _reading(group: Any) -> None:
    add = group.add_argument
    types = f"one of {', '.join(_TYPES)}; give an order as ordinal:low,mid,high"
    add("--type", type=_typed, **_repeated("A=TYPE", types))
    add("--missing", **_repeated("WORD", "another word for a missing value"))
    add("--sheet", metavar="NAME", help="a workbook's sheet, by name or number")
    add("--sep", type=_separator, metavar="CHAR", help="the separator, or tab or space")
    add("--decimal", type=_decimal, metavar="{point,comma}", help="the decimal mark")
    add("--encoding", metavar="NAME", help="such as utf-8, cp1252 or shift_jis")
    add("--dates", choices=("dmy", "mdy"), help="the day first, or the month first")
    add("--header", type=_whole, metavar="ROW", help="the header's row, or 0 for none")
    add(
        "--skip-rows",
        type=_rows,
        action="extend",
        default=[],
        metavar="ROWS",
        help="leave out these rows of the file, such as 2,10-12",
    )
    add("--ragged", choices=("fill", "skip"), help="for rows of the wrong length")
    add(
        "--number-repeats", action="store_true", help="number columns that share a name"
    )
    add("--keep-case", action="store_true", help="keep the levels Aa and AA apart")


def _whole(text: str, least: int = 0) -> int:
    if not text.strip().isdecimal() or int(text) < least:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least}")
    return int(text)


def _count(text: str) -> int:
    return _whole(text, 1)


def _inches(text: str) -> tuple[float, float]:
    # A larger picture is surely meant in pixels or millimetres.
    least, most = 1, 50
    with contextlib.suppress(ValueError):
        width, height = map(float, text.lower().split("x"))
        if least <= width <= most and least <= height <= most:
            return width, height
    raise argparse.ArgumentTypeError(
        f"{text!r} is not a width and height of {least} to {most} inches, such as 3.5x5"
    )


def _rows(text: str) -> list[range]:
    ends = [sorted(map(_count, span.split("-", 1))) for span in text.split(",")]
    return [range(span[0], span[-1] + 1) for span in ends]


def _count_or_range(text: str) -> int | tuple[int, int]:
    least, dash, most = text.partition("-")
    if not (least and dash):
        return _count(text)
    return _whole(least, 2), _whole(most, _whole(least))


def _share(text: str) -> float:
    with contextlib.suppress(ValueError):
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        if 0 <= share < 0.5:
            return share
    raise argparse.ArgumentTypeError(f"{text!r} is not a share from 0 to under 0.5")


def _column_weight(text: str) -> tuple[str, float]:
    name, _, weight = text.rpartition("=")
    with contextlib.suppress(ValueError):
        if name and float(weight) >= 0:
            return name, float(weight)
    raise argparse.ArgumentTypeError(f"{text!r} is not COLUMN=WEIGHT, such as spend=2")


def _transform(text: str) -> tuple[str, str]:
    name, _, how = text.rpartition("=")
    if (how := how.strip().lower()) not in _TRANSFORMS:
        raise argparse.ArgumentTypeError(
            f"{how!r} is not one of {', '.join(_TRANSFORMS)}"
        )
    return name, how


def _typed(text: str) -> tuple[str, str, list[str]]:
    """Return the columns, their kind, and any levels in order."""
    if ordered := re.fullmatch(r"(.+?)=\s*ordinal\s*:(.+)", text, re.IGNORECASE):
        levels = next(csv.reader([ordered[2]], skipinitialspace=True))
        return ordered[1], "ordinal", [level.strip() for level in levels]
    name, _, kind = text.rpartition("=")
    kind = kind.strip().lower()
    kind = "category" if kind == "text" else kind
    if not name or kind not in _TYPES:
        choices = ", ".join(f"COLUMN={kind}" for kind in _TYPES)
        raise argparse.ArgumentTypeError(f"{text!r} is not one of {choices}")
    return name, kind, []


def _separator(text: str) -> str:
    letter = _SEPARATORS.get(text.lower(), text)
    if len(letter) != 1 or not letter.isascii() or letter in '"\r\n':
        raise argparse.ArgumentTypeError(f"{text!r} is not one ASCII character")
    return letter


def _decimal(text: str) -> str:
    if text.lower() not in _DECIMALS:
        raise argparse.ArgumentTypeError(f"{text!r} is neither point nor comma")
    return _DECIMALS[text.lower()]
