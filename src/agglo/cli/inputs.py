"""Apply the options that the commands share to a table and its columns."""

from argparse import Namespace
from dataclasses import fields
from typing import Any

import pandas as pd

from agglo._base.wording import list_names
from agglo.tables.io import Settings, Table
from agglo.tables.io.categories import as_ordered
from agglo.tables.kinds import Kind


def settings_of(args: Namespace) -> Settings:
    names = vars(args).keys() & {field.name for field in fields(Settings)}
    return Settings(**{name: getattr(args, name) for name in names})


def types_of(args: Namespace, table: Table) -> dict[str, Kind]:
    return {
        name: Kind(kind)
        for names, kind, _ in args.type
        for name in table.find_all([names], "--type")
    }


def order_levels(args: Namespace, table: Table, frame: pd.DataFrame) -> None:
    """Make ordered categories of the columns of `frame` that --type calls ordinal."""
    for names, kind, order in args.type:
        for name in table.find_all([names], "--type") if kind == Kind.ORDINAL else []:
            if name in frame:
                frame[name] = as_ordered(name, frame[name], order)


def steering_of(args: Namespace, table: Table, frame: pd.DataFrame) -> dict[str, Any]:
    """Return the arguments of `segment` that transform and weight the columns."""

    def by_column(pairs: list[tuple[str, Any]], asker: str) -> dict[str, Any]:
        found = {
            x: v for names, v in pairs if names for x in table.find_all([names], asker)
        }
        if unused := [name for name in found if name not in frame]:
            raise ValueError(f"{asker} names {list_names(unused)}, which is not used.")
        return found

    usual = dict(args.transform).get("", "auto")
    if named := by_column(args.transform, "--transform"):
        numbers = [] if usual == "auto" else frame.select_dtypes("number").columns
        usual = dict.fromkeys(numbers, usual) | named
    return {
        "transform": usual,
        "column_weights": by_column(args.column_weight, "--column-weight"),
        "min_share": args.min_share,
    }


def choose_columns(args: Namespace, table: Table, also: list[str]) -> list[str]:
    """Apply --columns and --ignore, and add `also`. Keep the file's order."""
    wanted = set(table.find_all(args.columns, "--columns") or table.names)
    wanted -= set(table.find_all(args.ignore, "--ignore"))
    if not wanted.difference(also):
        raise ValueError("The options leave no column to cluster on.")
    wanted.update(also)
    return [name for name in table.names if name in wanted]
