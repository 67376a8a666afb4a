"""Run independent replicates on a team's threads."""

import threading
from collections.abc import Callable

from agglo._base.limits import has_room
from agglo._core.runtime.threads import Team

# How often the caller looks for Ctrl-C while it waits for the last replicates.
_WAIT_SECONDS = 0.05


class _Stopped(Exception):
    """A replicate was stopped, because another has failed or was interrupted."""


class _Watch:
    """A replacement for a replicate's progress bar, so it is called regularly.

    Only the main thread sees Ctrl-C. This is how the other threads learn of it.
    """

    def __init__(self, team: Team) -> None:
        self.has_failed = False
        self.team, self.caller = team, threading.get_ident()

    def show(self, done: float, seconds: float) -> None:
        if self.has_failed:
            raise _Stopped
        if threading.get_ident() == self.caller:  # only it may draw the real bar
            self.team.report(self.team.done)

    def close(self) -> None:
        pass


def run_replicates(
    work: Callable[[int, Team], None], count: int, team: Team, need: float = 0
) -> None:
    """Call `work(i, team)` for each i below `count`, in any order.

    Each call gets a team of its own, and may take `need` bytes. If there are fewer
    calls than threads, or too little memory for so many calls, each call gets several
    threads.
    """
    at_once = min(team.size, count)
    while at_once > 1 and not has_room(at_once * need):
        at_once -= 1
    watch, began = _Watch(team), team.done
    waiting, busy = iter(range(count)), [threading.Lock() for _ in range(at_once)]

    def take_turns(thread: int) -> None:
        try:
            with busy[thread], Team(team.size // at_once, watch) as own:
                while not watch.has_failed and (i := next(waiting, None)) is not None:
                    work(i, own)
                    if thread == 0:  # the caller
                        team.report(began + (1 - began) * i / count)
            # `each` would wait for the other threads too, but would not see Ctrl-C.
            for lock in busy if thread == 0 else ():
                while not lock.acquire(timeout=_WAIT_SECONDS):
                    team.report(team.done)
                lock.release()
        except _Stopped:
            pass
        except BaseException:
            watch.has_failed = True
            raise

    team.each(take_turns, at_once)
