"""Find short rules for each segment, from a shallow decision tree for each."""

from collections.abc import Callable, Iterator
from functools import cache, reduce
from itertools import chain

import numpy as np
import pandas as pd

from agglo._base.work import map_columns
from agglo.segmentation.explain.conditions import (
    SHORT_LIST,
    Among,
    Between,
    Condition,
    Test,
    round_threshold,
)
from agglo.segmentation.explain.splits import best_split
from agglo.tables.columns import MOST_LEVELS, Column
from agglo.tables.kinds import Kind

RULE_FIGURES = ("coverage", "precision")
_DEPTH = 4
_MOST_RULES = 2
_FEWEST_NEW_ROWS = 3
_TRAINING_SHARE = 0.7
# The segments share this many training rows, but each may have the second number.
_TRAINING_ROWS, _SEGMENT_ROWS = 8000, 200
# What one more test, and one more rule, must add to the F1 score.
_TEST_COST = 0.016
_RULE_COST = 0.02

Rule = dict[str, Condition]  # by the name of the column


class Rules(pd.DataFrame):
    """A DataFrame that prints its rules in full."""

    def __repr__(self) -> str:
        return self.to_string()

    def _repr_html_(self) -> str:
        return self.to_html()


def _matches(rule: Rule, test: Callable[[Condition], np.ndarray]) -> np.ndarray:
    return reduce(np.logical_and, map(test, rule.values()))


