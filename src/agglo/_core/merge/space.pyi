class Space:
    n: int
