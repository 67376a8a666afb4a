from typing import Any

import numpy as np

from agglo._core.runtime.threads import Team

def post_order(Z: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...

class Subtrees:
    scores: np.ndarray
    def __init__(
        self,
        rows: np.ndarray,
        method: Any,
        is_cosine: bool,
        weights: np.ndarray | None,
        order: np.ndarray,
        team: Team,
    ) -> None: ...
    def advance(self, count: int, out: np.ndarray | None = None) -> None: ...
