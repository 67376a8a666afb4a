"""`segment`: check the arguments, then prepare, reduce and build the tree."""

import math
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from agglo._base.checks import as_count
from agglo.partition.options import as_seed
from agglo.segmentation.famd.factors import Factors, fit_factors
from agglo.segmentation.hcpc.hierarchy import (
    MOST_EXACT_ROWS,
    Hierarchy,
    build_hierarchy,
)
from agglo.segmentation.hcpc.separation import SeparatedGroups, find_separated
from agglo.segmentation.prepare.actions import Action
from agglo.segmentation.prepare.preparation import Preparation, prepare
from agglo.segmentation.result import Fit, Segmentation
from agglo.tables.arguments import as_table

# From pandas 3, an edit to the caller's table cannot reach a shallow copy.
_COPIES_ON_WRITE = int(pd.__version__.split(".")[0]) >= 3


def segment(
    table: Any,
    k: int | None = None,
    *,
    columns: Any = None,
    supplementary: Any = None,
    n_components: int | str | None = "auto",
    scale: bool = True,
    outliers: float | None = 3.0,
    consolidate: bool = True,
    weights: Any = None,
    random_state: Any = 0,
) -> Segmentation:
    """Split the rows of a raw table into explained, reusable segments.

    Parameters
    ----------
    table : DataFrame, or anything that converts to one
        Numbers, categories, booleans and dates, with or without missing values.
        Identifiers, free text and constants are set aside. The result's `choices`
        lists all that was done.
    k : int, optional
        The number of segments; by default, chosen from 2 to 8.
    columns : list, optional
        Cluster on these alone. A number named here is never taken for an identifier.
    supplementary : list, optional
        Columns to describe, but not to cluster on.
    n_components : "auto", int or None
        How many leading axes to cluster on; None keeps all. ``"auto"`` keeps 95% of
        the variance, having left out what categories hold that goes with nothing else.
        It also rescales the numbers if noise would hide groups that they plainly show.
    scale : bool
        Whether to standardise numbers. If False they are only centred.
    outliers : float or None
        Flag rows with a number beyond this many standard deviations. A few wild
        values are also capped, and very rare levels pooled. None does none of this.
    consolidate : bool
        Whether to improve the tree's cut with k-means.
    weights : array_like or str, optional
        Positive row weights, or the name of their column. A Series is matched with
        the table by its index.
    random_state : int, numpy.random.Generator or None
        Seeds the mixed method, and the rows that are held out to test the rules.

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
    table = as_table(table).copy(deep=not _COPIES_ON_WRITE)
    if len(table) < 2:
        raise ValueError(f"table needs at least two rows, but has {len(table)}.")
    if k is not None:
        k = as_count(k, "k", 1, len(table))
    if isinstance(n_components, str) and n_components != "auto":
        raise ValueError(
            f'n_components must be "auto", a count or None, not {n_components!r}.'
        )
    # scikit-learn, which grows the rules, takes 32 bits.
    seed = as_seed(random_state) % 2**32
    consolidate = _as_switch(consolidate, "consolidate")
    prepared = prepare(
        table,
        columns,
        supplementary,
        weights,
        _as_switch(scale, "scale"),
        _as_deviations(outliers),
    )
    factors, tree, separated = _reduce_and_link(
        prepared, n_components, k, seed, are_chosen=columns is not None
    )
    fit = Fit(table, prepared, factors, tree, separated, consolidate, seed)
    return Segmentation(fit, k)


def _reduce_and_link(
    prepared: Preparation,
    n_components: int | str | None,
    k: int | None,
    seed: int,
    are_chosen: bool,
) -> tuple[Factors, Hierarchy, SeparatedGroups | None]:
    """Find the axes and the tree. What "auto" adds is noted in `prepared`."""
    # Standardised coordinates lose nothing that matters in half the memory.
    is_large = len(prepared.outliers) > MOST_EXACT_ROWS
    dtype = "float32" if is_large and prepared.scale else "float64"

    def build() -> tuple[Factors, Hierarchy]:
        columns, weights = prepared.clustered, prepared.weights
        factors = fit_factors(prepared.variables, columns, weights, n_components, dtype)
        rows = factors.project(columns)
        return factors, build_hierarchy(rows, prepared, k, seed)

    if n_components != "auto":
        return *build(), None
    if not are_chosen:
        prepared.drop_nested()
    factors, tree = build()
    separated = find_separated(prepared) if prepared.scale else None
    if separated and not separated.agree_with(tree):
        prepared.variables = list(map(separated.rescale, prepared.variables))
        why = f"by its deviation within the {separated.count} groups that stand apart"
        prepared.choices += [(name, Action.SCALED, why) for name in separated.narrow()]
        del tree  # and its coordinates, before the next are made
        factors, tree = build()
    why = "it goes with little else, so the kept axes hardly use it"
    prepared.choices += [(name, Action.MUTED, why) for name in factors.muted()]
    if factors.method == "MCA" and len(factors.variances) == 1:
        # k groups of levels span k - 1 axes. Further clusters are counts of matches.
        tree = replace(tree, suggestion=replace(tree.suggestion, k=2))
    return factors, tree, separated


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
