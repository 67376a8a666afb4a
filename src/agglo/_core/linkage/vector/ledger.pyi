from agglo._core.linkage.vector.index import Index

class Ledger(Index):
    def __init__(self, inner: Index, most: int) -> None: ...
