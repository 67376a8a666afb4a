"""Linkage of given distances, some of which are +inf.

The matrix kernels use infinity to mark unused entries. So each +inf is replaced by a
finite *stand-in*. It is so large that any mean that includes it is above every true
distance. The merges at such heights are dropped afterwards.
"""

import numpy as np

from agglo._base.infinite import quoting, with_stand_in
from agglo._base.limits import require_memory
from agglo._base.observations import Observations
from agglo._core.linkage.forests import join_parts
from agglo._core.runtime.threads import Team
from agglo.builders.plan import make_plan
from agglo.builders.problem import Problem
from agglo.builders.run import run

# The stand-in is over 2 ** _BITS times any distance. In average linkage, one pair's
# share of a mean is at least 2 ** -270, since weights may differ by 1e30. With a larger
# stand-in, ordinary distances would need scaling.
_BITS = 300


def merge(problem: Problem, algorithm: str, team: Team) -> tuple[np.ndarray, int]:
    """Return all merges, with heights times 2 ** exponent, and the exponent."""
    given, method = problem.given, problem.method
    copy, bound, shift = with_stand_in(given, _BITS)
    with np.errstate(over="ignore", under="ignore"):
        top = float(np.ldexp(problem.max_height, shift))
    finite = problem._replace(given=copy, max_height=top)
    with quoting(given):
        merges, exponent = run(finite, make_plan(finite, algorithm, team), team)[:2]
    kept = merges[merges[:, 2] <= np.ldexp(bound, exponent)]
    exponent += shift
    # Weighted linkage halves a pair's share at each merge on either side.
    if method.averages and not method.uses_sizes and 2 * _depth(kept, given.n) >= _BITS:
        kept, exponent = _weighted_by_chain(copy, bound, team), shift
    merges[: len(kept)] = kept
    join_parts(merges, len(kept), team)
    return merges, exponent


def _depth(merges: np.ndarray, n: int) -> int:
    """Return the largest number of merges above any observation."""
    parent, depth = list(range(n)), [0] * n
    in_order = merges[np.argsort(merges[:, 2], kind="stable"), :2]
    for a, b in in_order.astype(int).tolist():
        while parent[a] != a:
            parent[a] = a = parent[parent[a]]
        while parent[b] != b:
            parent[b] = b = parent[parent[b]]
        parent[a], depth[b] = b, max(depth[a], depth[b]) + 1
    return max(depth)


def _weighted_by_chain(given: Observations, bound: float, team: Team) -> np.ndarray:
    """Return the finite merges, by a nearest-neighbour chain with true infinities."""
    from scipy.spatial.distance import squareform

    n = given.n
    job = f"Weighted linkage of {n:,} observations with infinite distances"
    require_memory(17 * n * n, job, 'Use "average".')
    if given.values.ndim == 1:
        square = squareform(given.values)
    else:
        square = np.triu(given.values, 1)
        square += square.T
    square.clip(0, out=square)[square > bound] = np.inf
    np.fill_diagonal(square, np.inf)
    merges: list[tuple[int, int, float, int]] = []
    for first in range(n):
        chain = [first]
        while chain:
            nearest = int((row := square[chain[-1]]).argmin())
            if row[nearest] == np.inf:
                chain.pop()
            elif len(chain) == 1 or row[nearest] < row[chain[-2]]:
                chain.append(nearest)
            else:
                a, b = sorted((chain.pop(), chain.pop()))
                merges.append((a, b, square[a, b], 0))
                square[b] = square[:, b] = (square[a] + square[b]) / 2
                square[a] = square[:, a] = np.inf
                team.report(len(merges) / n)
    return np.array(merges).reshape(-1, 4)
