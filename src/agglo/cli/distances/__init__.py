"""Find the distances or similarities in a file, as other tools write them.

1. `phylip` and `spaces` turn text that is laid out with spaces into a table.
2. `squares` and `pairs` each look for a `Matrix` in that table.
3. `matrix` completes it, converts similarities, and checks the distances.
"""

from argparse import Namespace

from agglo.cli.distances.matrix import Matrix, is_asked_for, read_distances
from agglo.cli.distances.pairs import find_pairs
from agglo.cli.distances.phylip import rewrite_phylip
from agglo.cli.distances.spaces import rewrite_spaces
from agglo.cli.distances.squares import find_square
from agglo.cli.layouts import Layouts
from agglo.tables.io.delimited import Content

__all__ = ["Matrix", "find_matrix", "is_asked_for", "read_distances", "rewrite_text"]


def rewrite_text(data: Content) -> bytes | None:
    """Return PHYLIP or space-separated text as tab-separated text, else None."""
    return rewrite_phylip(data) or rewrite_spaces(data)


def find_matrix(layouts: Layouts, args: Namespace) -> Matrix | None:
    """Return a matrix of possible distances or similarities, if the file has one."""
    return find_square(layouts, is_asked_for(args)) or find_pairs(layouts, args)
