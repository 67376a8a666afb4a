from agglo._core.merge.index import Index

class Repeats(Index):
    def __init__(self, inner: Index) -> None: ...
