import numpy as np

class Source:
    n: int
    exponent: int
    cost: float
    cost_before: float
    def rows_per_block(self) -> int: ...
    def row(self, column: int, start: int, out: np.ndarray) -> None: ...
