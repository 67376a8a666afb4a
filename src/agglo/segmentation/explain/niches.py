"""Describe the niches, which are small separate groups, by their rules and rows."""

import numpy as np
import pandas as pd

from agglo.segmentation.explain.profiles import Profiles
from agglo.segmentation.explain.rules import RULE_FIGURES, find_rules
from agglo.segmentation.hcpc.fitted import Fit

_COLUMNS = ["size", "share", "segment", "rule", *RULE_FIGURES, "rows"]
# A niche differs clearly, so its rule needs only the variables that separate best.
_RULE_VARIABLES = 10


def describe_niches(fit: Fit, labels: np.ndarray) -> pd.DataFrame:
    """Return the frame of `Segmentation.niches`, given each row's segment."""
    lines = []
    for niche in fit.niches:
        inside = np.zeros(len(labels), np.int32)
        inside[niche.rows] = 1
        homes = np.bincount(labels[niche.rows])
        # A niche that is half of a segment or more is shown as that segment.
        if homes.max() < np.count_nonzero(labels == homes.argmax()) / 2:
            size, share = len(niche.rows), niche.weight / len(labels)
            rows = fit.table.index[niche.rows]
            lines.append((size, share, homes.argmax(), *_best_rule(fit, inside), rows))
    return pd.DataFrame(lines, columns=_COLUMNS).rename_axis("niche")


def _best_rule(fit: Fit, inside: np.ndarray) -> tuple[str, float, float]:
    prepared = fit.prepared
    ranking = Profiles(prepared.clustered, inside, 2, prepared.weights).ranking()
    best = [prepared.columns[name] for name in ranking["variable"][:_RULE_VARIABLES]]
    rules = find_rules(best, inside, prepared.weights, fit.seed)
    found = rules.loc[rules["segment"] == 1, ["rule", *RULE_FIGURES]]
    return tuple(found.iloc[0]) if len(found) else ("", np.nan, np.nan)
