import numpy as np

STRIP_ROWS: int

class FromIncomplete:
    def __init__(self, rows: np.ndarray, metric: int) -> None: ...
    def pack(self, top: int, bottom: int, order: np.ndarray | None) -> None: ...
    def write(
        self,
        top: int,
        bottom: int,
        left: int,
        right: int,
        out: np.ndarray,
        is_condensed: bool,
    ) -> tuple[int, int] | None: ...
    def paired(
        self, first: np.ndarray, second: np.ndarray, out: np.ndarray
    ) -> None: ...

def centre_ranks(rows: np.ndarray, order: np.ndarray, out: np.ndarray) -> None: ...
