"""The gain in between-cluster inertia from each additional cluster of a Ward tree."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from agglo.partition import suggest_k
from agglo.plot.palette import PALETTE
from agglo.plot.style import add_legend, axes_or_new, keep_inside, open_frame
from agglo.tree.suggest import Suggestion


def inertia(
    Z: ArrayLike | Suggestion,
    min_k: int = 2,
    max_k: int = 10,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw the gain in inertia from each additional cluster, and mark the suggested k.

    Parameters
    ----------
    Z : array_like or Suggestion
        A Ward tree, or its suggestion by the rule "inertia" or "auto".
    min_k, max_k : int
        The range of k to consider if `Z` is a tree, as in `agglo.suggest_k`.
    ax : matplotlib.axes.Axes, optional
        By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes

    Notes
    -----
    Takes O(n) time.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> Z = [[0, 1, 1.0, 2], [2, 3, 2.0, 2], [4, 5, 8.0, 4]]
    >>> ax = inertia(Z, ax=Figure().add_subplot())
    >>> [float(bar.get_height()) for bar in ax.patches]
    [8.0]
    """
    found = Z if isinstance(Z, Suggestion) else suggest_k(Z, "inertia", min_k, max_k)
    if "gain" not in found.evidence:
        raise ValueError('Pass a tree, or the result of suggest_k(Z, "inertia").')
    counts, gains = found.evidence["k"], found.evidence["gain"]
    chosen = counts == found.k
    within, between = (
        found.evidence[name][chosen][0] for name in ("within", "between")
    )

    ax = axes_or_new(ax, (6, 4))
    # The gain from separating the trees of a forest is infinite. That bar is drawn
    # higher than the others.
    is_infinite = gains == np.inf
    tallest = 1.5 * gains.max(initial=0, where=~is_infinite) or 1
    colors = np.where(chosen, PALETTE[0], "#bbbbbb")
    bars = ax.bar(counts, np.where(is_infinite, tallest, gains), color=colors)
    if is_infinite.any():
        ax.bar_label(bars, np.where(is_infinite, "infinite", ""))
    note = f"Suggested: k = {found.k}"
    if 0 < between < np.inf:
        note += f"\n{between / (within + between):.0%} of inertia is between clusters"
    add_legend(ax, [note], [PALETTE[0]], loc="upper right")
    ax.xaxis.set_major_locator(MaxNLocator(15, integer=True, min_n_ticks=1))
    ax.set(xlabel="Number of clusters, k", ylabel="Inertia gained from k - 1 clusters")
    ax.set_xlim(counts[0] - 0.7, counts[-1] + 0.7)
    ax.margins(y=0.2)
    open_frame(ax)
    keep_inside(ax)
    return ax
