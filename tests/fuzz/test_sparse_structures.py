"""Sparse matrices whose index arrays were edited, which SciPy does not notice."""

import pickle

import numpy as np
import pytest
from scipy import sparse

import agglo
from support.fuzzing import pick, seeded

N = 8
X = np.random.default_rng(0).normal(size=(N, 2))
CALLS = [
    lambda A: agglo.linkage(X, "ward", connectivity=A),
    lambda A: agglo.linkage(A, "average", "precomputed"),
    lambda A: agglo.linkage(A, "average", "euclidean", algorithm="matrix"),
    lambda A: agglo.AgglomerativeClustering(connectivity=A).fit(X).distances_,
    lambda A: agglo.pdist(A),
    lambda A: agglo.kmeans(A, 2).labels,
]
WRONG = [-1, -(2**31), N, N + 1, 10**6, 2**31 - 1, 2**32, 2**32 + 1]


def edit(A, rng):
    """Change an index, or cut an array short. SciPy's flags then go stale."""
    names = {"coo": ["row", "col"], "lil": ["rows"]}
    name = pick(rng, names.get(A.format, ["indices", "indices", "indptr"]))
    value = pick(rng, [*WRONG, *range(N)])
    if A.format == "lil":
        row = A.rows[rng.integers(N - 1)]
        row[-1:] = pick(rng, [[value], [value], [], [value, 0]])
    elif rng.integers(6) == 0:
        setattr(A, name := pick(rng, [name, "data"]), getattr(A, name)[:-1])
    else:
        indices = getattr(A, name).astype(np.int64 if value >= 2**31 else np.int32)
        indices[rng.integers(len(indices))] = value
        if A.format == "coo":
            A.coords = (indices, A.col) if name == "row" else (A.row, indices)
        else:
            setattr(A, name, indices)


def meaning(A):
    """Return the matrix that the arrays stand for, or None if they are malformed."""
    if A.format == "coo":
        rows, columns, values = A.row, A.col, A.data
    elif A.format == "lil":
        if list(map(len, A.rows)) != list(map(len, A.data)):
            return None
        rows = np.arange(N).repeat(list(map(len, A.rows)))
        columns, values = np.array(A.rows.sum()), np.array(A.data.sum())
    else:
        counts, end = np.diff(A.indptr.astype(int)), A.indptr[-1]
        if len(counts) != N or A.indptr[0] or counts.min() < 0 or end > len(A.data):
            return None
        if len(A.indices) != len(A.data):
            return None
        rows, columns, values = (
            np.arange(N).repeat(counts),
            A.indices[:end],
            A.data.ravel()[:end],
        )
        rows, columns = (columns, rows) if A.format == "csc" else (rows, columns)
    if (
        not len(rows) == len(columns) == len(values)
        or not np.isin([rows, columns], range(N)).all()
    ):
        return None
    return sparse.coo_array((values, (rows, columns)), (N, N)).tocsr()


def outcome(call, A):
    try:
        return call(A).tolist()
    except ValueError as error:
        return str(error)


@pytest.mark.filterwarnings("ignore:.*connected components")
@seeded(3, reaches=["valid", "malformed"])
def test_the_result_is_that_of_the_entries_or_the_fault_is_named(rng):
    dense = np.triu(rng.random((N, N)) * (rng.random((N, N)) < 0.4) + np.eye(N, k=1), 1)
    form = pick(rng, ["csr", "csc", "coo", "bsr", "lil"])
    A = sparse.csr_array(dense)
    A = A.tobsr((1, 1)) if form == "bsr" else A.asformat(form)
    getattr(A, "has_canonical_format", None)  # SciPy remembers the answer
    edit(A, rng)
    call, clean = pick(rng, CALLS), meaning(A)
    if clean is None:
        with pytest.raises(ValueError, match="is not a valid sparse matrix: "):
            call(A)
        return ["malformed"]
    before = pickle.dumps(A)
    assert outcome(call, A) == outcome(call, clean)
    assert pickle.dumps(A) == before
    return ["valid"]
