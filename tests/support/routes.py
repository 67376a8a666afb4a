"""See which route a call of `linkage` takes, or force one."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from agglo import linkage
from agglo.builders import agglomerative, estimates, plan, recovery


def traced(*arguments, **options):
    """Return Z, the plan, and the outcome of its run."""
    seen, run = [], agglomerative.run

    def spy(problem, plan, team):
        seen.extend([plan, run(problem, plan, team)])
        return seen[1]

    with patch.object(agglomerative, "run", spy):
        # A tiny call with no options would skip the plan.
        Z = linkage(*arguments, **{"n_jobs": -1} | options)
    return Z, *seen


@contextmanager
def favouring(route, budget=float("inf")):
    """Make "auto" start on a route without a matrix wherever it can, at any size."""
    with ExitStack() as stack:
        stack.enter_context(patch.object(plan, "_FEW_ROWS", 0))
        stack.enter_context(patch.object(recovery, "_LEAST_OBSERVATIONS", 2))
        costs = {"by_tree": 1e300, "by_lists": 1e300, "building": -1e300}
        for name, cost in (costs | {"by_matrix": budget, f"by_{route}": -1}).items():
            stack.enter_context(patch.object(estimates, name, return_value=cost))
        yield
