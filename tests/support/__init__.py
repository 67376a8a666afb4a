"""Data and slow references that the tests share."""

import json
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
REFERENCE = ROOT / "tests/reference"
METHODS = ["single", "complete", "average", "weighted", "ward", "centroid", "median"]


def shared(name):
    """Return the path of a file in ../shared, or skip the test without it."""
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"../shared/{name} is not here")
    return path


def reference_file(name):
    """Return the path of a file in tests/reference, or else in ../shared/reference."""
    path = REFERENCE / name
    return path if path.exists() else shared(f"reference/{name}")


class Cases(dict):
    """Results by name. Asking for one that is not here skips the test."""

    def __missing__(self, name):
        pytest.skip(f"the case {name!r} needs ../shared/reference")


def reference(name):
    """Load R's results from NAME.json, with any further cases that ../shared has."""
    found = json.loads(reference_file(f"{name}.json").read_text(encoding="utf-8"))
    if (more := ROOT.parent / f"shared/reference/{name}.json").exists():
        everything = json.loads(more.read_text(encoding="utf-8"))
        cases = everything.get("cases", {}) | found.get("cases", {})
        return everything | found | ({"cases": cases} if cases else {})
    if "cases" in found:
        return found | {"cases": Cases(found["cases"])}
    return Cases(found)
