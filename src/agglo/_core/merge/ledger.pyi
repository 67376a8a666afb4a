from agglo._core.merge.index import Index

class Ledger(Index):
    def __init__(self, inner: Index, most: int) -> None: ...
