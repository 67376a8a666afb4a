from collections.abc import Sequence

import numpy as np

from agglo._core.runtime.threads import Team

class Seeder: ...
class MedianFinder: ...
class Runner: ...

class Starts:
    def __init__(
        self,
        parts: Sequence[tuple[Seeder, Runner]],
        shape: tuple[int, int],
        max_iter: int,
        least_shift: float,
    ) -> None: ...
    def make(
        self, seeds: Sequence[int], team: Team
    ) -> list[tuple[float, np.ndarray, int, bool]]: ...
