import numpy as np

from agglo._core.runtime.threads import Team

TILE: int

def total_terms(
    metric: int,
    columns: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    counts: np.ndarray,
    out: np.ndarray,
    team: Team,
) -> None: ...
def finish_totals(
    metric: int,
    totals: np.ndarray,
    drawn: int,
    norms: np.ndarray,
    offsets: np.ndarray | None,
) -> None: ...
