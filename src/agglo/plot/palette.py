"""The colour of each cluster, the same in every plot."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from agglo.tree.labellings import find_missing

# Six of Okabe and Ito's colours for colour-blind readers, then four of Paul Tol's.
PALETTE = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#d55e00",
    "#004488",
    "#ddcc77",
    "#882255",
    "#661100",
)
# For anything that belongs to no cluster: the top of a tree, noise, a missing label.
NEUTRAL = "#777777"
# For a missing value in a heatmap or a strip.
MISSING = "#9e9e9e"
# The palette is repeated: first mixed with white, and then mixed with black.
_ROUNDS = ((0, 0.0), (255, 0.5), (0, 0.45))
CLUSTER_COLORS = len(PALETTE) * len(_ROUNDS)


def cluster_color(label: int) -> str:
    """Return the colour of a cluster, or grey for a negative label.

    The first 10 colours are `PALETTE`. The next 10 are lighter versions, and the 10
    after those are darker versions. After 30, the colours repeat.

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


def check_labels(values: np.ndarray, n: int, name: str) -> None:
    """Raise ValueError unless there is one label for each of `n` rows."""
    if values.shape != (n,):
        raise ValueError(
            f"{name} must have {n} values, one for each row or column it describes, "
            f"but has shape {values.shape}."
        )


def as_groups(labels: ArrayLike, n: int, name: str, first_color: int = 0) -> Groups:
    """Read a label for each of `n` rows, by position.

    Whole numbers are clusters, and keep their own colours. Other labels are
    sorted, and get the palette's colours, starting at `first_color`. Missing labels are
    grey.
    """
    values = np.asarray(labels)
    check_labels(values, n, name)
    missing = find_missing(values)
    present = values[~missing]
    if present.dtype.kind == "O":
        numeric = all(isinstance(value, Real) for value in present)
        present = np.array([value if numeric else str(value) for value in present])
    levels = np.unique(present)
    if levels.dtype.kind in "iuf" and all(map(float.is_integer, map(float, levels))):
        names = [str(int(level)) for level in levels]
        colors = [cluster_color(level) for level in levels]
    elif levels.dtype.kind == "f" and len(levels) > CLUSTER_COLORS:
        raise ValueError(
            f"{name} holds {len(levels):,} different fractions, which are measurements "
            "rather than groups. Bin them first."
        )
    else:
        names = [str(level) for level in levels]
        colors = [cluster_color(first_color + index) for index in range(len(names))]
    codes = np.full(n, len(levels))
    codes[~missing] = np.searchsorted(levels, present)
    if missing.any():
        names, colors = [*names, "missing"], [*colors, NEUTRAL]
    return Groups(codes, names, colors)
