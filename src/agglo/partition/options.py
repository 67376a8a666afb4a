"""Check the arguments that k-means, k-medians and the mixed method share."""

import math
import secrets
import sys
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base.checks import as_count, check_choice
from agglo._base.sparse import is_sparse
from agglo._core.runtime.threads import Team
from agglo.partition.backend import Backend
from agglo.partition.centres import as_centres, check_width
from agglo.partition.memory import InMemory, InMemoryMedians, OnSphere
from agglo.tables.alignment import align_columns
from agglo.tables.frames import is_dask, refuse_dask


def as_seed(random_state: Any) -> int:
    """Read `random_state`: a whole number, a NumPy generator, or None for a new one."""
    if random_state is None:
        return secrets.randbits(64)
    if hasattr(random_state, "bytes"):
        return int.from_bytes(random_state.bytes(8))
    return as_count(random_state, "random_state", 0)


def is_auto(value: Any) -> bool:
    """Say whether an argument is the string "auto"."""
    return isinstance(value, str) and value == "auto"


def gather_weights(weights: Any) -> Any:
    """Compute Dask weights for rows in memory, unless their order is not fixed."""
    if not is_dask(weights):
        return weights
    from agglo.partition.weighting import in_row_order

    return in_row_order(weights, None).compute()


class Options:
    """How to start and when to stop. `n_init` is 0 for "auto"."""

    def __init__(
        self,
        init: str | ArrayLike = "k-means++",
        n_init: int | str = "auto",
        algorithm: str = "auto",
        max_iter: int = 300,
        random_state: Any = 0,
        tol: float = 0,
    ) -> None:
        check_choice(algorithm, "algorithm", ("auto", "lloyd", "hartigan"))
        self.algorithm = algorithm
        self.n_init = 0 if is_auto(n_init) else as_count(n_init, "n_init")
        self.max_iter = min(as_count(max_iter, "max_iter"), sys.maxsize)
        if not (isinstance(tol, float | int | Real) and 0 <= tol < math.inf):
            raise ValueError(f"tol must be a finite number from 0 up, not {tol!r}.")
        self.tol = float(tol)
        self.seed = as_seed(random_state)
        self.init: Any = init
        self.centres: np.ndarray | None = None  # those of `init`, once a table is open
        if isinstance(init, str):
            check_choice(init, "init", ("k-means++", "forgy"))

    def seed_for(self, start: int) -> int:
        """Return a seed whose stream is far from those of other starts and seeds."""
        # A 64-bit multiplier of Steele and Vigna (2022) scatters the seeds, and each
        # start adds 2 ** 40, which is more than the rows of any table.
        return (self.seed * 0xD1342543DE82EF95 + (start << 40) + 1) % 2**64

    def open(
        self, X: Any, weights: ArrayLike | None, team: Team, metric: str = "euclidean"
    ) -> Backend:
        """Check the table, and return the backend that suits it."""
        table: Backend
        reach = 0.0
        if not isinstance(self.init, str):
            self.centres, reach = as_centres(align_columns(self.init, X), "init")
        if not is_dask(X):
            weights = gather_weights(weights)
        if metric == "cityblock":
            refuse_dask(X, "kmedians")
            if is_sparse(X):
                raise ValueError("kmedians takes no sparse matrix. Pass X.toarray().")
            table = InMemoryMedians(X, weights, team, reach)
        elif metric == "cosine":
            refuse_dask(X, 'kmeans with metric="cosine"')
            if self.algorithm == "hartigan":
                raise ValueError('algorithm="hartigan" needs metric="euclidean".')
            table = OnSphere(X, weights, team, centres=self.centres)
        elif is_dask(X):
            from agglo.partition.workers import OnDask

            if self.algorithm == "hartigan":
                refuse_dask(X, 'algorithm="hartigan", which moves one row at a time,')
            table = OnDask(X, weights, team, reach)
        else:
            table = InMemory(X, weights, team, reach, self.centres)
        if self.centres is not None:
            check_width(table.given_columns, self.centres, "init")
            self.centres = table.narrow(self.centres)
        return table

    def count_centres(self, k: Any, name: str, table: Backend) -> int:
        """Return k, if the table and `init` allow that many centres."""
        k = as_count(k, name)
        if k > table.n:
            raise ValueError(
                f"{name} is {k}, but each cluster needs a distinct row, and X has no "
                f"more than {table.n}."
            )
        if self.centres is not None and len(self.centres) != k:
            raise ValueError(
                f"{name} is {k}, but init has {len(self.centres)} centres."
            )
        return k
