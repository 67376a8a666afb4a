"""What some platforms lack: forks, timers, file modes, and x86-64 SciPy's rounding."""

import os
import platform
import signal
from contextlib import contextmanager

import pytest

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs modes and links")
# SciPy's Arm wheels fuse multiplications with additions, which changes their ties.
# scikit-learn's do the same for Ward's method on a graph.
# tests/linkage/test_stored.py has the x86-64 results for those machines.
IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
needs_x86_scipy = pytest.mark.skipif(not IS_X86, reason="needs x86-64 SciPy's rounding")


@contextmanager
def interrupted_after(cpu_seconds):
    """Press Ctrl-C after this CPU time, and yield the exception that ends the block."""
    if not hasattr(signal, "setitimer"):
        pytest.skip("needs timers")
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, cpu_seconds)
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            yield caught
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
