from agglo._core.linkage.space import Space

class InexactSpace(Space):
    live: int
    is_exact: bool
