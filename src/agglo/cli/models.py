"""The library's model file, with a record of how its table was read."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from agglo.segmentation.model.loading import load
from agglo.segmentation.model.model import Model
from agglo.segmentation.prepare.variables import Number
from agglo.tables.io import Habits
from agglo.tables.kinds import Kind
from agglo.tables.parsing.conventions import agreed

# This key is next to "model" in the file's outer object. `load` ignores it.
_KEY = "reading"


def dump_model(model: Model, habits: Habits) -> bytes:
    return model._dump(**{_KEY: asdict(habits)})


def load_model(path: str) -> tuple[Model, Habits]:
    """Read a model. If it was saved from Python, only its order of dates is known."""
    model = load(path)
    saved = json.loads(Path(path).read_bytes()).get(_KEY, {})
    if not _is_valid(saved):
        raise ValueError(f"{path} is damaged: {_KEY!r} is invalid.")
    dated = [x for x in model.factors.variables if x.kind == Kind.DATE]
    order = agreed(
        [x.convention] for x in dated if isinstance(x, Number) and x.convention
    )
    return model, Habits(**{"dates": order} | saved)


def _are_words(value: Any) -> bool:
    return type(value) is list and all(type(word) is str for word in value)


def _is_valid(saved: Any) -> bool:
    checks: dict[str, Callable[[Any], bool]] = {
        "decimal": lambda value: value in (None, ".", ","),
        "dates": lambda value: value in (None, "dmy", "mdy"),
        "separator": lambda value: value is None or type(value) is str,
        "code_page": lambda value: value is None or type(value) is str,
        "keep_case": lambda value: type(value) is bool,
        "gaps": lambda x: type(x) is dict and all(map(_are_words, x.values())),
        **dict.fromkeys(("missing", "percentages", "lenient"), _are_words),
    }
    return type(saved) is dict and all(
        key in checks and checks[key](value) for key, value in saved.items()
    )
