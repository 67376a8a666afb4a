"""Warn at the start that an exact tree will take long, and suggest a faster way."""

import sys

from agglo._base.work import stderr_is_terminal
from agglo.builders import estimates
from agglo.builders.plan import Plan, obstacle_to_approximating
from agglo.builders.problem import Problem

_LONG_MINUTES = 10
# The plan's unit of work is about a nanosecond.
_WORK_PER_MINUTE = 60e9
# Finding the close pairs takes a product for each pair, and little else.
_CLOSE_PAIRS_SHARE = 0.25


def warn_if_long(problem: Problem, plan: Plan, threads: int) -> None:
    """Write a line to a terminal. Nothing else depends on this estimate."""
    method, points, work = problem.method, problem.points, plan.expected
    if plan.route == "lists" and plan.coordinates and not work:
        work = estimates.by_lists(plan.coordinates, method)
    elif plan.route == "matrix" and points and not work:
        work = estimates.by_matrix(method, problem.given.n, points.depth)
    if plan.tries_close_pairs:
        work *= _CLOSE_PAIRS_SHARE
    minutes = work / threads / _WORK_PER_MINUTE
    if minutes <= _LONG_MINUTES or not stderr_is_terminal():
        return
    time = f"{minutes:.0f} minutes" if minutes < 120 else f"{minutes / 60:,.0f} hours"
    advice = 'algorithm="approximate" is far quicker'
    if obstacle := obstacle_to_approximating(problem):
        advice += f", but {obstacle}"
    print(
        f"agglo: the exact tree of {problem.given.n:,} rows may take about {time}. "
        f"{advice}.",
        file=sys.stderr,
    )
