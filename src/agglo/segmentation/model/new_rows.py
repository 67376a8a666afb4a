"""Read new rows as a model's variables were read in the fit."""

from collections.abc import Mapping
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_scalar

from agglo._base.wording import list_names
from agglo._core.table import table_geometry
from agglo.segmentation.prepare.variables import Variable
from agglo.tables.arguments import as_table, cells_by_name, name_text
from agglo.tables.columns import Cells, Column
from agglo.tables.kinds import Kind, Unusable


class NewRows(NamedTuple):
    """New rows as they were given, and a column for each variable."""

    table: pd.DataFrame
    given: Mapping[str, Cells]
    columns: list[Column]


def read_new_rows(new_rows: Any, variables: list[Variable]) -> NewRows:
    needed = {variable.name: variable for variable in variables}
    # A row's name is its label, which may well be the name of a column too.
    if isinstance(new_rows, pd.Series) and [name_text(new_rows.name)] != [*needed]:
        new_rows = new_rows.to_frame().T
    elif isinstance(new_rows, Mapping) and all(map(is_scalar, new_rows.values())):
        new_rows = [new_rows]
    table = as_table(new_rows)
    is_needed = [name_text(x) in needed for x in table.columns.tolist()]
    named = cells_by_name(table if all(is_needed) else table.loc[:, is_needed])
    if absent := [name for name in needed if name not in named]:
        raise ValueError(
            f"The new rows lack the column{'s' * (len(absent) > 1)} "
            f"{list_names(absent)}, which the segments were fitted on."
        )
    columns, ready, number = [], _finite_numbers(named, len(table)), Kind.NUMBER
    for name, variable in needed.items():
        if name in ready and variable.kind == number:
            columns.append(Column(name, number, ready[name]))
            continue
        try:
            columns.append(variable.read(named[name]))
        except Unusable as reason:
            raise ValueError(f"Column {name!r}: {reason}.") from None
    return NewRows(table, named, columns)


def _finite_numbers(named: Mapping[str, Cells], n: int) -> dict[str, np.ndarray]:
    """Return the arrays with no infinity. One call tests all of a wide table's."""
    arrays = {x: cells for x, cells in named.items() if isinstance(cells, np.ndarray)}
    squares, _ = table_geometry.measure_columns(list(arrays.values()), n)
    return dict(compress(arrays.items(), np.isfinite(squares).tolist()))
