import numpy as np

from agglo._core.runtime.threads import Team

def sum_products(
    places: np.ndarray,
    first_joins: np.ndarray,
    second_joins: np.ndarray,
    first_values: np.ndarray,
    second_values: np.ndarray,
    team: Team,
) -> float: ...
def count_together(places: np.ndarray, spans: np.ndarray, team: Team) -> np.ndarray: ...
