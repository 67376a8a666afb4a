"""Read the files that people really have.

Three steps, each unaware of the next:

1. `sources` has libraries turn a file into a `Grid` of cells, exactly as typed.
   Those of a Parquet file keep their types.
2. `layout` finds the `Table` in it: the header and the data rows.
3. `values` decides each column's type, and reads it with `tables.parsing`.

Whatever is left out or reinterpreted gets a note. Whatever is ambiguous gets a
ValueError that names the place and the option that settles it.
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
