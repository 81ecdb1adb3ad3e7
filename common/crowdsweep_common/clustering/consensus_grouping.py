"""The grouping of shapes whose mean is costly: average linkage on the distances between the marks themselves.

The order of its merges does not depend on the radius, so one run serves every radius. Both engines share it.
"""

import heapq
from collections.abc import Iterator
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from crowdsweep_common.arrays import Flags, Floats, Integers, starts_of
from crowdsweep_common.scoring.objects import NOISE
from crowdsweep_common.shapes.nearby import DistanceTable, distance_table
from crowdsweep_common.shapes.shape import Shape, with_twin
from crowdsweep_common.study.marks import Marks

# The definition of the grouping: Ward's merging, which keeps apart what the same volunteers told apart.

# Two groups may share this much of the smaller one's volunteers, which forgives double clicks.
FORGIVEN_PERCENT = 30


def has_plain_mean(shape: Shape) -> bool:
    """Whether it is just a centre and extents, as this grouping, the offsets and the precisions all need."""
    return shape.twin is not None and shape.columns[2:] == shape.extents and shape.has_area != shape.is_position


class Rule(NamedTuple):
    """Which groups may merge."""

    radius: float
    # Groups nearer than this are one thing marked twice, whoever marked them.
    doubled: float
    shape_weight: float = 1.0

    def allows(self, distance: float, ours: set[int], theirs: set[int]) -> bool:
        """For two groups within the radius, with these volunteers."""
        return distance < self.doubled or 100 * len(ours & theirs) <= FORGIVEN_PERCENT * min(len(ours), len(theirs))


def group_image(geometry: Floats, users: Integers, shape: Shape, rule: Rule) -> Integers:
    """Each mark's group. Groups are numbered in the order of their first marks, which also breaks ties in cost."""
    # A group goes by the row of its first mark.
    members = [[mark] for mark in range(len(geometry))]
    volunteers = [{user} for user in users.tolist()]
    totals, means = geometry.copy(), geometry.copy()

    def merges(group: int, others: slice) -> Iterator[tuple[float, int, int, int, int]]:
        """The cost of each merge that is allowed, its two groups, and their sizes now."""
        distances = shape.distances(means[group, None], means[others], rule.shape_weight)[0]
        near = np.flatnonzero(distances <= rule.radius)
        for other, distance in zip(near.tolist(), distances[near].tolist(), strict=True):
            first, second = sorted((group, other))
            n, m = len(members[first]), len(members[second])
            if n and m and group != other and rule.allows(distance, volunteers[first], volunteers[second]):
                yield distance * distance * (n * m) / (n + m), first, second, n, m

    def merge(first: int, second: int) -> None:
        members[first], members[second] = members[first] + members[second], []
        volunteers[first] |= volunteers[second]
        totals[first] += totals[second]
        means[first] = totals[first] / len(members[first])

    # Identical marks start as one group.
    firsts: dict[bytes, int] = {}
    for mark, row in enumerate(geometry + 0.0):
        if (first := firsts.setdefault(row.tobytes(), mark)) != mark:
            merge(first, mark)
    queue = sorted(each for mark in firsts.values() for each in merges(mark, slice(mark)))
    while queue:
        _, first, second, n, m = heapq.heappop(queue)
        if (len(members[first]), len(members[second])) == (n, m):
            merge(first, second)
            for each in merges(first, slice(None)):
                heapq.heappush(queue, each)

    labels = np.empty(len(geometry), np.int32)
    for label, marks in enumerate(filter(None, members)):
        labels[marks] = label
    return labels


def group_images(marks: Marks, labels: Integers, images: range, rule: Rule) -> None:
    for image in images:
        rows = marks.rows(image)
        labels[rows] = group_image(marks.geometry[rows], marks.users[rows], marks.shape, rule)


# The grouping through its kernels, with the plain version's labels.

_FEW_VIEWERS = 20
_LEAST_PART = 1 / 64


def _search(marks: Marks, images: range, rule: Rule) -> Any:
    from crowdsweep_common.clustering import consensus_kernels as kernels

    rows = slice(marks.starts[images.start], marks.starts[images.stop])
    # The more viewers, the nearer a mark's partner.
    viewers = np.diff(marks.viewers.starts[images.start : images.stop + 1]).mean()
    part = float(np.clip(_FEW_VIEWERS / viewers, _LEAST_PART, 1))
    first = part * rule.radius
    cell = 2 * first / np.array([rule.shape_weight, 2 - rule.shape_weight])
    if marks.shape.has_area:
        bounds = marks.shape.bounds(marks.geometry[rows])
        cell = (bounds[:, 2:] - bounds[:, :2]).mean(axis=0) * first / (1 - first)
    radius, doubled, shape_weight = map(float, rule)
    return kernels.Search(radius, doubled, shape_weight, marks.shape.has_area, part, *(cell + 2).tolist())


def group_images_compiled(marks: Marks, labels: Integers, images: range, rule: Rule) -> None:
    from crowdsweep_common.clustering import consensus_kernels as kernels

    starts = marks.starts[images.start : images.stop + 1]
    most = int(np.diff(starts).max())
    if not most:
        return
    means = np.empty((most, len(marks.shape.columns)))
    scratch = kernels.Scratch(
        groups=np.empty(most, kernels.GROUP),
        totals=np.empty_like(means),
        means=means,
        records=with_twin(marks.shape).twin.records(means),
        buckets=np.empty(2 * most, np.int32),
        tournament=np.empty(2 * most, np.int32),
        present=np.zeros(len(marks.user_names), np.bool_),
    )
    kernels.group_images(starts, marks.geometry, marks.users, _search(marks, images, rule), scratch, labels)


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
    from crowdsweep_common.clustering.consensus_kernels import GROUP, NONE, Links, LinkScratch, link_images

    size, (starts, others, distances) = len(marks), table
    links = Links(starts, starts[1:].copy(), np.full(size, NONE), others.copy(), far - distances, far, doubled)
    linked, tournament = np.empty(size, np.int64), np.empty(2 * size, np.int32)
    scratch = LinkScratch(
        np.zeros(size, GROUP), np.zeros(size), linked, tournament, np.zeros(len(marks.user_names), bool)
    )
    merges = _Merges(np.arange(size), np.full(size, np.inf))
    link_images(marks.starts, marks.users, kept, links, scratch, *merges)
    return merges
