"""How many rows a weighted table stands for. Its weights have a mean of 1."""

import numpy as np

# Rows lighter than this hold under a thousandth of the weight between them.
_NEGLIGIBLE = 1e-3


def weight_of_a_row(weights: np.ndarray | None) -> float:
    """Return the weight that counts as one row, wherever a rule asks for so many rows.

    Negligible rows are not counted, so the rules are those of the table without them.
    """
    if weights is None:
        return 1.0
    return len(weights) / np.count_nonzero(weights >= _NEGLIGIBLE)


def effective_size(weights: np.ndarray | None, n: int) -> float:
    """Return how many equal rows would give means as precise (Kish 1965)."""
    return (
        n if weights is None else float(weights.sum() ** 2 / np.square(weights).sum())
    )
