"""The commands' options and help. Nothing heavy is imported here."""

import argparse
from typing import Any, NoReturn

from agglo.cli.common_options import (
    FILE_HELP,
    add_column_options,
    add_reading_options,
    repeated,
)
from agglo.cli.option_values import (
    read_column_weight,
    read_count_or_range,
    read_segment_name,
    read_share,
    read_transform,
    read_whole,
)
from agglo.cli.tree_options import add_tree_options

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
_NAMES = "add a segment_name column, even if no segment was renamed"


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
        ("tree", "FILE", "build a tree from rows or from distances", add_tree_options),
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
        add_reading_options(
            command.add_argument_group("reading the file (rarely needed)")
        )
    return parser


def _help(name: str, description: str) -> dict[str, Any]:
    return {
        "description": description,
        "epilog": f"examples:{_EXAMPLES[name]}",
        "formatter_class": argparse.RawDescriptionHelpFormatter,
        "allow_abbrev": False,
    }


def _segment(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("file", metavar="FILE", help=FILE_HELP)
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
    add_column_options(command)
    add(
        "--describe",
        **repeated(
            "A,B", "describe the segments by these columns, but do not cluster on them"
        ),
    )
    add("--weights", metavar="COLUMN", help="a column of positive row weights")
    add(
        "--column-weight",
        type=read_column_weight,
        **repeated("A=W", "give column A the weight W (default: 1)"),
    )
    add(
        "--transform",
        type=read_transform,
        **repeated(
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
        **repeated("N=NAME", "give segment N a name"),
    )
    add("--names", action="store_true", help=_NAMES)


def _predict(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add(
        "model", metavar="MODEL", help="a model.agglo file, or the folder that holds it"
    )
    add("file", metavar="FILE", help=FILE_HELP)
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
