"""Threads for calls into NumPy, Arrow and the kernels, which release the GIL."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from agglo._base.limits import allowed_cores

# On shorter columns, threads mostly wait for the GIL.
_FEWEST_ROWS = 30_000


def map_columns(call: Callable[[Any], Any], columns: Iterable[Any], rows: int) -> list:
    """Apply a function to each column, on every core if they have many `rows`."""
    if rows < _FEWEST_ROWS:
        return list(map(call, columns))
    with ThreadPoolExecutor(allowed_cores()) as pool:
        return list(pool.map(call, columns))


def in_background(call: Callable[..., Any], *arguments: Any) -> Future:
    """Start a call on its own thread, which Ctrl-C does not wait for."""
    pool = ThreadPoolExecutor(1)
    future = pool.submit(call, *arguments)
    pool.shutdown(wait=False)
    return future


def interruptibly(call: Callable[..., Any], *arguments: Any) -> Any:
    """Return the result of a call that may spend seconds in LAPACK, deaf to Ctrl-C."""
    return in_background(call, *arguments).result()
