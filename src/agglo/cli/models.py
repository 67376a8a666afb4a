"""The library's model file, with a record of how its table was read."""

import json
from dataclasses import asdict
from pathlib import Path

from agglo.cli.reading import Habits
from agglo.segmentation.model import Model, dump, load

# Beside "model" in the file's outer object, where `load` passes over it.
_KEY = "reading"


def dump_model(model: Model, habits: Habits) -> bytes:
    return dump(model, **{_KEY: asdict(habits)})


def load_model(path: str) -> tuple[Model, Habits]:
    """Read a model. One that was saved from Python has no habits."""
    model = load(path)
    saved = json.loads(Path(path).read_bytes()).get(_KEY, {})
    try:
        return model, Habits(**saved)
    except TypeError:
        raise ValueError(f"{path} is damaged: {_KEY!r} is invalid.") from None
