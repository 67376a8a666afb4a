"""NumPy's .npy files for `agglo tree`, which are read in place."""

from argparse import Namespace
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from agglo._base.checks import as_floats
from agglo._base.forms import Form, form_of
from agglo.cli.layouts import name_by_number
from agglo.tables.io import Table, Values
from agglo.tables.io.settings import Habits

_MAGIC = b"\x93NUMPY"


def is_array_file(path: str) -> bool:
    """Check a file's first bytes. A pipe is not read, since it cannot be mapped."""
    if not Path(path).is_file():
        return False
    with open(path, "rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def read_array(args: Namespace) -> tuple[Table, Values]:
    """Return a table of row numbers and any --names, and the rows of the array."""
    for flag in ("columns", "ignore", "similarities", "symmetrize", "type"):
        if getattr(args, flag):
            raise ValueError(f"--{flag} does not apply to a .npy file.")
    if args.metric == "precomputed":
        raise ValueError("A .npy file is read as rows. Save distances as a CSV file.")
    try:
        with np.errstate(over="raise"):
            rows = np.load(args.file, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise ValueError(f"The .npy file cannot be read as numbers: {error}") from None
    except (ArithmeticError, SyntaxError, TokenError, TypeError):
        # NumPy reads the header as Python text, and lets these errors through.
        raise ValueError("The .npy file has a damaged header.") from None
    if (
        rows.ndim != 2
        or rows.dtype.kind not in "biuf"
        or len(rows) < 2
        or not rows.size
    ):
        raise ValueError(
            "A .npy file must hold a table of numbers with at least two rows, but this "
            f"has shape {rows.shape} and type {rows.dtype}."
        )
    is_doubtful = args.metric is None and len(rows) == rows.shape[1] > 2
    if is_doubtful and form_of(as_floats(rows, "The file")) is Form.DISTANCES:
        raise ValueError(
            "The file looks like a matrix of distances, but a .npy file is read as "
            "rows. Save distances as a CSV file, or pass --metric euclidean."
        )
    numbers = np.arange(len(rows)) + 1
    cells = {"row": pa.chunked_array([pa.array(numbers).cast(pa.string())])}
    names: Any = name_by_number(numbers)
    if args.names and len(names := _read_lines(args.names, args.encoding)) != len(rows):
        raise ValueError(
            f"--names needs a line for each of the {len(rows):,} rows, but "
            f"{args.names} has {len(names):,}."
        )
    if args.names:
        cells["name"] = pa.chunked_array([pa.array(names, pa.string())])
    if rows.dtype.kind != "f" or not rows.dtype.isnative:
        rows = as_floats(rows, "The file")
    frame = pd.DataFrame(
        rows, names, np.arange(1, rows.shape[1] + 1).astype(str), copy=False
    )
    table = Table(list(cells), list(cells), cells, {}, numbers, None, [])
    return table, Values(frame, [], Habits(), {"row"})


def _read_lines(path: str, encoding: str | None) -> list[str]:
    try:
        return (
            Path(path).read_text(encoding or "utf-8-sig").removesuffix("\n").split("\n")
        )
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"{path} cannot be read: {error}. Pass --encoding.") from None
