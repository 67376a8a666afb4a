"""The library's model file, with a record of how its table was read."""

import json
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from agglo.cli.reading import Habits
from agglo.segmentation.model import Model, load

# Beside "model" in the file's outer object, where `load` passes over it.
_KEY = "reading"


def dump_model(model: Model, habits: Habits) -> bytes:
    with TemporaryDirectory() as folder:
        model.save(draft := Path(folder, "model"))
        content = json.loads(draft.read_bytes())
    return json.dumps(content | {_KEY: asdict(habits)}).encode() + b"\n"


def load_model(path: str) -> tuple[Model, Habits]:
    """Read a model. One that was saved from Python has no habits."""
    model = load(path)
    saved = json.loads(Path(path).read_bytes()).get(_KEY, {})
    try:
        return model, Habits(**saved)
    except TypeError:
        raise ValueError(f"{path} is damaged: {_KEY!r} is invalid.") from None
