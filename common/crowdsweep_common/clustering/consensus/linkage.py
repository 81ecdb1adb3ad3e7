"""The grouping of shapes whose mean is costly: average linkage on the distances between the marks themselves.

The order of its merges does not depend on the radius, so one run serves every radius. Both engines share it.
"""

import heapq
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
        merges = _Merges(np.arange(len(marks)), np.full(len(marks), np.inf))
        for image in range(len(marks.names)):
            _link_image(marks, table, marks.starts[image] + np.flatnonzero(kept[marks.rows(image)]), rule, far, merges)
        by_kept[kept.tobytes()] = merges
    merges, own = by_kept[kept.tobytes()], np.arange(len(marks))
    firsts = np.where(merges.radius <= rule.radius, merges.joined, own)
    while (firsts != firsts[firsts]).any():
        firsts = firsts[firsts]
    earlier = starts_of(kept & (firsts == own))
    return np.where(kept, earlier[firsts] - earlier[marks.starts[marks.image_of_mark()]], NOISE).astype(np.int32)


def _link_image(marks: Marks, table: DistanceTable, rows: Integers, rule: Rule, far: float, merges: _Merges) -> None:
    """Each group offers its nearest partner. Of any two, the one that offered last has seen the other as it is now."""
    sizes = dict.fromkeys(rows.tolist(), 1)
    volunteers = {mark: {user} for mark, user in zip(sizes, marks.users[rows].tolist(), strict=True)}
    # Between two groups, the sum over their pairs of marks of how much nearer than `far` those are.
    nearness: dict[int, dict[int, float]] = {}
    for mark in sizes:
        listed = slice(*table.starts[mark : mark + 2])
        pairs = zip(table.others[listed].tolist(), (far - table.distances[listed]).tolist(), strict=True)
        nearness[mark] = {other: near for other, near in pairs if other in sizes}
    offers: list[tuple[float, int, int, int, int, int]] = []

    def offer(group: int) -> None:
        size = sizes[group]
        partners = [(far - near / (size * sizes[other]), other) for other, near in nearness[group].items()]
        for distance, other in sorted(partners):
            if rule.allows(distance, volunteers[group], volunteers[other]):
                heapq.heappush(offers, (distance, min(group, other), max(group, other), group, size, sizes[other]))
                return

    for mark in sizes:
        offer(mark)
    widest = 0.0
    while offers:
        distance, first, second, group, size, other_size = heapq.heappop(offers)
        if sizes[group] != size:
            continue
        if sizes[first + second - group] == other_size:
            widest, group = max(widest, distance), first
            merges.joined[second], merges.radius[second] = first, widest
            sizes[first], sizes[second] = size + other_size, 0
            volunteers[first] |= volunteers.pop(second)
            for other, near in nearness.pop(second).items():
                del nearness[other][second]
                if other != first:
                    nearness[first][other] = nearness[other][first] = nearness[first].get(other, 0.0) + near
        offer(group)
