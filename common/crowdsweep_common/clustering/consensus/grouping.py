"""The definition of the grouping: Ward's merging, which keeps apart what the same volunteers told apart."""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.shapes.shape import Shape
from crowdsweep_common.study.marks import Marks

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
