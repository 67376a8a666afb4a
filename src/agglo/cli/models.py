"""The library's model file, with a record of how its table was read."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from agglo.segmentation.model.model import Model, dump, load
from agglo.tables.io import Habits

# Beside "model" in the file's outer object, where `load` passes over it.
_KEY = "reading"


def dump_model(model: Model, habits: Habits) -> bytes:
    return dump(model, **{_KEY: asdict(habits)})


def load_model(path: str) -> tuple[Model, Habits]:
    """Read a model. One that was saved from Python has no habits."""
    model = load(path)
    saved = json.loads(Path(path).read_bytes()).get(_KEY, {})
    if not _is_valid(saved):
        raise ValueError(f"{path} is damaged: {_KEY!r} is invalid.")
    return model, Habits(**saved)


def _are_words(value: Any) -> bool:
    return type(value) is list and all(type(word) is str for word in value)


def _is_valid(saved: Any) -> bool:
    checks: dict[str, Callable[[Any], bool]] = {
        "decimal": lambda value: value in (None, ".", ","),
        "dates": lambda value: value in (None, "dmy", "mdy"),
        "separator": lambda value: value is None or type(value) is str,
        "keep_case": lambda value: type(value) is bool,
        "gaps": lambda x: type(x) is dict and all(map(_are_words, x.values())),
        **dict.fromkeys(("missing", "percentages", "lenient"), _are_words),
    }
    return type(saved) is dict and all(
        key in checks and checks[key](value) for key, value in saved.items()
    )
