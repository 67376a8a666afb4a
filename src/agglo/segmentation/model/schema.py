"""The fields of a model file, and how each is checked as it is read."""

import json
import math
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from agglo.segmentation.explain.profiles import (
    PROFILE_FIGURES,
    PROFILE_TEXT,
    RANKING_FIGURES,
    RANKING_TEXT,
)
from agglo.segmentation.explain.rules import RULE_FIGURES
from agglo.segmentation.famd.factors import Factors
from agglo.segmentation.model.baseline import Baseline, assume_baseline
from agglo.segmentation.model.classifier import NONE, Classifier
from agglo.segmentation.model.fields import (
    FARTHEST,
    cells,
    field,
    lists,
    matrix,
    require,
    vector,
)
from agglo.segmentation.model.frames import CHOICE_TEXT, SavedFrames
from agglo.segmentation.model.record import (
    EVIDENCE_FIGURES,
    VERDICTS,
    Assessment,
    Record,
    by_segment,
)
from agglo.segmentation.model.version_1 import Version1Category, Version1Number
from agglo.segmentation.prepare.variables import TRANSFORMS, Category, Number, Variable
from agglo.tables.columns import KINDS
from agglo.tables.kinds import Kind

SCALARS = {
    "explained": float,
    "tree_method": str,
    "n_leaves": int,
    "k_was_chosen": bool,
    "consolidated": bool,
    "n_outliers": int,
}
# The whole-number, text and real columns of each frame.
FRAMES = {
    "choices": ((), CHOICE_TEXT, ()),
    "evidence": (("k",), (), EVIDENCE_FIGURES),
    "profile": (("segment",), PROFILE_TEXT, PROFILE_FIGURES),
    "ranking": ((), RANKING_TEXT, RANKING_FIGURES),
    "rules": (("segment",), ("rule",), RULE_FIGURES),
    "niches": (("size", "segment"), ("rule",), ("share", *RULE_FIGURES)),
}
NESTING = ("steps", "next_steps", "segments")


class Saved(NamedTuple):
    """All that a file holds."""

    record: Record
    rules: pd.DataFrame
    assessment: Assessment
    repeats: list[list[str]]
    baselines: dict[str, Baseline]
    # The names that the user gave.
    names: tuple[str | None, ...]


def _frame(model: dict, name: str, k: int) -> pd.DataFrame:
    source, (whole, text, real) = field(model, name, dict), FRAMES[name]
    columns = {x: np.array(cells(source, x, int), np.int64) for x in whole}
    for x in text:
        texts = cells(source, x, str, *([type(None)] if x == "level" else []))
        columns[x] = np.array([math.nan if c is None else c for c in texts], object)
    for x in real:
        columns[x] = np.array(cells(source, x, float, int, type(None)), float)
    require(len(set(map(len, columns.values()))) == 1, name)
    require(set(columns.get("kind", ())) <= set(KINDS), "kind")
    require(set(columns.get("segment", ())) <= set(range(k)), "segment")
    return pd.DataFrame(columns)


def _variable(source: Any) -> Variable:
    name, kind = field(source, "name", str), field(source, "kind", str)
    require(kind in KINDS, "kind")
    weight = field(source, "weight", float) if "weight" in source else 1.0
    require(source.get("version") in (None, 1), "version")
    is_old = "version" in source
    if kind == Kind.CATEGORY:
        least = field(source, "least_share", float) if "least_share" in source else None
        levels, shares = cells(source, "levels", str), vector(source, "shares")
        require(len(levels) == len(shares), "levels")
        return (Version1Category if is_old else Category)(
            name, tuple(levels), tuple(shares.tolist()), kind, weight, least
        )
    mean, scale, low, high = (
        field(source, x, float) for x in ("mean", "scale", "low", "high")
    )
    lenient, convention = field(source, "lenient", bool), source.get("convention")
    known = ("dmy", "mdy") if kind == Kind.DATE else (".", ",")
    require(convention is None or convention in known, "convention")
    number = (Version1Number if is_old else Number)(
        name, kind, mean, scale, low, high, lenient, convention
    )
    if kind == Kind.ORDINAL:
        number = replace(number, levels=tuple(cells(source, "levels", str)))
        require(number.levels, "levels")
    if "transform" in source:
        transform = field(source, "transform", str)
        origin = field(source, "origin", float)
        is_defined = origin < low or (origin == low and transform == "sqrt")
        require(transform in TRANSFORMS and is_defined and low <= high, "transform")
        number = replace(number, transform=transform, origin=origin)
    least, most = number.limits()
    require(scale > 0 and least <= mean <= most, "scale")
    return replace(number, weight=weight)


def _factors(model: dict) -> Factors:
    sources = field(model, "variables", list)
    variables, variances = list(map(_variable, sources)), vector(model, "variances")
    require(0 < len(variables) == len({x.name for x in variables}), "variables")
    loadings = [
        matrix(source, "loadings", len(getattr(x, "shares", [0])), len(variances))
        for source, x in zip(sources, variables, strict=True)
    ]
    require((dtype := field(model, "dtype", str)) in FARTHEST, "dtype")
    for x, lines in zip(variables, loadings, strict=True):
        reach = x.reach() if isinstance(x, Number) else 1
        require(reach * float(np.abs(lines).max()) < FARTHEST[dtype], "loadings")
    eigenvalues, total = vector(model, "eigenvalues"), None
    if "total_variance" in model:
        total = field(model, "total_variance", float)
        require(total > 0, "total_variance")
    return Factors(variables, loadings, eigenvalues, variances, dtype, total)