class _Learner:
    """Learns rules from a sample that has enough rows of every segment."""

    def __init__(
        self,
        columns: list[Column],
        labels: np.ndarray,
        weights: np.ndarray,
        seed: int,
    ) -> None:
        self.columns = columns
        rng, sizes = np.random.default_rng(seed), np.bincount(labels)
        most = max(_TRAINING_ROWS // len(sizes), _SEGMENT_ROWS)
        taken = np.minimum(np.ceil(sizes * _TRAINING_SHARE), most).astype(int)
        taken = np.clip(taken, 1, np.maximum(sizes - 1, 1))
        self.rows = np.concatenate(
            [
                rng.choice(np.flatnonzero(labels == segment), count, replace=False)
                for segment, count in enumerate(taken)
            ]
        )
        rows, self.labels = self.rows, labels[self.rows]
        # Most candidate rules share most of their conditions.
        self.test = cache(lambda condition: condition.test(rows))
        self.weights = weights[self.rows] * (sizes / taken)[self.labels]
        self.held_out = weights * (sizes / np.maximum(sizes - taken, 1))[labels]
        self.held_out[self.rows] = 0
        # The tree is grown on ranks, because small whole numbers are quick to sort.
        shape = len(self.rows), len(columns)
        self.features = np.zeros(shape, np.min_scalar_type(len(rows)), order="F")
        self.values: dict[int, np.ndarray] = {}
        self.medians: dict[int, float] = {}
        self.has_missing = [
            bool(column.is_missing(self.rows).any()) for column in columns
        ]
        for j, column in enumerate(columns):
            if column.kind != Kind.CATEGORY:
                values = column.numbers(self.rows)
                seen = np.sort(values[~np.isnan(values)])
                self.medians[j] = seen[len(seen) // 2] if len(seen) else 0
                values[np.isnan(values)] = self.medians[j]
                self.values[j], self.features[:, j] = np.unique(
                    values, return_inverse=True
                )

    def learn(self, segment: int) -> list[Rule]:
        """Return the best rule, and further rules while they raise the F1 score."""
        inside = self.labels == segment
        weights, total = self.weights * [inside, ~inside], self.weights[inside].sum()
        candidates = list(self._branches(inside, MOST_LEVELS))
        used = {name for rule in candidates for name in rule}
        listed = (x for x in self.columns if x.kind == Kind.CATEGORY and x.name in used)
        if any(len(x.levels) > SHORT_LIST for x in listed):
            # A long list of levels fits well but is hard to read, so also try without.
            candidates += self._branches(inside, SHORT_LIST)
        covered, length = np.zeros(len(inside), bool), cache(Condition.length)

        def f1(matched: np.ndarray) -> float:
            hits, misses = np.einsum("ij,j->i", weights, matched.astype(float))
            return 2 * hits / (hits + misses + total)

        def merit(rule: Rule) -> float:
            cost = _TEST_COST * sum(map(length, rule.values()))
            return f1(covered | _matches(rule, self.test)) - cost

        def shorten(rule: Rule) -> Rule:
            best = max([rule, *_shorter(rule)], key=merit)
            return rule if best is rule else shorten(best)

        found: list[Rule] = []
        while candidates and len(found) < _MOST_RULES:
            likely = sorted(candidates, key=merit)[-3:]
            best = max(map(shorten, likely), key=merit)
            matched = _matches(best, self.test)
            too_few = np.count_nonzero(matched & inside & ~covered) < _FEWEST_NEW_ROWS
            if found and (too_few or merit(best) < f1(covered) + _RULE_COST):
                break
            found.append(self._plainest(best))
            covered |= matched
        return found

    def _plainest(self, rule: Rule) -> Rule:
        """Swap each test of levels for a shorter one that passes the same rows."""
        plain: Rule = {}
        for condition in rule.values():
            if isinstance(condition.check, Among):
                passed = self.test(condition)
                same = [
                    other
                    for column in self.columns
                    if column.name not in rule and column.name not in plain
                    for other in _tests_passing(column, self.rows[passed])
                    if np.array_equal(other.test(self.rows), passed)
                ]
                condition = min([condition, *same], key=lambda x: len(str(x).split()))
            plain[condition.check.column.name] = condition
        return plain

    def _branches(self, inside: np.ndarray, most_levels: int) -> Iterator[Rule]:
        """Grow a tree for one segment against the rest; yield the path to each node."""
        # Sorting levels by the segment's rate lets one split choose any best subset.
        ranks, features = {}, self.features.copy(order="F")
        for j, column in enumerate(self.columns):
            if column.kind == Kind.CATEGORY:
                codes, size = column.data[self.rows].astype(int), len(column.levels) + 1
                seen = np.bincount(codes % size, self.weights, size)
                hits = np.bincount(codes % size, self.weights * inside, size)
                rates = hits / np.where(seen > 0, seen, 1)
                ranks[j] = np.unique(rates, return_inverse=True)[1]
                ranks[j] *= len(column.levels) <= most_levels
                features[:, j] = ranks[j][codes]
        # A branch with under 2% as many rows as the segment is not worth a rule.
        least = max(int(inside.sum()) // 50, 1)
        stack: list[tuple[int, Rule, np.ndarray]] = [(0, {}, np.arange(len(inside)))]
        while stack:
            depth, rule, rows = stack.pop()
            if rule and _matches(rule, self.test).any():
                yield rule
            if depth == _DEPTH:
                continue
            node = features.T.take(rows, axis=1), inside[rows], self.weights[rows]
            if (split := best_split(*node, least)) is None:
                continue
            column, feature = self.columns[j := split[0]], features[rows, j]
            left = feature <= split[1]
            # A level that has no row in this node goes to the nearer side.
            threshold = (split[1] + int(feature[~left].min())) / 2
            if j in ranks:
                low = ranks[j][:-1] <= threshold
                missing_left = ranks[j][-1] <= threshold
                tests: list[Test] = [Among(column, low), Among(column, ~low)]
            else:
                below = float(self.values[j][int(feature[left].max())])
                above = float(self.values[j][int(feature[~left].min())])
                bound = round_threshold(below, above, column.kind)
                missing_left = self.medians[j] < bound
                tests = [Between(column, high=bound), Between(column, low=bound)]
            conditions = [
                Condition(test, self.has_missing[j] and bool(missing_left) == is_left)
                for test, is_left in zip(tests, (True, False), strict=True)
            ]
            for new, side in zip(conditions, (left, ~left), strict=True):
                both = rule[column.name].narrow(new) if column.name in rule else new
                stack.append((depth + 1, rule | {column.name: both}, rows[side]))


def _tests_passing(column: Column, rows: np.ndarray) -> Iterator[Condition]:
    """Yield the test of a category that passes just the levels of these rows."""
    if (
        column.kind == Kind.CATEGORY
        and (codes := column.data[rows]).min(initial=0) >= 0
    ):
        allowed = np.bincount(codes, minlength=len(column.levels)) > 0
        yield Condition(Among(column, allowed), False)


def _shorter(rule: Rule) -> Iterator[Rule]:
    """Yield the rule with each one of its tests dropped or simplified."""
    for changed, test in rule.items():
        if len(rule) > 1:
            yield {name: kept for name, kept in rule.items() if name != changed}
        yield from (rule | {changed: simpler} for simpler in test.simpler())


def find_rules(
    columns: list[Column], labels: np.ndarray, weights: np.ndarray | None, seed: int
) -> pd.DataFrame:
    """Return the frame of `Model.rules`."""
    weights = np.ones(len(labels)) if weights is None else weights
    learner = _Learner(columns, labels, weights, seed)

    def measure(segment: int) -> list[tuple[int, str, float, float]]:
        inside, lines = labels == segment, []
        for rule in learner.learn(segment):
            matched = _matches(rule, lambda condition: condition.test(slice(None)))
            tried = learner.held_out[matched].sum()
            right = learner.held_out[matched & inside].sum()
            coverage = weights[matched & inside].sum() / weights[inside].sum()
            text = " and ".join(map(str, rule.values()))
            lines.append((segment, text, coverage, right / tried if tried else np.nan))
        return lines

    # NumPy sorts and sums without the GIL. The work grows with the size of `features`.
    size = learner.features.size
    lines = chain(*map_columns(measure, range(labels.max() + 1), size))
    frame = pd.DataFrame(lines, columns=["segment", "rule", *RULE_FIGURES])
    return frame.astype({"segment": int} | dict.fromkeys(RULE_FIGURES, float))
