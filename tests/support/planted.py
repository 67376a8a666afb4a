"""Seeded mixed tables in which well separated groups are planted."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist


def planted(seed, n, k, gaps=0.0):
    """Return a table of k groups and each row's group; the seed draws the design.

    The nearest two centres are 7 to 12 deviations apart on 2 to 8 numbers. There may
    be categories that follow the groups loosely, numbers and categories that follow
    nothing, sizes that differ up to fivefold, and a few typing slips.
    """
    rng = np.random.default_rng([seed, n, k])
    shares = rng.uniform(1, rng.choice([1, 5]), k)
    group = rng.choice(k, n, p=shares / shares.sum())
    centres = rng.normal(size=(k, rng.integers(2, 9)))
    centres *= rng.uniform(7, 12) / pdist(centres).min()
    numbers = centres[group] + rng.normal(size=(n, centres.shape[1]))
    if rng.random() < 0.3:
        numbers[rng.integers(n, size=3), 0] = 1000 * abs(numbers).max()
    table = pd.DataFrame(numbers * 10 ** rng.uniform(0, 3, numbers.shape[1]))
    table = table.add_prefix("number ")
    for j in range(rng.integers(3)):
        levels = rng.integers(2, 9)
        usual, other = rng.integers(levels, size=k)[group], rng.integers(levels, size=n)
        codes = np.where(rng.random(n) < rng.uniform(0.6, 0.95), usual, other)
        table[f"loose {j}"] = pd.Categorical(codes)
    for j in range(rng.integers(3)):
        table[f"unrelated {j}"] = pd.Categorical(
            rng.integers(rng.integers(2, 13), size=n)
        )
    for j in range(rng.choice([0, 0, 1, 2])):
        table[f"noise {j}"] = rng.normal(size=n)
    return table.mask(rng.random(table.shape) < gaps), group


def classes(seed, n, k):
    """Return a table of categories that follow k groups, and each row's group."""
    rng = np.random.default_rng([seed, n, k])
    shares = rng.uniform(1, rng.choice([1, 3]), k)
    group, table = rng.choice(k, n, p=shares / shares.sum()), {}
    for j in range(rng.integers(8, 14)):
        levels = rng.integers(3, 9)
        usual = (rng.permutation(max(k, levels)) % levels)[group]
        table[f"loose {j}"] = np.where(
            rng.random(n) < 0.8, usual, rng.integers(levels, size=n)
        )
    for j in range(rng.integers(3)):
        table[f"unrelated {j}"] = rng.integers(rng.integers(2, 13), size=n)
    return pd.DataFrame(table).astype("category"), group
