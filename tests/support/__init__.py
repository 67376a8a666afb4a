"""Data and slow references that the tests share."""

import json
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
METHODS = ["single", "complete", "average", "weighted", "ward", "centroid", "median"]


def shared(name):
    """Return the path of a file in ../shared, or skip the test without it."""
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"../shared/{name} is not here")
    return path


def reference(name):
    """Load R's results from ../shared/reference/NAME.json."""
    return json.loads(shared(f"reference/{name}.json").read_text())
