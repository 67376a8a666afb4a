"""Read the fields of a model's JSON, and name any that is missing or invalid."""

from typing import Any

import numpy as np

# The largest coordinate allowed. It leaves room for sums, so that none overflows.
FARTHEST = {"float32": 1e30, "float64": 1e90}


def require(holds: Any, name: str) -> None:
    if not holds:
        raise ValueError(f"{name!r} is missing or invalid")


def field(source: Any, name: str, kind: type) -> Any:
    value = source.get(name) if isinstance(source, dict) else None
    value = float(value) if kind is float and type(value) is int else value
    require(type(value) is kind, name)
    return value


def cells(source: Any, name: str, *kinds: type) -> list:
    found = field(source, name, list)
    require(set(map(type, found)) <= set(kinds), name)
    return found


def lists(source: Any, name: str, *kinds: type) -> list[list]:
    return [cells({name: line}, name, *kinds) for line in field(source, name, list)]


def vector(source: Any, name: str) -> np.ndarray:
    """Read numbers that cannot be negative, and are not all zero."""
    found = np.array(cells(source, name, float, int), float)
    require(len(found) and found.min() >= 0 and 0 < found.max() < 1e200, name)
    return found


def matrix(source: Any, name: str, rows: int, columns: int) -> np.ndarray:
    lines = lists(source, name, float, int)
    require(rows and [len(line) for line in lines] == [columns] * rows, name)
    found = np.array(lines, float)
    require(np.abs(found).max() < FARTHEST["float64"], name)
    return found
