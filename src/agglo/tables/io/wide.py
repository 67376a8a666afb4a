"""Read the plain numbers of a wide table, many columns at a time.

In a short column, the overhead of a call is greater than its work.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from agglo._base.work import map_columns
from agglo.tables.parsing.numbers import Bare, read_bare

# A batch of this many cells fits in the CPU's cache.
_BATCH_CELLS = 100_000
# If a batch holds anything but numbers, it is split into this many parts.
_PARTS = 8


@dataclass
class Block:
    """Columns of bare numbers, with a row of `values` for each name."""

    names: list[str]
    values: np.ndarray
    # The decimal marks that were assumed, and those that some cell proves.
    assumed: set[str] = field(default_factory=set)
    marks: set[str] = field(default_factory=set)
    # The spellings of a missing value that occur, and how often.
    missing_words: Counter[str] = field(default_factory=Counter)


def read_block(
    cells: Mapping[str, pa.ChunkedArray], names: list[str], rows: int
) -> Block:
    """Read the named columns that hold only bare numbers and missing values."""
    values = np.empty((len(names), rows))
    is_read = np.zeros(len(names), bool)

    def read(span: slice) -> list[Bare]:
        chunks = [chunk for name in names[span] for chunk in cells[name].chunks]
        if found := read_bare(pa.concat_arrays(chunks), values[span].reshape(-1)):
            is_read[span] = True
            return [found]
        if span.stop - span.start == 1:
            return []
        step = -((span.start - span.stop) // _PARTS)
        return [each for part in _split(span, step) for each in read(part)]

    batches = _split(slice(0, len(names)), max(_BATCH_CELLS // rows, 1))
    parts = map_columns(read, batches, min(len(names) * rows // 2, _BATCH_CELLS))
    kept = np.flatnonzero(is_read)
    # The other columns are usually at one end, and then nothing is copied.
    is_run = len(kept) and kept[-1] - kept[0] + 1 == len(kept)
    block = Block(
        [names[position] for position in kept.tolist()],
        values[kept[0] : kept[-1] + 1] if is_run else values[kept],
    )
    for found in (each for part in parts for each in part):
        block.assumed.update(found.mark)
        block.marks.update(found.mark * found.is_proved)
        block.missing_words.update(found.missing_words)
    return block


def _split(span: slice, step: int) -> list[slice]:
    starts = range(span.start, span.stop, step)
    return [slice(start, min(start + step, span.stop)) for start in starts]
