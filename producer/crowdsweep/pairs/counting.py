"""Pair counting as in ELKI's PairCountingFMeasure, and the F-measure on its three counts.

`count_pairs` counts in exact integers, without listing a pair. `iter_pairs` and `count_sorted_pairs` are the slow,
obvious way, and so the definition.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdsweep.pairs.clusterings import Cluster, Clustering, Labels, ancestors, as_clusters, check_clustering
from crowdsweep_common.arrays import Flags, Integers
from crowdsweep_common.errors import InputError


class PairCounts(NamedTuple):
    """Ordered pairs in both clusterings, in the first alone, and in the second alone."""

    in_both: int
    in_first: int
    in_second: int


def check_beta(beta: float) -> None:
    if not 0 <= beta <= 1e100:
        raise InputError(f"beta must be a finite number that is not negative; got {beta}.")


def f_measure(in_both: int, in_first: int, in_second: int, beta: float = 1.0) -> float:
    """The F-measure of three pair counts, with the first clustering as the reference.

    Parameters
    ----------
    in_both, in_first, in_second : int
        As `count_pairs` gives them.
    beta : float
        The weight of recall against precision.

    Returns
    -------
    float
        NaN when there are no pairs.

    Examples
    --------
    >>> f_measure(10, 8, 4)
    0.625
    """
    check_beta(beta)
    if min(in_both, in_first, in_second) < 0:
        raise InputError(f"Pair counts cannot be negative; got {in_both}, {in_first} and {in_second}.")
    weight = float(beta) ** 2
    denominator = (1 + weight) * in_both + weight * in_first + in_second
    if not denominator:
        return math.nan
    return (1 + weight) * in_both / denominator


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
    left = check_clustering(first, "first")
    right = check_clustering(second, "second")
    if isinstance(left, Labels) and isinstance(right, Labels):
        in_both, of_first, of_second = _count_partitions(left, right, noise_special, self_pairs)
    else:
        from crowdsweep.pairs.sparse_counting import count_cluster_lists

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
    objects = len(first.codes)
    if objects != len(second.codes):
        raise InputError(f"The labels differ in length: {objects:,} in the first, {len(second.codes):,} in the second.")

    def pairs_within(codes: Integers, is_noise: Flags) -> int:
        sizes = np.bincount(codes, minlength=len(is_noise))
        if noise_special:
            sizes = sizes[~is_noise]
        return int(sizes @ (sizes - 1)) + (objects if self_pairs else 0)

    second_count = len(second.noise)
    overlap_of_object, overlaps = pd.factorize(first.codes.astype(np.int64) * second_count + second.codes)
    overlap_is_noise = first.noise[overlaps // second_count] | second.noise[overlaps % second_count]
    return [
        pairs_within(overlap_of_object, overlap_is_noise),
        pairs_within(first.codes, first.noise),
        pairs_within(second.codes, second.noise),
    ]


# Listing the pairs


Pair = tuple[Any, Any]


def iter_pairs(
    clustering: Clustering, *, noise_special: bool = False, hierarchical_special: bool = False, self_pairs: bool = True
) -> Iterator[Pair]:
    """The ordered pairs of a clustering, one by one.

    Parameters
    ----------
    clustering : sequence of labels, or list of Cluster
    noise_special, hierarchical_special, self_pairs : bool
        As in `count_pairs`.

    Returns
    -------
    iterator of (a, b)
        Sorted. A pair that two clusters yield comes twice.

    Examples
    --------
    >>> list(iter_pairs(["a", "b", "a"]))
    [(0, 0), (0, 2), (1, 1), (2, 0), (2, 2)]
    """
    clusters = as_clusters(check_clustering(clustering, "given"))
    ancestors_of = ancestors(clusters) if hierarchical_special else {}
    pairs = _all_pairs(clusters, noise_special, ancestors_of)
    return (pair for pair in pairs if self_pairs or pair[0] != pair[1])


def _all_pairs(clusters: list[Cluster], noise_special: bool, ancestors_of: dict[int, set[int]]) -> Iterator[Pair]:
    # For each object, the sets of objects that it is paired with.
    partners: defaultdict[Any, list[set[Any]]] = defaultdict(list)
    for position, cluster in enumerate(clusters):
        members = set(cluster.members)
        if noise_special and cluster.noise:
            for first in members:
                partners[first].append({first})
        else:
            inherited = [clusters[ancestor].members for ancestor in ancestors_of.get(position, ())]
            for first in members.union(*inherited):
                partners[first].append(members)
    for first in sorted(partners):
        for second in sorted(second for group in partners[first] for second in group):
            yield first, second


def count_sorted_pairs(first: Iterable[Pair], second: Iterable[Pair]) -> PairCounts:
    """Count two sorted streams of pairs in one pass.

    Parameters
    ----------
    first, second : iterable of (a, b)
        Sorted, as `iter_pairs` gives them.

    Returns
    -------
    in_both, in_first, in_second : int

    Examples
    --------
    >>> count_sorted_pairs(iter_pairs([0, 0, 1]), iter_pairs([0, 1, 1]))
    PairCounts(in_both=3, in_first=2, in_second=2)
    """
    firsts = _in_order(first, "first")
    seconds = _in_order(second, "second")
    left = next(firsts, None)
    right = next(seconds, None)
    in_both = in_first = in_second = 0
    while left is not None or right is not None:
        if left == right:
            in_both += 1
            left = next(firsts, None)
            right = next(seconds, None)
        elif right is None or (left is not None and left < right):
            in_first += 1
            left = next(firsts, None)
        else:
            in_second += 1
            right = next(seconds, None)
    return PairCounts(in_both, in_first, in_second)


def _in_order(pairs: Iterable[Pair], side: str) -> Iterator[Pair]:
    previous = None
    for a, b in pairs:
        if previous is not None and (a, b) < previous:
            raise InputError(f"The {side} stream of pairs is not sorted: {(a, b)} follows {previous}.")
        previous = a, b
        yield previous
