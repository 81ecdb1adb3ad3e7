"""Pair counting as in ELKI's PairCountingFMeasure, in exact integers and without listing a pair."""

import numpy as np
import pandas as pd

from crowdsweep.pairs.forms import Clustering, Labels, as_clusters, check_clustering
from crowdsweep.pairs.measure import PairCounts, check_beta, f_measure
from crowdsweep_common.arrays import Flags, Integers
from crowdsweep_common.errors import InputError


def count_pairs(
    first: Clustering,
    second: Clustering,
    *,
    noise_special: bool = False,
    hierarchical_special: bool = False,
    self_pairs: bool = True,
) -> PairCounts:
    """How many ordered pairs are in both clusterings, in the first alone, and in the second alone.

    Parameters
    ----------
    first, second : sequence of labels, or list of Cluster
        The label -1 or "noise" is noise. A cluster yields every (a, b) of its members.
    noise_special : bool
        Noise yields only (a, a).
    hierarchical_special : bool
        a may also be in any ancestor of the cluster.
    self_pairs : bool
        Whether (a, a) counts.

    Returns
    -------
    in_both, in_first, in_second : int

    Examples
    --------
    >>> count_pairs([0, 0, 0, 1, 1, 1], [0, 0, -1, -1, -1, 1])
    PairCounts(in_both=10, in_first=8, in_second=4)
    """
    left, right = check_clustering(first, "first"), check_clustering(second, "second")
    if isinstance(left, Labels) and isinstance(right, Labels):
        in_both, of_first, of_second = _count_partitions(left, right, noise_special, self_pairs)
    else:
        from crowdsweep.pairs.groups import count_cluster_lists

        in_both, of_first, of_second = count_cluster_lists(
            as_clusters(left), as_clusters(right), noise_special, hierarchical_special, self_pairs
        )
    return PairCounts(in_both, of_first - in_both, of_second - in_both)


def compare_clusterings(
    first: Clustering,
    second: Clustering,
    *,
    beta: float = 1.0,
    noise_special: bool = False,
    hierarchical_special: bool = False,
    self_pairs: bool = True,
) -> float:
    """The pair-counting F-measure of two clusterings.

    Parameters
    ----------
    first, second : sequence of labels, or list of Cluster
        The reference, and the clustering to judge.
    beta : float
        The weight of recall against precision.
    noise_special, hierarchical_special, self_pairs : bool
        As in `count_pairs`.

    Returns
    -------
    float
        NaN when there are no pairs.

    Examples
    --------
    >>> compare_clusterings([0, 0, 0, 1, 1, 1], [0, 0, -1, -1, -1, 1])
    0.625
    """
    check_beta(beta)
    counts = count_pairs(
        first, second, noise_special=noise_special, hierarchical_special=hierarchical_special, self_pairs=self_pairs
    )
    return f_measure(*counts, beta)


def _count_partitions(first: Labels, second: Labels, noise_special: bool, self_pairs: bool) -> list[int]:
    """The pairs in both, of the first and of the second, from the sizes of the overlaps."""
    objects, width = len(first.codes), len(second.noise)
    if objects != len(second.codes):
        raise InputError(f"The labels differ in length: {objects:,} in the first, {len(second.codes):,} in the second.")

    def pairs(sizes: Integers, noise: Flags) -> int:
        paired = sizes[~noise] if noise_special else sizes
        return int(paired @ (paired - 1)) + (objects if self_pairs else 0)

    overlap_of_object, overlaps = pd.factorize(first.codes.astype(np.int64) * width + second.codes)
    return [
        pairs(np.bincount(overlap_of_object), first.noise[overlaps // width] | second.noise[overlaps % width]),
        *(pairs(np.bincount(side.codes, minlength=len(side.noise)), side.noise) for side in (first, second)),
    ]
