import numpy as np

from agglo._core.runtime.threads import Team

PADDING: int
IDENTITY: int
LOG: int
SQRT: int

def apply_transform(values: np.ndarray, kind: int) -> None: ...
def measure_columns(columns: list[np.ndarray], n: int) -> np.ndarray: ...
def standardise(
    columns: list[np.ndarray], first: int, figures: np.ndarray, out: np.ndarray
) -> None: ...
def project(
    numbers: np.ndarray, levels: np.ndarray, loadings: np.ndarray, out: np.ndarray
) -> None: ...
def gower(
    values: np.ndarray,
    weights: np.ndarray,
    floors: np.ndarray,
    complete: int,
    split: int,
    out: np.ndarray,
    team: Team,
) -> None: ...
