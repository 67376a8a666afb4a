"""Describe groups of rows by how each variable differs in them from the whole."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
import scipy  # which loads `special` on first use

from agglo._base.checks import as_weights
from agglo._base.work import map_columns
from agglo._core.table import table_sums
from agglo.tables.alignment import align_rows
from agglo.tables.arguments import (
    as_table,
    cells_by_name,
    check_names,
    is_name,
    name_text,
    read_weights,
)
from agglo.tables.columns import Cells, Column, read_informative, usual_in
from agglo.tables.frames import to_pandas
from agglo.tables.kinds import Kind, Unusable
from agglo.tables.parsing.inference import Usual

PROFILE_TEXT = ("variable", "level", "kind")
PROFILE_FIGURES = (
    "count",
    "in_segment",
    "overall",
    "sd_in_segment",
    "overall_sd",
    "share_of_level",
    "v_test",
    "p_value",
)
RANKING_TEXT = ("variable", "kind")
RANKING_FIGURES = ("strength", "eta2", "chi2", "df", "p_value")

Figures = dict[str, Any]


def _describe_numbers(
    columns: list[Column], groups: np.ndarray, k: int, weights: np.ndarray | None
) -> tuple[Figures, Figures]:
    moments = map_columns(
        lambda x: table_sums.moments(x.numbers(), weights, groups, k),
        columns,
        len(groups),
    )
    stacked = np.stack(moments, axis=2)
    (sizes, means, sds), (n, mean, sd) = stacked[:, :k], stacked[:, k]
    seen = sizes > 0
    # A constant, or a group that holds every observed value, has a v-test of zero.
    differs = (sd > 0) & (sizes < n * (1 - 1e-12))
    distance = np.where(differs, (means - mean) / sd, 0)
    v = distance * np.sqrt(sizes * (n - 1).clip(0) / np.where(differs, n - sizes, 1))
    v[~seen] = np.nan
    eta2 = np.minimum(np.sum(sizes * distance**2, axis=0, where=seen) / n, 1.0)
    df = seen.sum(axis=0) - 1
    names = {
        "variable": [column.name for column in columns],
        "kind": [column.kind for column in columns],
    }
    profile = {
        "count": sizes,
        "in_segment": means,
        "overall": mean,
        "sd_in_segment": sds,
        "overall_sd": sd,
        "v_test": v,
        "p_value": 2 * scipy.special.ndtr(-np.abs(v)),
    }
    p_value = scipy.special.betainc((n - df - 1) / 2, df / 2, 1 - eta2)
    ranking = {"strength": eta2, "eta2": eta2, "df": df, "p_value": p_value}
    return names | profile, names | ranking


def _describe_category(
    column: Column, groups: np.ndarray, k: int, weights: np.ndarray | None
) -> tuple[Figures, Figures]:
    cells = table_sums.cross_table(column.data, len(column.levels), weights, groups, k)
    used = cells.any(axis=0)
    cells = np.ascontiguousarray(cells[:, used])
    sizes, totals, n = cells.sum(axis=1, keepdims=True), cells.sum(axis=0), cells.sum()
    expected = sizes * totals / n
    log_p = np.where(sizes > 0, table_sums.log_mid_ps(cells.round()), np.nan)
    deviate = np.abs(scipy.special.ndtri_exp(log_p - np.log(2)))
    names = {"variable": column.name, "kind": column.kind}
    profile = {
        "level": np.array(column.levels, object)[used],
        "count": cells,
        "in_segment": cells / sizes,
        "overall": totals / n,
        "share_of_level": cells / totals,
        "v_test": np.sign(cells - expected) * deviate,
        "p_value": np.exp(log_p),
    }
    chi2 = np.nansum((cells - expected) ** 2 / expected)
    free = np.count_nonzero(sizes) - 1, len(totals) - 1
    ranking = {
        "strength": np.array([chi2 / (n * max(min(free), 1))]),
        "chi2": chi2,
        "df": free[0] * free[1],
        "p_value": scipy.special.chdtrc(free[0] * free[1], chi2),
    }
    return names | profile, names | ranking


def _sort_figures(
    parts: Sequence[Figures], text: tuple[str, ...], figures: tuple[str, ...], key: str
) -> Figures:
    """Put the parts side by side, and sort each group's figures by falling `key`."""
    ends = np.cumsum([part[key].shape[-1] for part in parts]).tolist()
    keys = np.hstack([part[key] for part in parts]).reshape(-1, ends[-1])
    order = np.argsort(-keys, kind="stable")
    words = np.empty((len(text), ends[-1]), object)
    numbers = np.empty((len(figures), *order.shape))
    for part, start, end in zip(parts, [0, *ends], ends, strict=False):
        for names, lines in (text, words), (figures, numbers):
            for name, line in zip(names, lines, strict=True):
                line[..., start:end] = part.get(name, np.nan)
    # pandas finds the type of each text once, and not again for every group.
    texts = (pd.Index(line).array.take(order.ravel()) for line in words)
    cells = order + ends[-1] * np.arange(len(order))[:, np.newaxis]
    numbers = numbers.reshape(len(figures), -1).take(cells.ravel(), axis=1)
    return dict(zip(text + figures, (*texts, *numbers), strict=True))


