"""How many rows a weighted table stands for. Its weights have a mean of 1."""

import numpy as np

# Rows lighter than this together have under a thousandth of the weight.
_NEGLIGIBLE = 1e-3
# A weight must be above zero. At this one, a row a thousand deviations out adds a
# thousandth of a usual row's inertia.
_LEFT_OUT = 1e-9


def weight_of_a_row(weights: np.ndarray | None) -> float:
    """Return the weight that counts as one row, in rules that need a number of rows.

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


def draw_rows(weights: np.ndarray | None, n: int, most: int) -> np.ndarray:
    """Return at most `most` rows, spread evenly over the weight. Some may repeat."""
    if weights is None and n <= most:
        return np.arange(n)
    count = min(most, round(n / weight_of_a_row(weights)))
    places = np.arange(count) + 0.5
    if count == most:
        # A fixed step could match a repeating pattern in the order of the rows.
        places += np.random.default_rng(0).uniform(-0.5, 0.5, count)
    places *= n / count
    if weights is None:
        return places.astype(np.intp)
    return np.searchsorted(np.cumsum(weights), places).clip(max=n - 1)


def without(weights: np.ndarray | None, left_out: np.ndarray) -> np.ndarray:
    """Return weights under which the flagged rows get a label, but change nothing."""
    light = np.where(left_out, _LEFT_OUT, 1.0)
    return light if weights is None else light * weights
