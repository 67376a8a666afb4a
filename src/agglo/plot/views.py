"""Which part of a tree `plot.tree` shows, and what it writes at the tips."""

from typing import Any, NamedTuple

import numpy as np

from agglo._base.checks import as_count
from agglo.plot.cuts import Cut
from agglo.plot.dendrograms import name_tips
from agglo.tree.flat import undo_merges
from agglo.tree.forests import count_parts
from agglo.tree.layout import Layout
from agglo.tree.subtrees import prune

# How many tips a truncated tree has, and how many trees of a large forest are shown.
_FEW = 30


class View(NamedTuple):
    """A tree or a part of one."""

    tree: np.ndarray
    leaves: np.ndarray  # their numbers in the whole tree
    rows: np.ndarray  # the merges' rows in the whole tree
    cut: Cut | None

    def part(self, tree: np.ndarray, leaves: np.ndarray, rows: np.ndarray) -> "View":
        """Restrict the view to a result of `take_branch` or `prune`."""
        cut = self.cut and self.cut.within(tree, leaves, rows)
        return View(tree, self.leaves[leaves], self.rows[rows], cut)

    def without_clutter(self, most: int) -> tuple["View", str]:
        """Leave out small branches if they need more than `most` tips. Add a note."""
        view, notes, cut = self, [], self.cut
        if cut and len(self.leaves) - cut.made > most:
            is_kept = cut.clusters >= 0
            if 2 <= (count := int(is_kept.sum())) < len(is_kept):
                view = self.part(*prune(self.tree, is_kept))
                notes.append(f"{len(is_kept) - count:,} leaves in no cluster")
        if (count := count_parts(view.tree)) > most:
            parts = undo_merges(view.tree, [count])[:, 0]
            largest = np.argsort(-np.bincount(parts), kind="stable")[:_FEW]
            view = view.part(*prune(view.tree, np.isin(parts, largest)))
            notes.append(f"{count - _FEW:,} smaller trees")
        return view, f"Not drawn: {' and '.join(notes)}" if notes else ""

    def count_tips(self, p: Any, usual: int, most: int) -> int:
        """Decide how many leaves and contracted subtrees to show.

        A tree with at most `usual` leaves is shown whole. A cut into at most `most`
        clusters shows every cluster.
        """
        n, parts = len(self.leaves), count_parts(self.tree)
        if p is not None:
            tips = max(min(as_count(p, "p"), n), parts)
        else:
            # Each additional tree of a forest adds one tip.
            tips = (n if n <= usual else min(_FEW, usual * 3 // 4)) + parts - 1
        if self.cut and 0 < self.cut.count_clusters() <= most:
            tips = max(tips, n - self.cut.made)
        return max(tips, 2)

    def name_tips(
        self,
        layout: Layout,
        names: list[Any] | None,
        masses: np.ndarray,
        order: np.ndarray,
        tip_starts: np.ndarray,
    ) -> tuple[list[Any], str]:
        """Return the tips' texts, and a note that explains them if needed.

        `names` and `masses` are those of the whole tree's leaves.
        """
        n, tips = len(self.leaves), len(layout.tips)
        sizes = np.add.reduceat(masses[self.leaves[order]], tip_starts)
        texts = name_tips(layout, n, None, sizes)
        for place in np.flatnonzero(layout.tips < n):
            leaf = self.leaves[layout.tips[place]]
            texts[place] = str(leaf) if names is None else names[leaf]
        if not self.cut or tips >= n - self.cut.made:
            return texts, f"The last {tips:,} clusters (sizes in brackets)" * (tips < n)
        in_order = self.cut.clusters[order]
        is_first = (np.diff(in_order, prepend=-1) != 0) & (in_order >= 0)
        counts = np.add.reduceat(is_first, tip_starts, dtype=np.intp)
        for place in np.flatnonzero(counts > 1):
            texts[place] = f"{counts[place]:,} clusters {texts[place]}"
        return texts, f"The top {tips:,} branches (sizes in brackets)"
