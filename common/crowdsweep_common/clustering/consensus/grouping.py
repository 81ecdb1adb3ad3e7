"""The definition of the grouping: Ward's merging, which keeps apart what the same volunteers told apart."""

import heapq
from collections.abc import Iterator

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.shapes.shape import Shape
from crowdsweep_common.study.marks import Marks

# Two groups may share this much of the smaller one's volunteers, which forgives double clicks.
FORGIVEN_PERCENT = 30


def group_image(geometry: Floats, users: Integers, shape: Shape, radius: float, shape_weight: float) -> Integers:
    """Each mark's group. Groups are numbered in the order of their first marks, which also breaks ties in cost."""
    # A group goes by the row of its first mark.
    members = [[mark] for mark in range(len(geometry))]
    volunteers = [{user} for user in users.tolist()]
    totals, means = geometry.copy(), geometry.copy()

    def merges(group: int, others: slice) -> Iterator[tuple[float, int, int, int, int]]:
        """The cost of each merge that is allowed, its two groups, and their sizes now."""
        distances = shape.distances(means[group, None], means[others], shape_weight)[0]
        near = np.flatnonzero(distances <= radius)
        for other, distance in zip(near.tolist(), distances[near].tolist(), strict=True):
            first, second = sorted((group, other))
            n, m, ours, theirs = len(members[first]), len(members[second]), volunteers[first], volunteers[second]
            if n and m and 100 * len(ours & theirs) <= FORGIVEN_PERCENT * min(len(ours), len(theirs)):
                yield distance * distance * (n * m) / (n + m), first, second, n, m

    queue = sorted(merge for mark in range(len(geometry)) for merge in merges(mark, slice(mark)))
    while queue:
        _, first, second, n, m = heapq.heappop(queue)
        if (len(members[first]), len(members[second])) == (n, m):
            members[first], members[second] = members[first] + members[second], []
            volunteers[first] |= volunteers[second]
            totals[first] += totals[second]
            means[first] = totals[first] / (n + m)
            for merge in merges(first, slice(None)):
                heapq.heappush(queue, merge)

    labels = np.empty(len(geometry), np.int32)
    for label, marks in enumerate(filter(None, members)):
        labels[marks] = label
    return labels


def group_images(marks: Marks, labels: Integers, images: range, radius: float, shape_weight: float) -> None:
    for image in images:
        rows = marks.rows(image)
        labels[rows] = group_image(marks.geometry[rows], marks.users[rows], marks.shape, radius, shape_weight)
