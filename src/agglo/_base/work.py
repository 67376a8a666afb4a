"""Set up the threads and the progress bar of one call."""

import os
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from agglo._base.checks import as_count
from agglo._base.limits import allowed_cores
from agglo._core.runtime.threads import Team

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
    """A tqdm bar that appears only once the work has proved slow."""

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


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


def start_team(label: str, n_jobs: int | None, progress: bool | None) -> Team:
    """Return the team for one call, to be used in a `with` statement.

    `progress` is None for a bar after two seconds on a terminal or in a notebook,
    True for one in any case, and False for none.
    """
    wanted = progress is None or progress
    return Team(count_threads(n_jobs), _Bar(label, bool(progress)) if wanted else None)


def map_columns(call: Callable[[Any], Any], columns: Iterable[Any], rows: int) -> list:
    """Apply a function to each column, on every core if they have many `rows`."""
    if rows < _FEWEST_SHARED_ROWS:
        return list(map(call, columns))
    results = list(columns)
    errors: dict[int, Exception] = {}

    def apply(j: int) -> None:
        try:
            results[j] = call(results[j])
        except Exception as error:
            errors[j] = error

    with Team(allowed_cores()) as team:
        team.each(apply, len(results))
    if errors:
        # The leftmost column's, whichever thread met an error first.
        raise errors[min(errors)]
    return results


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (loads the BLAS that the kernels call)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _SerialBlas(AbstractContextManager):
    """Holds BLAS to one thread while any of our teams is calling it.

    The limit is the whole process's, so overlapping calls share it, and the
    last to leave restores it.
    """

    def __init__(self) -> None:
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self.lock, self.users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self.lock:
            if self.users == 0:
                self.limit = _blas().limit(limits=1)
            self.users += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.users -= 1
            if self.users == 0:
                self.limit.restore_original_limits()


serial_blas = _SerialBlas()
