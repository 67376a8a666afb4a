"""Run independent replicates on a team's threads."""

from collections.abc import Callable

from agglo._base.limits import has_room
from agglo._core.runtime.threads import Team


class _Stopped(Exception):
    """A replicate was given up, because another has failed or met Ctrl-C."""


class _Watch:
    """Takes the place of a replicate's progress bar, and so is called now and then.

    Only the main thread sees Ctrl-C. This is how the other threads learn of it.
    """

    def __init__(self) -> None:
        self.has_failed = False

    def show(self, done: float, seconds: float) -> None:
        if self.has_failed:
            raise _Stopped

    def close(self) -> None:
        pass


def run_replicates(
    work: Callable[[int, Team], None], count: int, team: Team, need: float = 0
) -> None:
    """Call `work(i, team)` for each i below `count`, in any order.

    Each call gets a team of its own, and may take `need` bytes. If memory or the
    calls are too few for all the threads, each call gets several.
    """
    at_once = min(team.size, count)
    while at_once > 1 and not has_room(at_once * need):
        at_once -= 1
    watch, began = _Watch(), team.done
    waiting = iter(range(count))

    def take_turns(thread: int) -> None:
        try:
            with Team(team.size // at_once, watch) as own:
                while not watch.has_failed and (i := next(waiting, None)) is not None:
                    work(i, own)
                    if thread == 0:  # the caller, to whom the bar belongs
                        team.report(began + (1 - began) * i / count)
        except _Stopped:
            pass
        except BaseException:
            watch.has_failed = True
            raise

    team.each(take_turns, at_once)
