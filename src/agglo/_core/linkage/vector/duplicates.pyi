from typing import Any

import numpy as np

from agglo._core.linkage.vector.inexact_space import InexactSpace

class Duplicates(InexactSpace):
    def __init__(
        self, inner: InexactSpace, method: Any, inner_slots: np.ndarray
    ) -> None: ...
    def switch_to(self, inner: InexactSpace | None) -> None: ...