class Profiles:
    """The figures of `describe` and `rank_variables`, for the groups 0 to k - 1."""

    def __init__(
        self,
        columns: list[Column],
        groups: np.ndarray,
        k: int,
        weights: np.ndarray | None,
    ) -> None:
        groups, parts = np.ascontiguousarray(groups, np.int32), []
        with np.errstate(all="ignore"):
            for are_levels, run in groupby(columns, lambda x: x.kind == Kind.CATEGORY):
                if are_levels:
                    parts += [_describe_category(x, groups, k, weights) for x in run]
                else:
                    parts.append(_describe_numbers(list(run), groups, k, weights))
        self._k = k
        self._by_group, self._overall = zip(*parts, strict=True)

    def profile(self, names: pd.Index | None = None) -> pd.DataFrame:
        """Return the frame of `describe`. The groups are numbered, or have `names`."""
        found = _sort_figures(self._by_group, PROFILE_TEXT, PROFILE_FIGURES, "v_test")
        segments = np.arange(self._k) if names is None else names
        first = {"segment": segments.repeat(len(found["v_test"]) // self._k)}
        return pd.DataFrame(first | found, copy=False)

    def ranking(self) -> pd.DataFrame:
        found = _sort_figures(self._overall, RANKING_TEXT, RANKING_FIGURES, "strength")
        return pd.DataFrame(found, copy=False)


def _read_or_skip(usual: Usual, named: tuple[str, Cells]) -> Column | tuple[str, str]:
    """Return a column, or its name and why it cannot be described."""
    try:
        return read_informative(*named, usual)
    except Unusable as reason:
        return named[0], str(reason)


def _profile_labels(
    table: Any, labels: Any, weights: Any
) -> tuple[Profiles, pd.Index, dict[str, str]]:
    """Return the figures, the groups' names, and why each skipped column is skipped."""
    table = as_table(table)
    named = cells_by_name(table)
    own = [name_text(given) for given in (labels, weights) if is_name(given, named)]
    if is_name(labels, named):
        labels = named[check_names(labels, "labels", named)[0]]
    labels = to_pandas(align_rows(labels, table, "labels"), "labels")
    if np.shape(labels) != (len(table),):
        raise ValueError(
            f"labels must have one value for each of the {len(table)} rows, "
            f"but has shape {np.shape(labels)}."
        )
    groups, names = pd.Series(labels).factorize(sort=True)
    if not len(names):
        raise ValueError("labels is empty, or all its values are missing.")
    rows = groups >= 0 if groups.min() < 0 else slice(None)
    if weights is not None and not is_name(weights, named):
        weights = as_weights(align_rows(weights, table, "weights"), len(table))[rows]
    if not isinstance(rows, slice):
        named = cells_by_name(table := table.iloc[rows])
    wanted = [item for item in named.items() if item[0] not in own]
    read = map_columns(partial(_read_or_skip, usual_in(named)), wanted, len(table))
    columns = [each for each in read if isinstance(each, Column)]
    skipped = dict(each for each in read if not isinstance(each, Column))
    if not columns:
        raise ValueError(f"table has no column to describe. Skipped: {skipped}.")
    weights = read_weights(weights, table)
    return Profiles(columns, groups[rows], len(names), weights), names, skipped


def describe(table: Any, labels: Any, *, weights: Any = None) -> pd.DataFrame:
    """Compare each group of rows with the whole table, variable by variable.

    Parameters
    ----------
    table : DataFrame, or anything that converts to one
        Identifiers and free text are skipped, and listed in ``attrs["skipped"]``.
    labels : array_like or str
        Each row's group, or the name of the column that holds it. A row with a
        missing label is left out. A Series is matched with the table by its index.
    weights : array_like or str, optional
        Positive row weights, or their column. They are scaled to a mean of 1.

    Returns
    -------
    DataFrame
        A line for each `segment` and `variable`, and for each `level` of a
        category, by falling `v_test` within a segment. `in_segment` and `overall`
        are means, or a level's shares from 0 to 1; dates are days since 1970.
        `count` is the segment's observed rows, or those with the level.
        `share_of_level` is the part of a level's rows that the segment holds.

    See Also
    --------
    rank_variables : One line for each variable.

    Notes
    -----
    The v-test is the z-score of a group's figure, if its rows had been drawn
    at random (Lebart, Morineau and Piron, *Statistique exploratoire
    multidimensionnelle*). Levels use the hypergeometric mid-p, as FactoMineR's
    ``catdes`` does, but only observed values are counted. Time is linear in the
    size of the table. Memory is that of one column for each core.

    Examples
    --------
    >>> table = {"spend": [1, 2, 3, 10, 11, 12], "plan": list("aaabbb")}
    >>> profile = describe(table, ["low"] * 3 + ["high"] * 3)
    >>> profile[["segment", "variable", "in_segment", "overall", "v_test"]].head(1)
      segment variable  in_segment  overall    v_test
    0    high    spend        11.0      6.5  2.200145
    """
    profiles, names, skipped = _profile_labels(table, labels, weights)
    profile = profiles.profile(names)
    profile.attrs["skipped"] = skipped
    return profile


def rank_variables(table: Any, labels: Any, *, weights: Any = None) -> pd.DataFrame:
    """Rank the variables by how well they separate groups of rows.

    Parameters
    ----------
    table, labels, weights
        As for `describe`, which also has the same cost.

    Returns
    -------
    DataFrame
        A line for each `variable`, by falling `strength`, which runs from 0 to 1.
        For a number that is `eta2`, the share of its variance between groups, with
        the F test's `p_value`. For a category it is Cramér's V squared, with
        Pearson's `chi2` and its `p_value`.

    Examples
    --------
    >>> table = {"age": [30, 50, 40, 40], "spend": [1, 1, 9, 9]}
    >>> rank_variables(table, [0, 0, 1, 1])[["variable", "strength"]]
      variable  strength
    0    spend       1.0
    1      age       0.0
    """
    profiles, _, skipped = _profile_labels(table, labels, weights)
    ranking = profiles.ranking()
    ranking.attrs["skipped"] = skipped
    return ranking
