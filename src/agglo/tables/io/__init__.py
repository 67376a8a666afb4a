"""Read tables from text files, workbooks and Parquet files.

There are three independent steps:

1. `sources` uses libraries to turn a file into a `Grid` of cells, exactly as written.
   The cells of a Parquet file keep their types.
2. `layout` finds the `Table` in the grid: the header and the data rows.
3. `values` decides each column's type, and reads the column with `tables.parsing`.

A note reports anything that is left out or interpreted. Ambiguous input raises a
ValueError, which names the place and the option to pass.
"""

from agglo.tables.io.layout import find_table
from agglo.tables.io.settings import Habits, Settings
from agglo.tables.io.sources import read_grid
from agglo.tables.io.table import Table
from agglo.tables.io.values import Values, read_values

__all__ = ["Habits", "Settings", "Table", "Values", "read_table", "read_values"]


def read_table(path: str, settings: Settings) -> Table:
    """Return the header and data rows of a file, or of standard input for "-"."""
    return find_table(read_grid(path, settings), settings)
