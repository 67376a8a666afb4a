"""Find the best split of a node in a decision tree with two classes.

scikit-learn does the same, but importing it takes longer than finding all the rules.
"""

import numpy as np

# Columns are searched in blocks of this many values, which fit in the CPU's cache.
_BLOCK_VALUES = 2**15


def best_split(
    ranks: np.ndarray, inside: np.ndarray, weights: np.ndarray, least: int
) -> tuple[int, int] | None:
    """Return the column, and the highest rank on the left; or None if nothing helps.

    `ranks` has a row for each column. The split lowers the Gini impurity of `inside`
    the most (Breiman et al. 1984), and leaves at least `least` rows on each side. In a
    tie, the first column and the lowest rank win.
    """
    d, n = ranks.shape
    if n < 2 * least or inside.all() or not inside.any():
        return None
    shares = weights / weights.sum()
    residuals = shares * (inside - shares[inside].sum())
    # The positions at which the last row on the left, and the next row, may be.
    last, following = slice(least - 1, n - least), slice(least, n - least + 1)
    best, most, step = None, 0.0, max(_BLOCK_VALUES // n, 1)
    for first in range(0, d, step):
        block = ranks[first : first + step]
        order = block.argsort(axis=1, kind="stable")  # a radix sort, for small types
        ordered = np.sort(block, axis=1, kind="stable")
        left = shares.take(order).cumsum(axis=1)[:, last]
        balance = left * (1 - left)
        is_allowed = (ordered[:, last] != ordered[:, following]) & (balance > 0)
        # The decrease in impurity is twice the variance between the two sides.
        sums = residuals.take(order).cumsum(axis=1)[:, last]
        gains = sums * sums * is_allowed / balance.clip(np.finfo(float).tiny)
        column, position = divmod(int(gains.argmax()), gains.shape[1])
        if gains[column, position] > most:
            most = gains[column, position]
            best = first + column, int(ordered[column, least - 1 + position])
    return best
