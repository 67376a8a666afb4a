from agglo._core.linkage.vector.index import Index

class Repeats(Index):
    def __init__(self, inner: Index) -> None: ...
