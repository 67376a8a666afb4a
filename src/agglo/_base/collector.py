"""Postpone Python's full garbage collections while a call makes many objects."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# The largest threshold that the collector accepts.
_NEVER = 2**31 - 1


@contextmanager
def no_full_collections() -> Iterator[None]:
    """Use this around a loop that makes many containers, and keeps them all.

    Each full collection would scan all of them again, and Ctrl-C cannot stop it. The
    short collections of new objects go on as usual.
    """
    before = gc.get_threshold()
    if before[2] == _NEVER:  # set by another thread, which will restore it
        yield
        return
    try:
        gc.set_threshold(*before[:2], _NEVER)
        yield
    finally:
        gc.set_threshold(*before)
