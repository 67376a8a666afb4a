"""Model files that were edited and signed anew: a working model, or a clear error."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import agglo
from support import ROOT
from support.commands import assert_is_deliberate, attempt
from support.fuzzing import pick, seeded
from support.mutations import mutated
from support.segments import signed
from support.spreadsheets import PENGUINS

pytestmark = [
    pytest.mark.usefixtures("in_empty_folder"),
    pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning"),
]
JUNK = [None, True, -1, 0, 1, 0.0, -0.5, 2**63, 10**400, 1e308, -1e308, 1e-320, np.nan]
JUNK += ["", "date", "ordinal", "category", "log", "\ud800", "a'b\0"]
JUNK += [[], {}, [[1]], [""]]
USES = [
    lambda model, rows: model.transform(rows),
    lambda model, rows: model.distances(rows, names=True),
    lambda model, rows: repr(model.drift(rows)),
    lambda model, rows: model.summary(),
    lambda model, rows: model.traits(0),
    lambda model, rows: model.comparison(),
    lambda model, rows: model.to_sql("birds"),
    lambda model, rows: model.to_excel("out.xlsx"),
    lambda model, rows: (model.save("again.agglo"), agglo.load("again.agglo")),
    lambda model, rows: attempt("predict", "model.agglo", "rows.csv", "-o", "out.csv"),
]


@cache
def originals():
    """Return some rows, and the text of a model of each version."""
    rng, table = np.random.default_rng(0), pd.read_csv(PENGUINS)
    table["seen"] = pd.to_datetime(rng.integers(18_000, 19_000, len(table)), unit="D")
    table["dose"] = rng.lognormal(0, 2, len(table))
    table["size"] = pd.cut(table["body_mass_g"], 3, labels=["S", "M", "L"])
    agglo.segment(table, 3).split(0, 2).merge([1, 2]).rename({0: "A"}).save("new")
    old = ROOT / "tests/segmentation/penguins-version-1.agglo"
    return table[:6], [Path(path).read_text(encoding="utf-8") for path in (old, "new")]


def edit(envelope, rng):
    """Replace, drop, repeat or rescale one value, at any depth."""
    parent, key = envelope, "model"
    while isinstance(value := parent[key], dict | list) and value:
        if parent is not envelope and rng.random() < 0.15:
            break
        parent, key = (
            value,
            pick(rng, list(value) if isinstance(value, dict) else range(len(value))),
        )
        if (
            parent is envelope["model"]
            and "variables" in parent
            and rng.integers(3) == 0
        ):
            key = "variables"
    if (way := rng.integers(5)) == 0:
        del parent[key]
    elif way == 1 and isinstance(value, list):
        parent[key] = pick(rng, [value[::-1], value + value[:1], value[:1]])
    elif way < 4 and type(value) in (int, float):
        parent[key] = type(value)(value * pick(rng, [0, -1, 2, 1e9, 1e150, 1e-300]))
    else:
        parent[key] = pick(rng, JUNK)


@seeded(1.5, reaches=["loaded", "refused"])
def test_an_edited_model_works_or_is_refused(rng):
    rows, texts = originals()
    edit(envelope := json.loads(pick(rng, texts)), rng)
    content = signed(envelope).encode()
    Path("model.agglo").write_bytes(
        content if rng.integers(9) else mutated(content, rng)
    )
    rows.to_csv("rows.csv", index=False)
    try:
        model = agglo.load("model.agglo")
    except ValueError as error:
        assert_is_deliberate(error)
        assert str(error).startswith("model.agglo ")
        return ["refused"]
    try:
        assert model.predict(rows).between(0, model.k - 1).all()
        for use in rng.choice(USES, 3, replace=False):
            use(model, rows)
    except ValueError as error:  # a changed name makes a model of another table
        assert_is_deliberate(error)
    return ["loaded"]