def _classifier(model: dict, centers: np.ndarray) -> Classifier:
    if "nesting" not in model:
        return Classifier.plain(centers)
    source = model["nesting"]
    steps, later, segments = (
        np.array(cells(source, name, int), np.int64) for name in NESTING
    )
    require(0 < len(steps) == len(later) == len(segments), "nesting")
    goes_on = segments == NONE
    require(
        steps[0] == 0
        and set(np.diff(steps)) <= {0, 1}
        and set(segments[~goes_on]) == set(range(len(centers)))
        and (later[~goes_on] == NONE).all()
        and ((steps < later) & (later <= steps[-1]))[goes_on].all(),
        "nesting",
    )
    nested = matrix(source, "centers", len(steps), centers.shape[1])
    return Classifier(nested, steps, later, segments)


def _baseline(source: Any, variable: Variable) -> Baseline:
    counts, missing = cells(source, "counts", int), field(source, "missing", int)
    edges, sizes = (
        list(map(float, cells(source, name, float, int)))
        for name in ("edges", "magnitudes")
    )
    bins = len(variable.levels) if isinstance(variable, Category) else len(edges) + 1
    require(
        len(counts) == bins
        and all(0 <= count < 2**40 for count in (*counts, missing))
        and edges == sorted(edges)
        and (not sizes or (len(sizes) == 4 and sizes[1] > 0 and 0 <= sizes[3] < 2**40)),
        "baseline",
    )
    return Baseline(tuple(counts), missing, tuple(edges), tuple(sizes))


def _assessment(model: dict, niches: pd.DataFrame, k: int) -> Assessment:
    verdict = model.get("verdict")
    require(verdict in (None, *VERDICTS), "verdict")
    stability = np.array(cells(model, "stability", float, int, type(None)), float)
    require(len(stability) == k, "stability")
    niches = niches[["size", "share", "segment", "rule", *RULE_FIGURES]]
    return Assessment(
        verdict,
        field(model, "reason", str),
        by_segment(stability, "stability"),
        niches.rename_axis("niche"),
    )


def _supplementary(model: dict, choices: pd.DataFrame) -> list[str]:
    if "supplementary" in model:
        return cells(model, "supplementary", str)
    # A file of version 1 marks the user's choice only by this exact text.
    is_chosen = choices["detail"] == "described, but not clustered"
    return choices["column"][is_chosen].tolist()


def upgrade(model: dict) -> dict:
    """Add the fields that version 1 lacks."""
    variables, sizes = _factors(model).variables, cells(model, "sizes", int)
    profile = _frame(model, "profile", len(sizes))
    observed = profile.groupby("variable")["count"].sum()
    moments = profile.groupby("variable")[["overall", "overall_sd"]].first()
    sources = []
    for source, x in zip(model["variables"], variables, strict=True):
        mean, sd = moments.reindex([x.name]).iloc[0].tolist()
        count = round(np.clip(observed.get(x.name, 0), 0, sum(sizes)))
        baseline = assume_baseline(
            sum(sizes), count, getattr(x, "shares", ()), mean, sd
        )
        as_read = json.loads(json.dumps(asdict(baseline)))
        sources.append(source | {"baseline": as_read, "version": 1})
    unknown = [None] * len(sizes)
    added: dict[str, Any] = {"names": unknown, "repeats": [], "edits": []}
    added |= {"verdict": None, "reason": "", "stability": unknown}
    added["niches"] = {column: [] for column in sum(FRAMES["niches"], ())}
    evidence = field(model, "evidence", dict)
    added["evidence"] = evidence | {
        "silhouette": [None] * len(cells(evidence, "k", int))
    }
    return model | added | {"variables": sources}


def decode(model: dict) -> Saved:
    factors, shares = _factors(model), vector(model, "shares")
    sizes, k = np.array(cells(model, "sizes", int), np.int64), len(shares)
    require(len(sizes) == k and sizes.min() >= 0, "sizes")
    scalars = {name: field(model, name, kind) for name, kind in SCALARS.items()}
    require(scalars["tree_method"] in ("ward", "mixed"), "tree_method")
    has_limit = model.get("outlier_limit") is not None
    frames = {name: _frame(model, name, k) for name in FRAMES}
    frames["evidence"] = frames["evidence"].set_index("k")
    rules, assessment = frames.pop("rules"), _assessment(model, frames.pop("niches"), k)
    centers = matrix(model, "centers", k, len(factors.variances))
    record = Record(
        factors=factors,
        classifier=_classifier(model, centers),
        centers=centers,
        edits=tuple(cells(model, "edits", str)),
        sizes=by_segment(sizes, "rows"),
        shares=by_segment(shares, "share"),
        outlier_limit=field(model, "outlier_limit", float) if has_limit else None,
        supplementary=_supplementary(model, frames["choices"]),
        frames=SavedFrames(**frames),
        **scalars,
    )
    names = cells(model, "names", str, type(None))
    given = [name for name in names if name is not None]
    require(len(names) == k and len(set(given) - {""}) == len(given), "names")
    baselines = {
        x.name: _baseline(source.get("baseline"), x)
        for source, x in zip(model["variables"], factors.variables, strict=True)
    }
    repeats = lists(model, "repeats", str)
    return Saved(record, rules, assessment, repeats, baselines, tuple(names))
