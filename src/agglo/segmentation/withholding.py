"""Take out of a record the figures that are one row's own values, before saving."""

import hashlib

import numpy as np
import pandas as pd

from agglo.partition import nearest
from agglo.segmentation.columns import Column

_HALVINGS = 30


def blur_lone_centres(
    centers: np.ndarray, lone: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Move the `lone` centres off their rows, leaving each row's nearest the same."""
    if not len(lone):
        return centers
    # The steps are repeatable, but only for someone who has the rows.
    secret = hashlib.sha256(rows[:1000].tobytes()).digest()
    rng, steps = np.random.default_rng(list(secret)), np.zeros_like(centers)
    for segment in lone:
        gap = np.partition(np.linalg.norm(centers - centers[segment], axis=1), 1)[1]
        way = rng.normal(size=centers.shape[1])
        steps[segment] = way / np.linalg.norm(way) * gap * rng.uniform(0.2, 0.4)
    labels = nearest(rows, centers)
    for _ in range(_HALVINGS):
        if np.array_equal(nearest(rows, centers + steps), labels):
            break
        steps /= 2
    return centers + steps


def blank_thin_figures(
    profile: pd.DataFrame, columns: list[Column], labels: np.ndarray, lone: np.ndarray
) -> pd.DataFrame:
    """Drop the `lone` segments, a mean of one value, and a deviation that gives two."""
    profile = profile[~profile["segment"].isin(lone)].reset_index(drop=True)
    k = labels.max() + 1
    for column in columns:
        seen = np.bincount(labels[~column.gaps()], minlength=k)
        if column.kind == "category" or seen.min() > 2:
            continue
        lines, counts = profile["variable"] == column.name, seen[profile["segment"]]
        profile.loc[lines & (counts == 1), ["in_segment", "v_test", "p_value"]] = np.nan
        profile.loc[lines & (counts <= 2), "sd_in_segment"] = np.nan
        if seen.sum() <= 2:
            profile = profile[~lines]
    return profile
