from typing import Any

class MeanDistances:
    def __init__(self, rows: Any) -> None: ...
