"""Threads for calls into NumPy, Arrow and the kernels, which release the GIL."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any


def in_background(call: Callable[..., Any], *arguments: Any) -> Future:
    """Start a call on its own thread, which Ctrl-C does not wait for."""
    pool = ThreadPoolExecutor(1)
    future = pool.submit(call, *arguments)
    pool.shutdown(wait=False)
    return future


def interruptibly(call: Callable[..., Any], *arguments: Any) -> Any:
    """Return the result of a call that may spend seconds in LAPACK, deaf to Ctrl-C."""
    return in_background(call, *arguments).result()
