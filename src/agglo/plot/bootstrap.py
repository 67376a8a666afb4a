"""The stability of each cluster, against the number of clusters."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from agglo.partition.bootstrap.rows import STABLE, UNSTABLE, Stability
from agglo.plot.palette import NEUTRAL, PALETTE
from agglo.plot.style import axes_or_new, keep_inside, open_frame

# In square points: the smallest area of a dot, and the extra area for a cluster that
# has all the rows.
_LEAST_AREA, _WHOLE_AREA = 10, 260
# The share of the space between two values of k that the dots of one k may fill.
_SPREAD = 0.4


def stability(found: Stability, *, ax: Axes | None = None) -> Axes:
    """Draw each cluster's stability against k, with a line through the means.

    A dot is a cluster, and its area grows with the cluster's size. Look for the
    largest k at which all the dots are in the stable band.

    Parameters
    ----------
    found : Stability
        The result of `agglo.stability`, usually for a list of k.
    ax : matplotlib.axes.Axes, optional
        By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import agglo
    >>> from matplotlib.figure import Figure
    >>> found = agglo.stability([[0], [1], [2], [10], [11], [12]], [2, 3], n_boot=9)
    >>> stability(found, ax=Figure().add_subplot()).get_xlabel()
    'Number of clusters, k'
    """
    if not isinstance(found, Stability):
        raise ValueError("Pass the result of agglo.stability(X, k).")
    labels = found.labels.reshape(len(found.labels), -1)
    jaccard = found.jaccard if found.labels.ndim == 2 else [found.jaccard]
    ks, columns = np.unique(found.k, return_index=True)
    step = np.diff(ks).min() if len(ks) > 1 else 1
    # The dots are spread out, so that equally stable clusters do not hide each other.
    places = [k + _SPREAD * step * ((np.arange(k) + 0.5) / k - 0.5) for k in ks]
    sizes = np.concatenate([np.bincount(labels[:, j] + 1)[1:] for j in columns])

    ax = axes_or_new(ax)
    ax.axhspan(STABLE, 1.05, color=PALETTE[2], alpha=0.1, linewidth=0)
    ax.axhspan(-0.05, UNSTABLE, color=NEUTRAL, alpha=0.1, linewidth=0)
    ax.scatter(
        np.concatenate(places),
        np.concatenate([jaccard[j] for j in columns]),
        _LEAST_AREA + _WHOLE_AREA * sizes / len(labels),
        color=PALETTE[0],
        alpha=0.6,
        linewidths=0,
        label="Cluster, by size",
    )
    means = [jaccard[j].mean() for j in columns]
    ax.plot(ks, means, "_-", color=PALETTE[1], markersize=10, label="Mean")
    bands = {"stable": STABLE + 1, "doubtful": STABLE + UNSTABLE, "unstable": UNSTABLE}
    for word, twice_middle in bands.items():
        text = ax.text(1.01, twice_middle / 2, word, size="small", color="#555555")
        text.set(transform=ax.get_yaxis_transform(), va="center")
    ax.legend(loc="lower left", fontsize="small", frameon=False)
    ax.set(xlim=(ks[0] - step / 2, ks[-1] + step / 2), ylim=(-0.05, 1.05))
    ax.set(xlabel="Number of clusters, k", ylabel="Stability (mean Jaccard index)")
    ax.xaxis.set_major_locator(MaxNLocator(15, integer=True, min_n_ticks=1))
    open_frame(ax)
    keep_inside(ax)
    return ax
