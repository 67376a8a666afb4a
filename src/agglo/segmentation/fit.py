"""`segment`: check the arguments, then prepare, reduce and build the tree."""

import math
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from agglo._base.checks import as_count
from agglo.partition.options import as_seed
from agglo.segmentation.famd.factors import Factors, fit_factors
from agglo.segmentation.hcpc.fitted import USUAL_COUNTS, Fit
from agglo.segmentation.hcpc.hierarchy import (
    MOST_EXACT_ROWS,
    Hierarchy,
    build_hierarchy,
)
from agglo.segmentation.hcpc.niches import Group, find_apart
from agglo.segmentation.hcpc.scaling import scale_within_groups
from agglo.segmentation.prepare.actions import Action
from agglo.segmentation.prepare.outliers import FEWEST_ALIKE, smallest_group
from agglo.segmentation.prepare.preparation import Preparation, prepare
from agglo.segmentation.prepare.sampling import sample_dask
from agglo.segmentation.prepare.weights import without
from agglo.segmentation.result import Segmentation
from agglo.tables.arguments import as_table, is_name, name_text
from agglo.tables.frames import column_names, is_dask

_USUAL_SHARE = 0.03
# A segment of 3% then has 3,000 rows. The standard error of its means is 2% of a
# standard deviation.
_USUAL_SAMPLE = 100_000
# A few outliers distort the segments if a cut into this many gives them a cluster.
_SHALLOW = 10
# In a short, wide table most rows are far from all the others. If more than this share
# of the rows seem to be outliers, none of them is.
_MOST_OUTLYING = 0.1
# From pandas 3, an edit to the caller's table cannot reach a shallow copy.
_COPIES_ON_WRITE = int(pd.__version__.split(".")[0]) >= 3


def segment(
    table: Any,
    k: int | tuple[int, int] | range | None = None,
    *,
    columns: Any = None,
    supplementary: Any = None,
    column_weights: Any = None,
    transform: Any = "auto",
    min_share: float = _USUAL_SHARE,
    n_components: int | str | None = "auto",
    scale: bool = True,
    outliers: float | None = 3.0,
    consolidate: bool = True,
    weights: Any = None,
    sample: int | None = None,
    random_state: Any = 0,
) -> Segmentation:
    """Split the rows of a raw table into explained, reusable segments.

    Parameters
    ----------
    table : DataFrame, or anything that converts to one
        Numbers, categories, booleans and dates, with or without missing values.
        Ordered categories are clustered as ranks.
        Identifiers, free text and constants are set aside. The result's `choices`
        lists all that was done.
    k : int, pair of ints or range, optional
        The number of segments, or the least and the greatest number to choose from.
        By default it is chosen from 2 to 8.
    columns : list, optional
        Cluster on these alone. A number named here is never taken for an identifier.
    supplementary : list, optional
        Columns to describe, but not to cluster on.
    column_weights : dict, optional
        How much each named column counts; the others count 1. A weight of 2 counts a
        column twice, and 0 makes it supplementary.
    transform : {"auto", "log", "sqrt", None} or dict
        What is applied to numbers before they are scaled. ``"auto"`` takes the
        logarithm of amounts with a long tail. A dict sets it for the columns that it
        names, and leaves ``"auto"`` for the rest. Profiles and rules keep the table's
        own units.
    min_share : float
        The least share of the rows, or of their weight, in a segment. A smaller group
        that is well separated is listed in the result's `niches`. With 0, such a group
        is a segment.
    n_components : "auto", int or None
        How many leading axes to cluster on; None keeps all. ``"auto"`` keeps 95% of
        the variance, after it leaves out categories that are unrelated to the other
        columns. It also gives more weight to numbers that have well separated groups.
    scale : bool
        Whether to standardise numbers. If False they are only centred.
    outliers : float or None
        Flag rows with a number beyond this many standard deviations. A few extreme
        values are also capped, and very rare levels are pooled. None turns all of this
        off, and ``transform="auto"`` then does nothing.
    consolidate : bool
        Whether to improve the tree's cut with k-means.
    weights : array_like or str, optional
        Positive row weights, or the name of their column. A Series is matched with
        the table by its index.
    sample : int, optional
        For a Dask DataFrame, how many rows are drawn for the fit; 100,000 by default.
        The result describes those rows, and its `predict` labels them all, lazily.
    random_state : int, numpy.random.Generator or None
        Seeds every random draw.

    Returns
    -------
    Segmentation
        Print it for a summary.

    Notes
    -----
    This is the HCPC of Husson, Josse and Pagès: PCA, MCA or FAMD, then Ward's tree,
    a cut and k-means. Up to 20,000 rows the tree is exact, and takes quadratic time
    at worst. Beyond that it is built on k-means centres, in linear time. Memory is
    linear in the rows.

    Examples
    --------
    >>> table = {
    ...     "spend": [10, 12, 11, None, 95, 99, 90],
    ...     "plan": ["free", "free", "free", "free", "pro", "pro", "pro"],
    ... }
    >>> result = segment(table, 2)
    >>> result.labels.tolist()
    [0, 0, 0, 0, 1, 1, 1]
    >>> result.predict({"spend": 80, "plan": "pro"}).tolist()
    [1]
    """
    seed = as_seed(random_state)
    table, total = _rows_to_fit(table, sample, weights, seed)
    if len(table) < 2:
        raise ValueError(f"table needs at least two rows, but has {len(table)}.")
    k, counts = _as_counts(k, len(table))
    min_share = _as_share(min_share)
    if isinstance(n_components, str) and n_components != "auto":
        raise ValueError(
            f'n_components must be "auto", a count or None, not {n_components!r}.'
        )
    consolidate = _as_switch(consolidate, "consolidate")
    prepared = prepare(
        table,
        columns,
        supplementary,
        weights,
        _as_switch(scale, "scale"),
        _as_deviations(outliers),
        transform,
        column_weights,
    )
    if total > len(table):
        detail = f"{len(table):,} of {total:,} were drawn at random for the fit"
        prepared.choices.insert(0, ("(rows)", Action.SAMPLED, detail))
    if n_components == "auto" and columns is None:
        prepared.drop_nested()
    most_k = max(k or 0, counts[1])
    found = _reduce_and_link(prepared, n_components, min_share, most_k, seed)
    fit = Fit(table, prepared, *found, counts, min_share, consolidate, seed)
    return Segmentation(fit, k)


