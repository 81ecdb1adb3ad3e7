"""Pair counting the slow, obvious way: list the pairs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from crowdsweep.pairs.forms import Cluster, Clustering, ancestors, as_clusters, check_clustering
from crowdsweep.pairs.measure import PairCounts
from crowdsweep_common.errors import InputError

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
    pairs = _all_pairs(clusters, noise_special, ancestors(clusters) if hierarchical_special else {})
    return (pair for pair in pairs if self_pairs or pair[0] != pair[1])


def _all_pairs(clusters: list[Cluster], noise_special: bool, above: dict[int, set[int]]) -> Iterator[Pair]:
    partners: defaultdict[Any, list[set[Any]]] = defaultdict(list)
    for position, cluster in enumerate(clusters):
        members = set(cluster.members)
        if noise_special and cluster.noise:
            for first in members:
                partners[first].append({first})
        else:
            for first in members.union(*(clusters[ancestor].members for ancestor in above.get(position, ()))):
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
    firsts, seconds = _in_order(first, "first"), _in_order(second, "second")
    left, right = next(firsts, None), next(seconds, None)
    in_both = in_first = in_second = 0
    while left is not None or right is not None:
        if left == right:
            in_both += 1
            left, right = next(firsts, None), next(seconds, None)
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
