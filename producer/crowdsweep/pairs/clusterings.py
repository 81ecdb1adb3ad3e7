"""The two forms of a clustering, checked: a label for each object, or a list of clusters."""

import re
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdsweep_common.arrays import Flags, Integers
from crowdsweep_common.errors import InputError

_NOISE_TEXT = re.compile(r"noise|[-\u2212]1([.,]0*)?(e[+-]?0+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Cluster:
    """One cluster of a list. Clusters may overlap, and may leave objects out.

    Parameters
    ----------
    members : collection
        The objects' ids, where a repeat counts once. Against labels, an object's id is its position.
    noise : bool
    parents : sequence of int
        Positions in the same list.

    Examples
    --------
    >>> crowdsweep.count_pairs([Cluster([0, 1]), Cluster([1, 2])], [0, 0, 0])
    PairCounts(in_both=7, in_first=1, in_second=2)
    """

    members: Collection[Hashable]
    noise: bool = False
    parents: Sequence[int] = ()


Clustering = Iterable[Any]


class Labels(NamedTuple):
    """A cluster number for each object, and which numbers are noise."""

    codes: Integers
    noise: Flags


def is_noise_label(label: object) -> bool:
    """-1, however a spreadsheet has spelled it, or "noise"."""
    if isinstance(label, str):
        return bool(_NOISE_TEXT.fullmatch(label.strip()))
    return label == -1


def check_clustering(clustering: Clustering, side: str) -> Labels | list[Cluster]:
    """What a caller gave, in one of the two forms. `side` names it in a message."""
    if isinstance(clustering, str | Mapping | Set) or not isinstance(clustering, Iterable):
        raise InputError(
            f"The {side} clustering must be a sequence of labels or of Cluster; got {type(clustering).__name__}."
        )
    if isinstance(clustering, np.ndarray | pd.DataFrame) and clustering.ndim != 1:
        raise InputError(f"The {side} labels must have one dimension; got shape {clustering.shape}.")
    if isinstance(clustering, np.ndarray | pd.Series | pd.Index):
        return _check_labels(clustering, side)
    items = list(clustering)
    are_clusters = [issubclass(kind, Cluster) for kind in set(map(type, items))]
    if not any(are_clusters):
        return _check_labels(np.fromiter(items, object, len(items)), side)
    if not all(are_clusters):
        raise InputError(f"The {side} clustering mixes Cluster objects and labels.")
    ancestors(items, side)  # Refuses unknown parents, and cycles.
    return items


def _check_labels(labels: Any, side: str) -> Labels:
    try:
        codes, distinct = pd.factorize(labels)
    except TypeError as error:
        raise InputError(
            f"The {side} labels must be numbers or text ({error}). For lists of members, use Cluster."
        ) from None
    missing = np.flatnonzero(codes < 0)
    if len(missing):
        raise InputError(
            f"The {side} clustering has {len(missing):,} missing labels (None or NaN), the first at position "
            f"{missing[0]}. Label noise -1."
        )
    names = np.asarray(distinct)
    if names.dtype.kind in "iuf":
        return Labels(codes, names == -1)
    noise = np.array([is_noise_label(name) for name in names], dtype=bool)
    if noise.sum() > 1:  # Several spellings, one noise cluster.
        codes = np.where(noise[codes], noise.argmax(), codes)
    return Labels(codes, noise)


def as_clusters(clustering: Labels | list[Cluster]) -> list[Cluster]:
    if not isinstance(clustering, Labels):
        return clustering
    ends = np.bincount(clustering.codes, minlength=len(clustering.noise)).cumsum()
    groups = np.split(np.argsort(clustering.codes, kind="stable"), ends)[:-1]
    return [Cluster(group.tolist(), bool(noise)) for group, noise in zip(groups, clustering.noise, strict=True)]


def ancestors(clusters: list[Cluster], side: str = "given") -> dict[int, set[int]]:
    """The ancestors of each cluster that has any."""
    parents = {child: cluster.parents for child, cluster in enumerate(clusters) if len(cluster.parents)}
    for child, own in parents.items():
        for parent in own:
            if not isinstance(parent, Integral) or not 0 <= parent < len(clusters):
                raise InputError(
                    f"Cluster {child} of the {side} clustering has an unknown parent, {parent!r:.80}. Parents are "
                    f"positions in the same list, from 0 to {len(clusters) - 1}."
                )
    found: dict[int, set[int]] = {}
    try:
        for child in TopologicalSorter(parents).static_order():
            if child in parents:
                found[child] = set(parents[child])
                for parent in parents[child]:
                    found[child].update(found.get(parent, ()))
    except CycleError as error:
        cycle = " -> ".join(map(str, error.args[1][:20]))
        raise InputError(f"The parents in the {side} clustering form a cycle: {cycle}.") from None
    return found
