"""Set up the threads and the progress bar of one call."""

import sys
from collections.abc import Callable, Iterable
from typing import Any

from agglo._base.checks import as_count
from agglo._base.limits import allowed_cores
from agglo._core.runtime.threads import Team

# By default, a progress bar appears after this time.
_QUIET_SECONDS = 2.0
# On shorter columns, threads mostly wait for the GIL.
_FEWEST_SHARED_ROWS = 30_000


def count_threads(n_jobs: int | None) -> int:
    """Read `n_jobs`: None and -1 mean every allowed core, -2 all but one."""
    if n_jobs is None:
        return allowed_cores()
    if (count := as_count(n_jobs, "n_jobs", -1024, 1024)) == 0:
        raise ValueError("n_jobs must not be 0. Pass None to use every allowed core.")
    return count if count > 0 else max(allowed_cores() + 1 + count, 1)


class _Bar:
    """A tqdm bar that appears only if the work is slow."""

    def __init__(self, label: str, forced: bool) -> None:
        self.label, self.forced = label, forced
        self.bar: Any = None

    def show(self, done: float, seconds: float) -> None:
        if self.bar is None:
            if not self.forced and (seconds < _QUIET_SECONDS or not _is_watched()):
                return
            from tqdm.auto import tqdm

            layout = "{l_bar}{bar}| {elapsed}<{remaining}"
            self.bar = tqdm(
                desc=self.label, total=1, initial=done, leave=False, bar_format=layout
            )
        self.bar.update(min(done, 1) - self.bar.n)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()


def stderr_is_terminal() -> bool:
    """Say whether stderr is a terminal. It may be None, closed or only writable."""
    try:
        return sys.stderr.isatty()
    except (AttributeError, ValueError):
        return False


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or stderr_is_terminal()


def start_team(label: str, n_jobs: int | None, progress: bool | None) -> Team:
    """Return the team for one call, to be used in a `with` statement.

    If `progress` is None, a bar appears after two seconds, on a terminal or in a
    notebook. True always shows a bar, and False never does.
    """
    wanted = progress is None or progress
    return Team(count_threads(n_jobs), _Bar(label, bool(progress)) if wanted else None)


class Step:
    """The bar of a team that does one step of another team's work.

    It moves that team's bar from `start` to `stop`, so that bar never goes back.
    """

    def __init__(self, whole: Team, start: float = 0, stop: float = 0) -> None:
        self.whole, self.start, self.stop = whole, start, stop

    def show(self, done: float, seconds: float) -> None:
        self.whole.report(self.start + done * (self.stop - self.start))

    def close(self) -> None:
        pass


def map_columns(call: Callable[[Any], Any], columns: Iterable[Any], rows: int) -> list:
    """Apply a function to each column, on every core if they have many `rows`."""
    if rows < _FEWEST_SHARED_ROWS:
        return list(map(call, columns))
    results = list(columns)

    def apply(j: int) -> None:
        results[j] = call(results[j])

    with Team(allowed_cores()) as team:
        team.each(apply, len(results))
    return results
