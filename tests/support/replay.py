"""Check a tree against the definition, which still works when distances tie."""

import numpy as np
from scipy.spatial.distance import pdist, squareform


def _distances(X, D, members, weights, method, new):
    """Return the distances from cluster `new` to each cluster, by the definition."""
    rows, own = members[new]
    result = {}
    for c, (others, share) in members.items():
        block = D[np.ix_(rows, others)]
        if method in ("single", "complete"):
            result[c] = block.min() if method == "single" else block.max()
        elif method in ("average", "weighted"):
            result[c] = own @ block @ share
        else:
            origin = X[rows[0]]
            shift = own @ (X[rows] - origin) - share @ (X[others] - origin)
            a, b = weights[rows].sum(), weights[others].sum()
            factor = 2 * a * b / (a + b) if method == "ward" else 1
            result[c] = np.sqrt(factor * shift @ shift)
    return result


def assert_merges_are_closest(
    Z, X, method, metric="euclidean", weights=None, max_height=np.inf
):
    """Replay Z: each row must join a closest pair, at that pair's distance.

    It must stop only when no pair is within `max_height`.
    """
    X = np.asarray(X, float)
    n = len(X)
    weights = np.ones(n) if weights is None else np.asarray(weights, float)
    D = squareform(pdist(X, metric))
    members = {i: (np.array([i]), np.ones(1)) for i in range(n)}
    current = np.full((2 * n - 1, 2 * n - 1), np.inf)
    current[:n, :n] = D
    if method == "ward":
        current[:n, :n] *= np.sqrt(2 / np.add.outer(1 / weights, 1 / weights))
    np.fill_diagonal(current, np.inf)
    noise = 1e-14 if metric in ("cosine", "correlation") else 1e-14 * np.median(D[0])
    for new, (a, b, height, count) in enumerate(Z, n):
        a, b = int(a), int(b)
        if height == np.inf:
            assert current.min() > max_height * (1 - 1e-15), f"row {new - n}"
            return
        assert height <= max_height
        for expected in current[a, b], current.min():
            assert abs(height - expected) <= 1e-9 * expected + noise, f"row {new - n}"
        (left, p), (right, q) = members.pop(a), members.pop(b)
        rows = np.concatenate([left, right])
        halved = method in ("weighted", "median")
        share = np.r_[p, q] / 2 if halved else weights[rows] / weights[rows].sum()
        members[new] = rows, share
        assert count == len(rows)
        current[[a, b]] = current[:, [a, b]] = np.inf
        for c, value in _distances(X, D, members, weights, method, new).items():
            if c != new:
                current[new, c] = current[c, new] = value


def assert_follows_updates(Z, y, method, weights=None, max_height=np.inf, noise=0):
    """Replay Z on condensed distances, by Lance and Williams's updates.

    This is quicker than `assert_merges_are_closest`, and needs no rows. Each merge must
    join a closest pair within `noise`, and only those above `max_height` are left out.
    """
    D, n = squareform(np.asarray(y, float)), len(Z) + 1
    size = np.ones(n) if weights is None else np.array(weights, float)
    if method == "ward":
        D *= np.sqrt(2 / np.add.outer(1 / size, 1 / size))
    np.fill_diagonal(D, np.inf)
    slots, counts = list(range(n)), [1] * n
    assert sorted(Z[:, :2].ravel().tolist()) == list(range(2 * n - 2))
    for step, (first, second, height, count) in enumerate(Z.tolist()):
        counts.append(counts[int(first)] + counts[int(second)])
        assert count == counts[-1]
        if height == np.inf:
            least = D.min()
            assert least == np.inf or least > max_height - 1e-9 * abs(least) - noise
            assert (Z[step:, 2] == np.inf).all()
            return
        a, b = slots[int(first)], slots[int(second)]
        assert height <= max_height
        for expected in D[a, b], D.min():
            assert abs(height - expected) <= 1e-9 * abs(height) + noise, f"row {step}"
        D[b] = D[:, b] = _updated(method, D[a], D[b], D[a, b], size[a], size[b], size)
        D[a] = D[:, a] = D[b, b] = np.inf
        size[b] += size[a]
        slots.append(b)


def _updated(method, x, y, between, a, b, others):
    if method in ("single", "complete"):
        return np.minimum(x, y) if method == "single" else np.maximum(x, y)
    if method == "ward":
        total = (a + others) * x * x + (b + others) * y * y - others * between**2
        return np.sqrt(total / (a + b + others))
    p, q = (
        (0.5, 0.5) if method in ("weighted", "median") else (a / (a + b), b / (a + b))
    )
    if method in ("average", "weighted"):
        return p * x + q * y
    return np.sqrt(p * x * x + q * y * y - p * q * between**2)
