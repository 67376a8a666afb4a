"""Draw a sample of the rows of a Dask DataFrame, in one pass."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

# Samples are joined this many at a time, so no worker holds more of them.
_JOINED_AT_ONCE = 8


class _Drawn(NamedTuple):
    """The rows with the lowest random keys, and how many they were drawn from."""

    rows: pd.DataFrame
    keys: np.ndarray
    total: int


def sample_dask(table: Any, size: int, seed: int) -> tuple[pd.DataFrame, int]:
    """Return a simple random sample in the table's order, and the table's length."""
    return sample_parts(table.to_delayed(), table.dtypes, size, seed).compute()


def sample_parts(partitions: list, dtypes: pd.Series, size: int, seed: int) -> Any:
    """Return the result of `sample_dask` as a delayed value."""
    from dask import delayed

    parts = [delayed(_draw)(x, size, [seed, i]) for i, x in enumerate(partitions)]
    while len(parts) > 1:
        starts = range(0, len(parts), _JOINED_AT_ONCE)
        parts = [delayed(_join)(size, *parts[i : i + _JOINED_AT_ONCE]) for i in starts]
    categories = [name for name, dtype in dtypes.items() if dtype == "category"]
    return delayed(_finish)(parts[0], categories)


def _finish(drawn: _Drawn, categories: list) -> tuple[pd.DataFrame, int]:
    # Partitions with different levels are joined as plain values.
    lost = [name for name in categories if drawn.rows[name].dtype != "category"]
    return drawn.rows.astype(dict.fromkeys(lost, "category")), drawn.total


def _draw(part: pd.DataFrame, size: int, seed: list[int]) -> _Drawn:
    keys = np.random.default_rng(seed).random(len(part))
    return _lowest(_Drawn(part, keys, len(part)), size)


def _join(size: int, *parts: _Drawn) -> _Drawn:
    # An empty partition may have other dtypes.
    rows, keys, totals = zip(*([x for x in parts if x.total] or parts), strict=True)
    return _lowest(_Drawn(pd.concat(rows), np.concatenate(keys), sum(totals)), size)


def _lowest(drawn: _Drawn, size: int) -> _Drawn:
    if len(drawn.keys) <= size:
        return drawn
    kept = np.sort(np.argpartition(drawn.keys, size)[:size])
    return _Drawn(drawn.rows.iloc[kept], drawn.keys[kept], drawn.total)
