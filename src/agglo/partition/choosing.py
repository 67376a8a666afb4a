"""The rule by which `mixed` and `segment` choose the number of clusters."""

import numpy as np
from numpy.typing import ArrayLike

from agglo.tree import Suggestion, suggest_k

_MOST_CHOSEN = 8
# A split is plain if it gains this many times what the next one does. Halving one
# uniform group gains 8 times as much, and one normal group less than 6 times.
_PLAIN = 10
# Short of that, a split stands out if it gains this many times what the next does.
_SHARP = 4


def choose_k(
    Z: ArrayLike, total_weight: float | None = None, leaf_inertia: float = 0.0
) -> Suggestion:
    """Choose from 2 to 8 clusters of a Ward tree, as `mixed` does.

    The choice is the k from 3 up with the least W(k) / W(k - 1), where W is the
    inertia within clusters. That ratio leans toward 2, so 2 is taken only where the
    data plainly has two groups: its ratio is the least, its split gains ten times
    what the next does, and no later split stands out in that way.

    The ratio also stops early where some groups lie much farther apart than others.
    So the choice moves on to the last split that gains ten times what the next does,
    and from there to the one with the greatest such factor, if that is above four.

    Parameters
    ----------
    Z : array_like, shape (n - 1, 4)
        A Ward tree.
    total_weight, leaf_inertia : float, optional
        As for `agglo.suggest_k`.

    Returns
    -------
    Suggestion
        The chosen `k`, and the `evidence` for each candidate.

    Examples
    --------
    >>> import agglo
    >>> rows = np.random.default_rng(0).normal(size=(200, 3))
    >>> rows[:100] += 8
    >>> choose_k(agglo.linkage(rows, "ward")).k
    2
    """
    evidence = suggest_k(
        Z,
        "inertia",
        2,
        _MOST_CHOSEN,
        total_weight=total_weight,
        leaf_inertia=leaf_inertia,
    ).evidence
    counts, ratios = evidence["k"], evidence["ratio"]
    heights = np.asarray(Z)[::-1, 2]
    after = np.append(heights[1:], heights[-1] * 0)[: len(counts)]
    # Gains are in proportion to the squares of the heights.
    with np.errstate(all="ignore"):
        drops = np.nan_to_num(np.square(heights[: len(counts)] / after))
    plain = drops > _PLAIN
    if len(counts) == 1 or (plain[0] and not plain[1:].any() and ratios.argmin() == 0):
        return Suggestion(2, "inertia", evidence)
    best = max([1 + ratios[1:].argmin(), *np.flatnonzero(plain)])
    if drops[best:].max() > _SHARP:
        best += drops[best:].argmax()
    return Suggestion(int(counts[best]), "inertia", evidence)
