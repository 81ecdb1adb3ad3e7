"""The grouping of shapes whose mean is costly: average linkage on the distances between the marks themselves.

The order of its merges does not depend on the radius, so one run serves every radius. Both engines share it.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from crowdsweep_common.arrays import Flags, Floats, Integers, starts_of
from crowdsweep_common.clustering.consensus.grouping import Rule
from crowdsweep_common.scoring.objects import NOISE
from crowdsweep_common.shapes.nearby import DistanceTable, distance_table
from crowdsweep_common.study.marks import Marks


class _Merges(NamedTuple):
    """A group goes by its first mark. For each mark: the group that its own joined, and the least radius for that."""

    joined: Integers
    radius: Floats


# Fitting and labelling ask for the same, which is kept for as long as the marks are.
_KNOWN: WeakKeyDictionary[Marks, dict[tuple[float, float, bool], tuple[DistanceTable, dict[bytes, _Merges]]]]
_KNOWN = WeakKeyDictionary()


def link(marks: Marks, kept: Flags, rule: Rule, far: float, compiled: bool) -> Integers:
    """Each mark's group, or NOISE if it is not kept. Marks that are further apart than `far` count as that far."""
    known, key = _KNOWN.setdefault(marks, {}), (far, rule.doubled, compiled)
    if key not in known:
        known[key] = distance_table(marks.shape, marks.geometry, marks.image_of_mark(), far, compiled), {}
    table, by_kept = known[key]
    if kept.tobytes() not in by_kept:
        by_kept[kept.tobytes()] = _merge_all(marks, table, kept, float(far), rule.doubled)
    merges, own = by_kept[kept.tobytes()], np.arange(len(marks))
    firsts = np.where(merges.radius <= rule.radius, merges.joined, own)
    while (firsts != firsts[firsts]).any():
        firsts = firsts[firsts]
    earlier = starts_of(kept & (firsts == own))
    return np.where(kept, earlier[firsts] - earlier[marks.starts[marks.image_of_mark()]], NOISE).astype(np.int32)


def _merge_all(marks: Marks, table: DistanceTable, kept: Flags, far: float, doubled: float) -> _Merges:
    from crowdsweep_common.clustering.consensus.group_kernels import GROUP, NONE
    from crowdsweep_common.clustering.consensus.linkage_kernels import Links, Scratch, link_images

    size, (starts, others, distances) = len(marks), table
    links = Links(starts, starts[1:].copy(), np.full(size, NONE), others.copy(), far - distances, far, doubled)
    linked, tournament = np.empty(size, np.int64), np.empty(2 * size, np.int32)
    scratch = Scratch(np.zeros(size, GROUP), np.zeros(size), linked, tournament, np.zeros(len(marks.user_names), bool))
    merges = _Merges(np.arange(size), np.full(size, np.inf))
    link_images(marks.starts, marks.users, kept, links, scratch, *merges)
    return merges