def _rows_to_fit(
    table: Any, sample: Any, weights: Any, seed: int
) -> tuple[pd.DataFrame, int]:
    """Return rows that the caller cannot change, and how many the table has."""
    if not is_dask(table) or column_names(table) is None:
        if sample is not None:
            raise ValueError("sample is for a Dask DataFrame. Pass table.sample(n).")
        table = as_table(table)
        return table.copy(deep=not _COPIES_ON_WRITE), len(table)
    if weights is not None and not is_name(
        weights, dict.fromkeys(map(name_text, table))
    ):
        raise ValueError("For a Dask DataFrame, weights must be the name of a column.")
    size = _USUAL_SAMPLE if sample is None else as_count(sample, "sample", 2)
    rows, total = sample_dask(table, size, seed)
    return as_table(rows), total


def _reduce_and_link(
    prepared: Preparation,
    n_components: int | str | None,
    min_share: float,
    most_k: int,
    seed: int,
) -> tuple[Factors, Hierarchy, list[Group]]:
    """Find the axes, the tree and the niches. Notes go into `prepared`."""
    n, unit = len(prepared.distances), prepared.row_weight
    # Standardised coordinates lose nothing that matters in half the memory.
    dtype = "float32" if n > MOST_EXACT_ROWS and prepared.scale else "float64"

    def build(weights: np.ndarray | None) -> tuple[Factors, Hierarchy]:
        variables, columns = prepared.variables, prepared.clustered
        factors = fit_factors(variables, columns, weights, n_components, dtype)
        return factors, build_hierarchy(factors.project(columns), weights, most_k, seed)

    factors, tree = build(prepared.weights)
    fewest, groups = smallest_group(round(n / unit)), []
    if prepared.deviations is not None:
        largest = max(max(min_share, _USUAL_SHARE) * n, fewest * unit)
        groups = find_apart(tree, largest, float(np.median(factors.variances)))
    niches = [x for x in groups if x.weight >= min(fewest, FEWEST_ALIKE) * unit]
    outlying = sum(x.weight for x in groups) - sum(x.weight for x in niches)
    if outlying > _MOST_OUTLYING * n:
        groups = niches
    if niches or any(group.depth <= _SHALLOW for group in groups):
        # These rows have stretched the scales and axes, so start again without them.
        left_out = np.zeros(n, bool)
        left_out[np.concatenate([group.rows for group in groups])] = True
        weights = without(prepared.weights, left_out)
        weights /= weights.mean()
        prepared.variables = prepared.reweighted(weights)
        del tree  # This frees the old coordinates before the new ones are made.
        factors, tree = build(weights)
    if n_components == "auto" and prepared.scale:
        counted = tree.weights
        rescaled = scale_within_groups(prepared.variables, prepared.clustered, tree)
        for j, number in rescaled.items():
            prepared.variables[j] = number
            why = "its values form separate groups, so it has more weight"
            prepared.choices.append((number.name, Action.SCALED, why))
        if rescaled:
            del tree
            factors, tree = build(counted)
    if n_components == "auto":
        why = "it is hardly related to other columns, so it has almost no effect"
        prepared.choices += [(name, Action.MUTED, why) for name in factors.muted()]
    return factors, tree, niches


def _as_counts(k: Any, n: int) -> tuple[int | None, tuple[int, int]]:
    """Return the k that was asked for, if any, and the range to choose from."""
    if not isinstance(k, tuple | list | range):
        return None if k is None else as_count(k, "k", 1, n), USUAL_COUNTS
    is_pair = len(k) == 2 and not isinstance(k, range)
    given = [as_count(count, "k", 2) for count in k[: n + 1]]
    if (
        not given
        or given != sorted(given)
        or not (is_pair or set(np.diff(given)) <= {1})
    ):
        raise ValueError(
            "k must be a count, a pair such as (3, 6) or a range such as range(3, 7), "
            f"not {k!r}."
        )
    least, most = as_count(given[0], "k", 2, n), min(given[-1], n)
    return (least, USUAL_COUNTS) if least == most else (None, (least, most))


def _as_share(share: Any) -> float:
    is_number = isinstance(share, Real) and not isinstance(share, bool)
    if not is_number or not 0 <= share < 0.5:
        raise ValueError(
            f"min_share must be from 0 to under 0.5, as 0.03 is for 3%, not {share!r}."
        )
    return float(share)


def _as_switch(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def _as_deviations(outliers: Any) -> float | None:
    if outliers is None:
        return None
    is_number = isinstance(outliers, Real) and not isinstance(outliers, bool)
    if not is_number or not 0 < outliers < math.inf:
        raise ValueError(
            "outliers must be a positive number of standard deviations, or None, "
            f"not {outliers!r}."
        )
    return float(outliers)
