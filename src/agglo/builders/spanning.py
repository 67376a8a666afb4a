"""Single linkage for a caller that also needs the tree's edges, which Z leaves out."""

from typing import Any

import numpy as np

from agglo._base.metrics import Metric
from agglo._base.work import start_team
from agglo.builders.edges import read_graph
from agglo.builders.methods import METHODS
from agglo.builders.plan import make_plan
from agglo.builders.problem import pose
from agglo.builders.run import finish, run


def link_with_edges(
    X: Any,
    metric: Metric,
    options: dict[str, Any],
    connectivity: Any,
    n_jobs: int | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return Z, and for each of its rows an observation from either side.

    These pairs are the edges of a minimum spanning tree.
    """
    given, edges = read_graph(X, metric, options, connectivity, "X", True)
    with start_team("linkage", n_jobs, None) as team:
        problem = pose(given, METHODS["single"], None, team)._replace(edges=edges)
        outcome = run(problem, make_plan(problem, "auto", team), team)
        merges = outcome.merges
        ends = merges[np.argsort(merges[:, 2], kind="stable"), :2].astype(np.int32)
        return finish(problem, outcome, team), ends
