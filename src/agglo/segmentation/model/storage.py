"""The model file: versioned JSON with a checksum, as docs/model-format.md defines."""

import hashlib
import json
import os
from typing import Any

import pandas as pd

from agglo._base.files import PathLike
from agglo.segmentation.model.fields import field, require
from agglo.segmentation.model.schema import (
    FRAMES,
    NESTING,
    SCALARS,
    Saved,
    decode,
    upgrade,
)

FORMAT = "agglo-model"
VERSION = 2
_MOST_BYTES = 2**30


def _checksum(model: Any) -> str:
    text = json.dumps(model, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()


def _as_cells(values: pd.Series) -> list:
    return values.to_numpy(object, na_value=None).tolist()


def encode_model(saved: Saved, beside: dict[str, Any]) -> bytes:
    record, (verdict, reason, stability, niches) = saved.record, saved.assessment
    frames = {"rules": saved.rules, "niches": niches}
    factors, classifier = record.factors, record.classifier
    model = {name: kind(getattr(record, name)) for name, kind in SCALARS.items()}
    model |= {
        "outlier_limit": record.outlier_limit,
        "variables": [
            {key: value for key, value in vars(variable).items() if value is not None}
            | {"loadings": loadings.tolist()}
            | {"baseline": vars(saved.baselines[variable.name])}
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
        "names": saved.names,
        "repeats": saved.repeats,
        "supplementary": record.supplementary,
        "edits": record.edits,
        "verdict": verdict,
        "reason": reason,
        "stability": _as_cells(stability),
    }
    if not classifier.is_plain:
        parts = ("centers", *NESTING)
        model["nesting"] = {name: getattr(classifier, name).tolist() for name in parts}
    if factors.total_variance is not None:
        model["total_variance"] = factors.total_variance
    for name, groups in FRAMES.items():
        frame = (
            frames[name] if name in frames else getattr(record, name)
        ).reset_index()
        model[name] = {x: _as_cells(frame[x]) for x in sum(groups, ())}
    envelope = {"format": FORMAT, "version": VERSION, "sha256": _checksum(model)}
    return json.dumps(envelope | {"model": model} | beside).encode() + b"\n"


def read_model(path: PathLike) -> Saved:
    """Return what a file holds, or raise ValueError."""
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
            f"This agglo reads up to version {VERSION}. Please upgrade agglo."
        )
    try:
        require(field(envelope, "version", int) >= 1, "version")
        model = field(envelope, "model", dict)
        if _checksum(model) != envelope.get("sha256"):
            raise ValueError("its checksum does not match")
        return decode(model if version > 1 else upgrade(model))
    except (ValueError, OverflowError, RecursionError) as error:
        raise ValueError(f"{name} is damaged: {error}.") from None
