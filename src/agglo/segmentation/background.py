"""Run one call beside the caller's own work."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any


def in_background(call: Callable[..., Any], *arguments: Any) -> Future:
    """Start a call on its own thread, which Ctrl-C does not wait for."""
    pool = ThreadPoolExecutor(1)
    future = pool.submit(call, *arguments)
    pool.shutdown(wait=False)
    return future
