"""The options that several commands share."""

import argparse
from typing import Any

from agglo.cli.option_values import (
    TYPES,
    read_column_type,
    read_decimal,
    read_rows,
    read_separator,
    read_whole,
)

FILE_HELP = "a CSV, TSV, Excel or Parquet file, or - for standard input"


def repeated(metavar: str, text: str) -> dict[str, Any]:
    return {"action": "append", "default": [], "metavar": metavar, "help": text}


def add_column_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--columns", **repeated("A,B", "cluster on these columns only"))
    add("--ignore", **repeated("A,B", "do not use these columns"))


def add_reading_options(group: Any) -> None:
    add = group.add_argument
    types = (
        f"the type of column A: {', '.join(TYPES)}. To order the levels, write "
        "A=ordinal:low,mid,high"
    )
    add("--type", type=read_column_type, **repeated("A=TYPE", types))
    add("--missing", **repeated("WORD", "another word for a missing value"))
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
