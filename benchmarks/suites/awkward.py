"""`linkage` on awkward families of tables, to find inputs that are unusually slow."""

import time
from collections.abc import Callable
from functools import partial

import fastcluster
import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

import agglo
from benchmarks.families import HELD_OUT, TUNING, draw
from benchmarks.harness import Bench
from benchmarks.trees import METHODS, VECTOR_METHODS, check_against, check_by_definition

HALVES = {"tuning": TUNING, "held out": HELD_OUT}
# SciPy is the slower peer by far, and is run only up to this size.
SCIPY_ROWS = 3000


def _time(call: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    """Return the best time of up to seven runs. There are thousands of such calls."""
    times: list[float] = []
    while len(times) < 7 and sum(times) < 0.03:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def _ratios(X: np.ndarray) -> dict[tuple[str, str], tuple[float, float]]:
    """By form and method: the best peer's time over ours; ours over the matrix's."""
    n, ratios = len(X), {}
    pdist_time, y = _time(partial(pdist, X))
    for method in METHODS:
        matrix_time, exact = _time(
            partial(agglo.linkage, y, method, algorithm="matrix")
        )
        peer = _time(partial(fastcluster.linkage, y, method))[0]
        if n <= SCIPY_ROWS:
            seconds, Z = _time(partial(hierarchy.linkage, y, method))
            check_against("SciPy", exact, Z)
            peer = min(peer, seconds)
        seconds, Z = _time(partial(agglo.linkage, y, method))
        check_against("SciPy", Z, exact)
        ratios["distances", method] = peer / seconds, seconds / matrix_time

        peer += pdist_time  # which is what both peers' `linkage` does with rows
        if method in VECTOR_METHODS and X.shape[1] < 20:
            peer = min(peer, _time(partial(fastcluster.linkage_vector, X, method))[0])
        matrix_time = _time(partial(agglo.linkage, X, method, algorithm="matrix"))[0]
        seconds, Z = _time(partial(agglo.linkage, X, method))
        if n <= 2000 or method in ("complete", "average", "weighted", "ward"):
            check_against("SciPy", Z, exact)
        elif method == "single":
            np.testing.assert_allclose(Z[:, 2], exact[:, 2], rtol=1e-9)
        elif not np.allclose(Z, exact, rtol=1e-9, atol=0):  # ties may go another way
            check_by_definition(Z, X, method)
        ratios["rows", method] = peer / seconds, seconds / matrix_time
    return ratios


def _beside_peers(bench: Bench, half: str, n: int) -> None:
    title, all_ratios = f"{half}, n = {n:,}", []
    for name in HALVES[half]:
        if bench.wants(work := f"{title}, {name}"):
            ratios = _ratios(draw(name, n))
            all_ratios += ratios.values()
            slowest = min(ratios, key=lambda case: ratios[case][0])
            furthest = max(ratios, key=lambda case: ratios[case][1])
            bench.note(
                work,
                f"least {ratios[slowest][0]:.2f}x the peers {slowest}; at most "
                f"{ratios[furthest][1]:.2f}x the matrix's time {furthest}",
            )
    if all_ratios:
        speeds, times = np.transpose(all_ratios)
        bench.summarise(f"{title}, against the faster peer", speeds)
        bench.note(
            f"{title}, of {len(speeds)} cases",
            f"{np.sum(speeds < 2)} under 2x the peers; {np.sum(times > 1.5)} over 1.5x "
            f"the matrix's time, at most {times.max():.2f}x",
        )


def _beside_uniform(bench: Bench, half: str, n: int) -> None:
    title, uniform, all_ratios = f"{half}, n = {n:,}", {}, []
    for name in HALVES[half]:
        d = draw(name, 100).shape[1]
        if d not in (2, 3) or not bench.wants(work := f"{title}, {name}"):
            continue
        X, ratios = draw(name, n), {}
        for method in METHODS:
            if d == 3 and method in ("average", "weighted"):  # these are quadratic
                continue
            if (d, method) not in uniform:
                U = np.random.default_rng(0).random((n, d))
                call = partial(agglo.linkage, U, method)
                uniform[d, method] = min(_time(call)[0], _time(call)[0])
            seconds, Z = _time(partial(agglo.linkage, X, method))
            check_by_definition(Z, X, method)
            ratios[method] = seconds / uniform[d, method]
        all_ratios += ratios.values()
        worst = max(ratios, key=ratios.__getitem__)
        bench.note(work, f"at most {ratios[worst]:.2f}x uniform rows' time ({worst})")
    if all_ratios:
        over = np.sum(np.array(all_ratios) > 3)
        text = f"{over} over 3x uniform rows' time, at most {max(all_ratios):.2f}x"
        bench.note(f"{title}, of {len(all_ratios)} cases", text)


def run(bench: Bench) -> None:
    for half in HALVES:
        for n in (1000, 3000, 10_000)[: bench.size(3, 1)]:
            _beside_peers(bench, half, n)
        _beside_uniform(bench, half, bench.size(200_000, 5000))
