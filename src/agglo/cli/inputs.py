"""From the options that the commands share to a table and its columns."""

from argparse import Namespace
from dataclasses import fields

from agglo.tables.io import Settings, Table
from agglo.tables.kinds import Kind


def settings_of(args: Namespace) -> Settings:
    names = vars(args).keys() & {field.name for field in fields(Settings)}
    return Settings(**{name: getattr(args, name) for name in names})


def types_of(args: Namespace, table: Table) -> dict[str, Kind]:
    return {
        name: Kind(kind)
        for names, kind in args.type
        for name in table.find_all([names], "--type")
    }


def choose_columns(args: Namespace, table: Table, also: list[str]) -> list[str]:
    """Return what --columns and --ignore leave, and `also`, in the file's order."""
    wanted = set(table.find_all(args.columns, "--columns") or table.names)
    wanted -= set(table.find_all(args.ignore, "--ignore"))
    if not wanted.difference(also):
        raise ValueError("The options leave no column to cluster on.")
    wanted.update(also)
    return [name for name in table.names if name in wanted]
