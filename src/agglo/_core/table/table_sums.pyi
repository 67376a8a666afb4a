import numpy as np

def moments(
    values: np.ndarray,
    weights: np.ndarray | None = None,
    groups: np.ndarray | None = None,
    k: int = 0,
) -> np.ndarray: ...
def extent(values: np.ndarray) -> tuple[float, float, int]: ...
def note_far_rows(
    values: np.ndarray, mean: float, sd: float, reach: float, farthest: np.ndarray
) -> None: ...
def cross_table(
    codes: np.ndarray,
    levels: int,
    weights: np.ndarray | None = None,
    groups: np.ndarray | None = None,
    k: int = 1,
) -> np.ndarray: ...
def guessing_errors(
    codes: np.ndarray,
    groups: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    levels: int,
) -> np.ndarray: ...
def log_mid_ps(counts: np.ndarray) -> np.ndarray: ...
