"""NumPy's .npy files for `agglo tree`, which are read in place."""

from argparse import Namespace
from pathlib import Path

import numpy as np
import pyarrow as pa

from agglo.tables.io import Table

_MAGIC = b"\x93NUMPY"


def is_array_file(path: str) -> bool:
    """Go by the first bytes. A pipe is left unread, since it cannot be mapped."""
    if not Path(path).is_file():
        return False
    with open(path, "rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def read_array(args: Namespace) -> tuple[np.ndarray, Table]:
    """Return the rows, and a table of their names: the lines of --names, or numbers."""
    for flag in ("columns", "ignore", "transpose", "similarities", "symmetrize", "type"):
        if getattr(args, flag):
            raise ValueError(f"--{flag} does not apply to a .npy file.")
    try:
        rows = np.load(args.file, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise ValueError(f"The .npy file cannot be read as numbers: {error}") from None
    if rows.ndim != 2 or rows.dtype.kind not in "biuf" or len(rows) < 2 or not rows.size:
        raise ValueError(
            "A .npy file must hold a table of numbers with at least two rows, but this "
            f"has shape {rows.shape} and type {rows.dtype}."
        )
    numbers = np.arange(len(rows)) + 1
    names = [f"row {number}" for number in numbers.tolist()]
    if args.names and len(names := _read_lines(args.names, args.encoding)) != len(rows):
        raise ValueError(
            f"--names needs a line for each of the {len(rows):,} rows, but "
            f"{args.names} has {len(names):,}."
        )
    cells = {"name": pa.chunked_array([pa.array(names, pa.large_string())])}
    return rows, Table(["name"], ["name"], cells, {}, numbers, None, [])


def _read_lines(path: str, encoding: str | None) -> list[str]:
    try:
        return Path(path).read_text(encoding or "utf-8-sig").removesuffix("\n").split("\n")
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"{path} cannot be read: {error}. Pass --encoding.") from None
