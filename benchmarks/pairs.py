"""Pair counting on large, simulated clusterings."""

from functools import partial

import numpy as np
from sklearn.metrics import pair_confusion_matrix

from benchmarks.measuring import seconds, show, side_by_side
from benchmarks.workloads import Workload
from crowdsweep import Cluster, count_pairs
from tests.support.processes import Lab


def _hierarchy(labels: np.ndarray) -> list[Cluster]:
    """A binary tree, whose every node has members."""
    return [Cluster(np.flatnonzero(labels == node), parents=[(node - 1) // 2] * (node > 0)) for node in range(1000)]


def measure(lab: Lab, workloads: list[Workload]) -> None:
    random = np.random.default_rng(0)
    for clusters in (10, 1000, 1_000_000):
        labels = random.integers(clusters, size=(2, 10_000_000))
        timed = (partial(seconds, partial(count, *labels)) for count in (count_pairs, pair_confusion_matrix))
        own, peer = side_by_side(3, *timed)
        what = f"10 million objects in {clusters:,} clusters"
        show(what, peer / own, "times pair_confusion_matrix", f"{own:.2f} s against {peer:.2f} s", least=1)
    first, second = map(_hierarchy, random.integers(1000, size=(2, 1_000_000)))
    taken = seconds(lambda: count_pairs(first, second, hierarchical_special=True))
    show("Two unrelated hierarchies of a million objects in 1,000 clusters", taken, "s")
