"""Measure time and peak memory, check results, and print ratios to peers."""

import gc
import re
import statistics
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
from numpy.testing import assert_equal

# A call is repeated until this much time is spent, and its best time counts.
BUDGET_SECONDS = 0.7
# A shorter call than this runs at least twice, because a first run is often slow.
ONCE_SECONDS = 2
# Pools of BLAS and OpenMP threads spin for a while after a call.
SETTLE_SECONDS = 0.1


@dataclass
class Measurement:
    seconds: float
    extra_bytes: float
    result: Any

    def __str__(self) -> str:
        return f"{_show(self.seconds)}, {self.extra_bytes / 1e6:,.0f} MB"

    def against(self, peer: str, seconds: float) -> str:
        """Give the time of a peer that timed itself, and its ratio to this time."""
        return f"{peer} {_show(seconds)}: **{seconds / self.seconds:.3g}x**"


def _show(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def _extra_peak(call: Callable[[], Any]) -> tuple[float, Any]:
    """Return the growth of the resident set at its peak (Linux only, else NaN)."""
    counter = Path("/proc/self/clear_refs")
    if not counter.exists():
        return float("nan"), call()
    with suppress(AttributeError):  # make glibc return freed pages first
        import ctypes

        ctypes.CDLL(None).malloc_trim(0)
    counter.write_text("5", encoding="ascii")  # resets the peak resident set size
    before = psutil.Process().memory_info().rss
    result = call()
    status = Path("/proc/self/status").read_text(encoding="utf-8")
    return max(int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 - before, 0), result


def measure(call: Callable[[], Any], budget: float = BUDGET_SECONDS) -> Measurement:
    """Return the best time of `call`, and the memory and result of its first run."""
    times: list[float] = []

    def timed() -> Any:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
        return result

    gc.collect()
    time.sleep(SETTLE_SECONDS)
    extra, result = _extra_peak(timed)
    deadline = time.perf_counter() + budget - times[0]
    runs = 2 if times[0] < ONCE_SECONDS else 1
    while time.perf_counter() < deadline or len(times) < runs:
        timed()
    return Measurement(min(times), extra, result)


def check_equal(peer: str, ours: Any, theirs: Any) -> None:
    """A `check` for `Bench.compare`, where the results must be exactly equal."""
    assert_equal(ours, theirs, err_msg=peer)


class Bench:
    """The table of one suite."""

    def __init__(self, title: str, quick: bool, only: str, alone: bool) -> None:
        self.quick, self.only, self.alone = quick, only, alone
        print(f"\n## {title}\n\n| Work | agglo | Peers: ratio |\n|---|---|---|")

    def size(self, full: int, quick: int) -> int:
        """Choose a size by the mode."""
        return quick if self.quick else full

    def wants(self, work: str) -> bool:
        """Say whether a row is selected, so that its set-up can be skipped."""
        return re.search(self.only, work) is not None

    def compare(
        self,
        work: str,
        ours: Callable[[], Any],
        peers: dict[str, Callable[[], Any]],
        check: Callable[[str, Any, Any], None],
    ) -> dict[str, Measurement]:
        """Print one row; return its measurements, by "agglo" and the peers' names.

        `check(peer's name, our result, its result)` raises if ours is wrong.
        """
        if not self.wants(work):
            return {}
        row = {"agglo": (mine := measure(ours))}
        cells = []
        for name, call in {} if self.alone else peers.items():
            row[name] = theirs = measure(call)
            check(name, mine.result, theirs.result)
            ratio = theirs.seconds / mine.seconds
            cells.append(f"{name} {theirs}: **{ratio:.3g}x**")
        print(f"| {work} | {mine} | {'; '.join(cells)} |", flush=True)
        return row

    def note(self, work: str, text: str) -> None:
        """Print a row that holds a derived figure."""
        print(f"| {work} | {text} | |", flush=True)

    def summarise(self, work: str, ratios: Iterable[float]) -> None:
        """Print the geometric mean and the least of some ratios."""
        if values := list(ratios):
            mean = statistics.geometric_mean(values)
            self.note(work, f"geometric mean **{mean:.3g}x**, least {min(values):.3g}x")
