"""The model file: versioned JSON with a checksum, as docs/model-format.md defines."""

import hashlib
import json
import math
import os
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from agglo._base.files import PathLike
from agglo.segmentation.explain.profiles import (
    PROFILE_FIGURES,
    PROFILE_TEXT,
    RANKING_FIGURES,
    RANKING_TEXT,
)
from agglo.segmentation.explain.rules import RULE_FIGURES
from agglo.segmentation.famd.factors import Factors
from agglo.segmentation.model.record import (
    CHOICE_TEXT,
    EVIDENCE_FIGURES,
    Record,
    by_segment,
)
from agglo.segmentation.prepare.variables import TRANSFORMS, Category, Number, Variable
from agglo.tables.columns import KINDS
from agglo.tables.kinds import Kind

FORMAT = "agglo-model"
VERSION = 2
_MOST_BYTES = 2**30
# No coordinate may come near overflowing.
_FARTHEST = {"float32": 1e30, "float64": 1e90}
_SCALARS = {
    "explained": float,
    "tree_method": str,
    "n_leaves": int,
    "k_was_chosen": bool,
    "consolidated": bool,
    "n_outliers": int,
}
# The whole-number, text and real columns of each frame.
_FRAMES = {
    "choices": ((), CHOICE_TEXT, ()),
    "evidence": (("k",), (), EVIDENCE_FIGURES),
    "profile": (("segment",), PROFILE_TEXT, PROFILE_FIGURES),
    "ranking": ((), RANKING_TEXT, RANKING_FIGURES),
    "rules": (("segment",), ("rule",), RULE_FIGURES),
}


