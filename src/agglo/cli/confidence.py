"""Run --stability and --support for `agglo tree`, and report their results."""

import warnings
from argparse import Namespace
from dataclasses import dataclass
from typing import Any

import numpy as np

from agglo._base.observations import Observations
from agglo._base.wording import count_of
from agglo._base.work import start_team
from agglo.builders.methods import Method
from agglo.cli.cutting import cluster_nodes
from agglo.cli.leaves import Leaves
from agglo.cli.outputs import announce
from agglo.partition.bootstrap import columns, rows
from agglo.partition.bootstrap.subsets import Trees

# With fewer columns, the ten scales are not ten different sizes.
_FEW_COLUMNS = 10


@dataclass
class Confidence:
    """The results of the tests. A test that was not requested has None."""

    # The root node of each cluster.
    nodes: np.ndarray
    # A sentence or two on each test, for the summary.
    lines: list[str]
    jaccard: np.ndarray | None = None
    support: columns.Support | None = None

    def by_cluster(self) -> dict[str, np.ndarray]:
        """Return each cluster's results, by the name of their output column."""
        figures = {} if self.jaccard is None else {"stability": self.jaccard}
        if self.support is not None:
            # A single row is a cluster of every tree, so its support is undefined.
            leaves = np.full(len(self.support.Z) + 1, np.nan)
            figures["support"] = np.concatenate([leaves, self.support.au])[self.nodes]
        return {name: values.round(3) for name, values in figures.items()}

    def by_row(self, labels: np.ndarray) -> dict[str, np.ndarray]:
        """Give each row its cluster's results, or NaN for the label -1."""
        figures = self.by_cluster().items()
        return {name: np.append(values, np.nan)[labels] for name, values in figures}

    def remarks(self, cluster: int) -> list[str]:
        """Describe a cluster's results, for the summary."""
        remarks = []
        for name, values in self.by_cluster().items():
            if not np.isnan(value := float(values[cluster])):
                is_weak = name == "stability" and value < rows.STABLE
                remarks.append(
                    f"{name} {value:.2f}" + f" ({rows.judge(value)})" * is_weak
                )
        return remarks

    def by_merge(self, Z: np.ndarray) -> Any:
        """Return the `support` for a Newick file, if there is any.

        Without --support, each cluster's root node gets the cluster's stability.
        """
        if self.support is not None or self.jaccard is None:
            return self.support
        values = np.full(2 * len(Z) + 1, np.nan)
        values[self.nodes] = self.jaccard.round(3)
        return values[len(Z) + 1 :]

    def mark_legend(self, ax: Any) -> None:
        """Add each cluster's stability to the legend of `plot.tree`."""
        legend = ax.get_legend()
        # If there are too many clusters to list, the legend has another title.
        if self.jaccard is None or legend.get_title().get_text() != "Cluster":
            return
        legend.get_title().set_text("Cluster: stability")
        for text in legend.get_texts():
            if (number := text.get_text().split()[0]).isdecimal():
                text.set_text(f"{text.get_text()}: {self.jaccard[int(number)]:.2f}")


def check_options(args: Namespace) -> None:
    """Refuse, before any work, options that cannot be combined with the tests."""
    asked = [f"--{name}" for name in ("stability", "support") if getattr(args, name)]
    if args.replicates is not None and not asked:
        raise ValueError("--replicates is for --stability and --support.")
    if asked and (args.max_height is not None or args.algorithm == "approximate"):
        other = "--algorithm approximate" if args.max_height is None else "--max-height"
        raise ValueError(f"{asked[0]} needs full, exact trees. Leave out {other}.")


def check_leaves(args: Namespace, leaves: Leaves) -> None:
    """Refuse a test that these rows or distances do not allow."""
    if args.stability and leaves.has_infinity:
        raise ValueError("--stability needs finite distances, but some are infinite.")
    if not args.support:
        return
    if leaves.metric in ("precomputed", "gower", *columns.UNFIT_METRICS):
        fault = f"cannot use {leaves.describe()}"
    elif (d := leaves.frame.shape[1]) < columns.FEWEST_COLUMNS:
        fault = f"needs at least {columns.FEWEST_COLUMNS} columns, not {d}"
    else:
        return
    raise ValueError(
        f"--support resamples columns of numbers, and {fault}. Pass --stability, "
        "which resamples the rows."
    )


def run_tests(
    args: Namespace,
    given: Observations,
    method: Method,
    Z: np.ndarray,
    clusters: np.ndarray,
) -> Confidence:
    """Run the tests that the options ask for."""
    if not (args.stability or args.support):
        return Confidence(np.empty(0, int), [])
    found, progress = Confidence(cluster_nodes(Z, clusters), []), args.progress or None
    items, measures = ("columns", "rows") if args.transpose else ("rows", "columns")
    if args.stability:
        n_boot = args.replicates or rows.REPLICATES
        announce(args, f"Resampling the {items}")
        with start_team("stability", None, progress) as team:
            trees = Trees(given, method, team, min_size=args.min_size)
            (found.jaccard,) = rows.mean_jaccard(
                trees, clusters[:, None], n_boot, args.seed, team
            )
        found.lines.append(
            f"Stability is a cluster's mean Jaccard index in "
            f"{count_of(n_boot, 'resample')} of the {items}. A cluster is stable at "
            f"{rows.STABLE} or more, and unstable below {rows.UNSTABLE}."
        )
    if args.support:
        n_boot = args.replicates or columns.REPLICATES
        announce(args, f"Resampling the {measures}")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            found.support = support = columns.find_support(
                given, method, n_boot, args.seed, None, progress, Z
            )
        found.lines.append(
            f"Support is the approximately unbiased p-value (au), from "
            f"{count_of(n_boot, 'resample')} of the {measures} at each of "
            f"{len(support.scales)} sizes. {support.headline()}"
        )
        found.lines += [str(warning.message) for warning in caught]
        if (d := given.values.shape[1]) < _FEW_COLUMNS:
            found.lines.append(f"With only {d} {measures}, support is a rough guide.")
    return found
