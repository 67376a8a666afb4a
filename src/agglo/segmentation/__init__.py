"""From a raw table to explained, reusable segments."""

from importlib.util import find_spec

if _absent := [name for name in ("pandas", "sklearn") if not find_spec(name)]:
    raise ImportError(
        f"Working with tables needs {' and '.join(_absent)}. "
        "Install agglo with its `tables` extra: agglo[tables]."
    )

from agglo.segmentation.distances import gower
from agglo.segmentation.fit import segment
from agglo.segmentation.model import Model, load
from agglo.segmentation.profiles import describe, rank_variables
from agglo.segmentation.result import Segmentation

__all__ = [
    "Model",
    "Segmentation",
    "describe",
    "gower",
    "load",
    "rank_variables",
    "segment",
]