def _checksum(model: Any) -> str:
    text = json.dumps(model, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()


def encode_model(record: Record, rules: pd.DataFrame, beside: dict[str, Any]) -> bytes:
    factors = record.factors
    model = {name: kind(getattr(record, name)) for name, kind in _SCALARS.items()}
    model |= {
        "outlier_limit": record.outlier_limit,
        "variables": [
            {key: value for key, value in asdict(variable).items() if value is not None}
            | {"loadings": loadings.tolist()}
            for variable, loadings in zip(
                factors.variables, factors.loadings, strict=True
            )
        ],
        "eigenvalues": factors.eigenvalues.tolist(),
        "variances": factors.variances.tolist(),
        "dtype": factors.dtype,
        "centers": record.centers.tolist(),
        "sizes": record.sizes.tolist(),
        "shares": record.shares.tolist(),
    }
    if factors.total_variance is not None:
        model["total_variance"] = factors.total_variance
    for name, groups in _FRAMES.items():
        frame = (rules if name == "rules" else getattr(record, name)).reset_index()
        model[name] = {
            column: [None if pd.isna(cell) else cell for cell in frame[column].tolist()]
            for column in sum(groups, ())
        }
    envelope = {"format": FORMAT, "version": VERSION, "sha256": _checksum(model)}
    return json.dumps(envelope | {"model": model} | beside).encode() + b"\n"


def read_model(path: PathLike) -> tuple[Record, pd.DataFrame]:
    """Return a file's record and rules, or raise ValueError."""
    name = os.fspath(path)
    with open(name, "rb") as file:
        content = file.read(64)
        if not content.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{"):
            raise ValueError(f"{name} is not an agglo model, or is damaged.")
        if os.fstat(file.fileno()).st_size > _MOST_BYTES:
            raise ValueError(f"{name} is not an agglo model: it is over 1 GiB.")
        content += file.read()
    try:
        envelope = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{name} is damaged, or not an agglo model: {error}") from None
    if envelope.get("format") != FORMAT:
        raise ValueError(f"{name} is not an agglo model, or is damaged.")
    if type(version := envelope.get("version")) is int and version > VERSION:
        raise ValueError(
            f"{name} has format version {version}, from a newer agglo. "
            f"This one reads up to version {VERSION}: upgrade it."
        )
    try:
        _require(_field(envelope, "version", int) >= 1, "version")
        model = _field(envelope, "model", dict)
        if _checksum(model) != envelope.get("sha256"):
            raise ValueError("its checksum does not match")
        return _decode(model)
    except (ValueError, OverflowError, RecursionError) as error:
        raise ValueError(f"{name} is damaged: {error}.") from None


def _require(holds: Any, name: str) -> None:
    if not holds:
        raise ValueError(f"{name!r} is missing or invalid")


def _field(source: Any, name: str, kind: type) -> Any:
    value = source.get(name) if isinstance(source, dict) else None
    value = float(value) if kind is float and type(value) is int else value
    _require(type(value) is kind, name)
    return value


def _cells(source: Any, name: str, *kinds: type) -> list:
    cells = _field(source, name, list)
    _require(set(map(type, cells)) <= set(kinds), name)
    return cells


def _vector(source: Any, name: str) -> np.ndarray:
    """Read some figures that cannot be negative."""
    vector = np.array(_cells(source, name, float, int), float)
    _require(len(vector) and vector.min() >= 0 and 0 < vector.max() < 1e200, name)
    return vector


def _matrix(source: Any, name: str, rows: int, columns: int) -> np.ndarray:
    lines = [_cells({name: x}, name, float, int) for x in _field(source, name, list)]
    _require([len(line) for line in lines] == [columns] * rows, name)
    matrix = np.array(lines, float)
    _require(np.abs(matrix).max() < _FARTHEST["float64"], name)
    return matrix


def _frame(model: dict, name: str, k: int) -> pd.DataFrame:
    source, (whole, text, real) = _field(model, name, dict), _FRAMES[name]
    columns = {x: np.array(_cells(source, x, int), np.int64) for x in whole}
    for x in text:
        cells = _cells(source, x, str, *([type(None)] if x == "level" else []))
        columns[x] = np.array([math.nan if c is None else c for c in cells], object)
    for x in real:
        columns[x] = np.array(_cells(source, x, float, int, type(None)), float)
    _require(len(set(map(len, columns.values()))) == 1, name)
    _require(set(columns.get("kind", ())) <= set(KINDS), "kind")
    _require(set(columns.get("segment", ())) <= set(range(k)), "segment")
    return pd.DataFrame(columns)


def _variable(source: Any) -> Variable:
    name, kind = _field(source, "name", str), _field(source, "kind", str)
    _require(kind in KINDS, "kind")
    weight = _field(source, "weight", float) if "weight" in source else 1.0
    if kind == Kind.CATEGORY:
        levels, shares = _cells(source, "levels", str), _vector(source, "shares")
        _require(len(levels) == len(shares), "levels")
        return Category(name, tuple(levels), tuple(shares.tolist()), weight=weight)
    mean, scale, low, high = (
        _field(source, x, float) for x in ("mean", "scale", "low", "high")
    )
    lenient, convention = _field(source, "lenient", bool), source.get("convention")
    known = ("dmy", "mdy") if kind == Kind.DATE else (".", ",")
    _require(convention is None or convention in known, "convention")
    number = Number(name, kind, mean, scale, low, high, lenient, convention)
    if kind == Kind.ORDINAL:
        number = replace(number, levels=tuple(_cells(source, "levels", str)))
        _require(number.levels, "levels")
    if "transform" in source:
        transform = _field(source, "transform", str)
        origin = _field(source, "origin", float)
        _require(transform in TRANSFORMS and origin < low <= high, "transform")
        number = replace(number, transform=transform, origin=origin)
    least, most = number.limits()
    _require(scale > 0 and least <= mean <= most, "scale")
    return replace(number, weight=weight)


def _factors(model: dict) -> Factors:
    sources = _field(model, "variables", list)
    variables, variances = list(map(_variable, sources)), _vector(model, "variances")
    _require(0 < len(variables) == len({x.name for x in variables}), "variables")
    loadings = [
        _matrix(source, "loadings", len(getattr(x, "shares", [0])), len(variances))
        for source, x in zip(sources, variables, strict=True)
    ]
    _require((dtype := _field(model, "dtype", str)) in _FARTHEST, "dtype")
    for x, matrix in zip(variables, loadings, strict=True):
        reach = x.reach() if isinstance(x, Number) else 1
        _require(reach * float(np.abs(matrix).max()) < _FARTHEST[dtype], "loadings")
    eigenvalues, total = _vector(model, "eigenvalues"), None
    if "total_variance" in model:
        total = _field(model, "total_variance", float)
        _require(total > 0, "total_variance")
    return Factors(variables, loadings, eigenvalues, variances, dtype, total)


def _decode(model: dict) -> tuple[Record, pd.DataFrame]:
    factors, shares = _factors(model), _vector(model, "shares")
    sizes, k = np.array(_cells(model, "sizes", int), np.int64), len(shares)
    _require(len(sizes) == k and sizes.min() >= 0, "sizes")
    scalars = {name: _field(model, name, kind) for name, kind in _SCALARS.items()}
    _require(scalars["tree_method"] in ("ward", "mixed"), "tree_method")
    has_limit = model.get("outlier_limit") is not None
    frames = {name: _frame(model, name, k) for name in _FRAMES}
    frames["evidence"] = frames["evidence"].set_index("k")
    rules = frames.pop("rules")
    record = Record(
        factors=factors,
        centers=_matrix(model, "centers", k, len(factors.variances)),
        sizes=by_segment(sizes, "rows"),
        shares=by_segment(shares, "share"),
        outlier_limit=_field(model, "outlier_limit", float) if has_limit else None,
        **scalars,
        **frames,
    )
    return record, rules
