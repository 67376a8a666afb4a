"""The Cython kernels, and the choice of the build that suits this CPU.

docs/architecture.md explains the layers, and words such as slot, space and score.
These words also have one meaning in most kernels:

- lane: one of the numbers in a vector register (`runtime/simd.pxd`).
- panel, tile: a few rows stored column by column, and their comparison with a few
  other rows (`distance/tile_product.pxd`).
- job, block, worker: a step that threads share, one piece of it, and a thread's
  number (`runtime/threads.pyx`).
- band, run: some consecutive rows, and some consecutive values in memory.
- first cache, second cache: a core's L1 and L2 data caches.
- spare: scratch memory that a function may overwrite.
- "by slot", "by column": the array is indexed by that number.

`from agglo._core.distance import scan` gives `scan_v4`, `scan_v3` or `scan_baseline`.
The environment variable AGGLO_CPU names the highest level to use.
"""

import os
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from agglo._core.runtime.cpu import supported_levels

LEVELS = ("baseline", "v3", "v4")


def _usable_levels() -> list[str]:
    highest = os.environ.get("AGGLO_CPU") or LEVELS[-1]
    if highest not in LEVELS:
        raise ValueError(f"AGGLO_CPU must be one of {LEVELS}, not {highest!r}.")
    return supported_levels()[: LEVELS.index(highest) + 1]


USABLE_LEVELS = _usable_levels()


def tuned_importer(package: str) -> Callable[[str], ModuleType]:
    """Return a `__getattr__` for `package` that imports a module's best build."""

    def import_best(name: str) -> ModuleType:
        for level in reversed(USABLE_LEVELS):
            if find_spec(build := f"{package}.{name}_{level}"):
                module = import_module(build)
                setattr(sys.modules[package], name, module)
                return module
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return import_best
