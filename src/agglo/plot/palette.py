"""The colour of each cluster, the same in every plot."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

# Six of Okabe and Ito's colours for colour-blind readers, then four of Paul Tol's.
PALETTE = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#d55e00",
    "#332288",
    "#ddcc77",
    "#882255",
    "#117733",
)
# For what belongs to no cluster: the top of a tree, or noise.
NEUTRAL = "#777777"
# Later rounds of the palette are mixed with white, then with black.
_ROUNDS = ((0, 0.0), (255, 0.5), (0, 0.45))


def cluster_color(label: int) -> str:
    """Return the colour of a cluster, or grey for a negative label.

    The first 10 are `PALETTE`. Lighter and darker rounds follow, and after 30
    the colours repeat.

    Examples
    --------
    >>> cluster_color(1)
    '#e69f00'
    """
    if label < 0:
        return NEUTRAL
    turn, index = divmod(int(label), len(PALETTE))
    toward, share = _ROUNDS[turn % len(_ROUNDS)]
    channels = bytes.fromhex(PALETTE[index][1:])
    return "#" + bytes(round(c + (toward - c) * share) for c in channels).hex()


class Groups(NamedTuple):
    """A labelling, ready to draw."""

    codes: np.ndarray  # each row's position in `names`
    names: list[str]
    colors: list[str]

    def captions(self) -> list[str]:
        """Name each group with its size."""
        sizes = np.bincount(self.codes)
        return [caption(*pair) for pair in zip(self.names, sizes, strict=True)]


def caption(name: Any, size: float) -> str:
    """Name a group with its size, for a legend."""
    return f"{name} (n = {size:,.10g})"


def as_groups(labels: ArrayLike, n: int, name: str, first_color: int = 0) -> Groups:
    """Read a label for each of `n` rows, by position.

    Whole numbers are clusters, and keep their own colours. Other labels are
    sorted, and take the palette from `first_color` on.
    """
    values = np.asarray(labels)
    if values.shape != (n,):
        raise ValueError(
            f"{name} must have {n} values, one for each row or column it describes, "
            f"but has shape {values.shape}."
        )
    if values.dtype.kind == "O":
        values = np.array([str(value) for value in values])
    levels, codes = np.unique(values, return_inverse=True)
    if values.dtype.kind in "iuf" and all(map(float.is_integer, map(float, levels))):
        numbers = [int(level) for level in levels]
        return Groups(codes, list(map(str, numbers)), list(map(cluster_color, numbers)))
    names = [str(level) for level in levels]
    colors = [cluster_color(first_color + index) for index in range(len(names))]
    return Groups(codes, names, colors)
