"""How consensus groups an image's marks: it merges the nearest groups, but keeps apart what people told apart.

Points, boxes and circles are *plain* shapes, whose groups are compared by their means (Ward's method). The mean of any
other shape is costly, so its groups are compared by the mean distance between their marks (average linkage).

A *look* is one volunteer's sight of one frame. Someone who makes two marks in one look says that there are two things.
"""

import heapq
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from crowdsweep_common.arrays import Flags, Floats, Integers, run_of_item
from crowdsweep_common.scoring.objects import NOISE, Objects
from crowdsweep_common.shapes.distances import DistanceTable
from crowdsweep_common.shapes.nearby import distance_table, meeting, reach_boxes
from crowdsweep_common.shapes.shape import Geometry, Shape, formulas_of
from crowdsweep_common.study.marks import Marks

if TYPE_CHECKING:
    from crowdsweep_common.clustering.consensus_kernels import Limits

# Two groups may share this much of the smaller one's looks, which forgives double clicks.
FORGIVEN_PERCENT = 30
# Groups that are nearer than this are one thing, marked twice: in scales, and for shapes with an area in 1 - IoU.
DOUBLED_IN_SCALES = 0.75
DOUBLED_OVERLAP = 0.2
# Marking a thing afresh is less exact than a double click, so where people do that, the limit is so many times wider.
DOUBLED_IF_REPEATED = 2.5
# The most volunteers whose drawings on one image are all compared with each other.
PANEL_SIZE = 200
_FAR_IN_SCALES = 20
_SIGNIFICANT_DIGITS = 12
# Measuring overlaps takes some kilobytes for each mark, so only so many are measured at once.
_MARKS_AT_ONCE = 5_000


def has_plain_mean(shape: Shape) -> bool:
    """Whether a mark is just a centre and its extents, so that the mean of some marks is that of each column."""
    return shape.formulas is not None and shape.columns[2:] == shape.extents and shape.has_area != shape.is_position


class Rule(NamedTuple):
    """Which groups may merge."""

    radius: float
    # Groups that are nearer than this merge whoever marked them.
    doubled: float
    shape_weight: float = 1.0
    # In average linkage, marks that are further apart count as this far.
    far: float = 1.0

    @classmethod
    def of(cls, shape: Shape, radius: float, scale: float, repeats: bool = False, shape_weight: float = 1.0) -> "Rule":
        """`repeats` says that this study's volunteers often mark a thing twice."""
        doubled = DOUBLED_OVERLAP if shape.has_area else DOUBLED_IN_SCALES * scale
        if repeats:
            doubled *= DOUBLED_IF_REPEATED
        if shape.has_area:
            return cls(radius, doubled)
        # It grows by doubling, so that all the usual radii share one table of distances.
        far = _FAR_IN_SCALES * scale
        while far < 2 * radius:
            far *= 2
        return cls(radius, doubled, shape_weight, far)

    def allows(self, distance: float, looks: set[int], other_looks: set[int]) -> bool:
        """Whether two groups that are within the radius may merge."""
        if distance < self.doubled:
            return True
        return 100 * len(looks & other_looks) <= FORGIVEN_PERCENT * min(len(looks), len(other_looks))

    def for_kernels(self, shape: Shape) -> "Limits":
        from crowdsweep_common.clustering.consensus_kernels import Limits

        return Limits(
            float(self.radius), float(self.doubled), FORGIVEN_PERCENT, float(self.shape_weight), shape.has_area
        )


class Grouping:
    """Groups these marks under any rule. An image's groups depend on its own marks alone, and not on their order.

    Threads may share one. Plain shapes are measured in whole `step`s, so that what ties in pixels ties in any unit.
    """

    def __init__(self, marks: Marks, step: float, compiled: bool) -> None:
        self._is_plain = has_plain_mean(marks.shape)
        self._marks = in_steps(marks, step) if self._is_plain else marks
        self._step = step
        self._compiled = compiled
        self._looks = looks_of(marks)
        self._on_panel = _panel_of(marks)
        self._tables: dict[tuple[range, float], tuple[Integers, DistanceTable]] = {}

    def labels(self, rule: Rule) -> Integers:
        """Each mark's group in its image."""
        labels = np.empty(len(self._marks), np.int32)
        self.fill(labels, range(len(self._marks.names)), np.ones(len(labels), bool), rule)
        return labels

    def fill(self, labels: Integers, images: range, kept: Flags, rule: Rule) -> None:
        """Fill in the labels of these images, in the order of the groups' first marks. What is not kept is NOISE."""
        marks = self._marks
        if marks.starts[images.start] == marks.starts[images.stop]:
            return
        if self._is_plain and not marks.shape.has_area:
            rule = rule._replace(radius=np.rint(rule.radius / self._step), doubled=np.rint(rule.doubled / self._step))
        grouped = kept & self._on_panel
        if not self._is_plain:
            for batch in batches_of(marks.starts, images, _MARKS_AT_ONCE):
                self._link(labels, batch, grouped, rule)
        elif self._compiled:
            _ward_by_kernel(marks, self._looks, grouped, images, rule, labels)
        else:
            _ward_by_definition(marks, self._looks, grouped, images, rule, labels)

        first, end = marks.starts[[images.start, images.stop]]
        waiting = first + np.flatnonzero(kept[first:end] & ~grouped[first:end])
        for image in np.unique(np.searchsorted(marks.starts, waiting, side="right") - 1).tolist():
            rows = marks.rows(image)
            own_marks = marks.take(np.array([image]))
            labels[rows] = _join_panel(own_marks, labels[rows], kept[rows], rule, self._compiled)

    def _link(self, labels: Integers, images: range, kept: Flags, rule: Rule) -> None:
        marks = self._marks
        if (images, rule.far) not in self._tables:
            self._tables[images, rule.far] = self._measure(images, rule.far)
        rows, table = self._tables[images, rule.far]
        starts = marks.starts[images.start : images.stop + 1]
        panel_starts = np.searchsorted(np.sort(rows), starts)
        leaders = _average_linkage(panel_starts, self._looks[rows], kept[rows], table, rule, marks.shape)
        groups = np.full(starts[-1] - starts[0], NOISE)
        groups[rows - starts[0]] = np.where(kept[rows], leaders, NOISE)
        labels[starts[0] : starts[-1]] = _by_first_marks(groups, starts - starts[0])

    def _measure(self, images: range, far: float) -> tuple[Integers, DistanceTable]:
        """The rows of the panel's marks, by image and then by place, and the distances between the near ones."""
        marks = self._marks
        starts = marks.starts[images.start : images.stop + 1]
        on_panel = self._on_panel[starts[0] : starts[-1]]
        rows = starts[0] + np.flatnonzero(on_panel)
        image_of_row = run_of_item(starts)[on_panel]
        x, y = marks.shape.centres(marks.geometry[rows]).T
        rows = rows[np.lexsort((self._looks[rows], y, x, image_of_row))]
        return rows, distance_table(marks.shape, marks.geometry[rows], image_of_row, far, self._compiled)


def batches_of(starts: Integers, images: range, size: int) -> list[range]:
    """These images, in runs of about `size` marks. Every run has a mark."""
    own = starts[images.start : images.stop + 1]
    cuts = np.searchsorted(own, np.arange(own[0], own[-1], size))
    cuts = np.unique(np.append(cuts, len(images))) + images.start
    return [range(first, end) for first, end in pairwise(cuts.tolist()) if starts[first] < starts[end]]


def scattered(numbers: Integers) -> Floats:
    """For each number, a fraction from 0 to 1 that serves as a random one, and is the same on any machine."""
    golden_ratio = np.uint64(0x9E3779B97F4A7C15)
    return np.asarray((numbers.astype(np.uint64) + np.uint64(1)) * golden_ratio / 2.0**64)


def step_of(marks: Marks) -> float:
    """The power of ten that is the twelfth significant digit of a typical coordinate."""
    sizes = np.abs(marks.geometry[marks.geometry != 0])
    typical = np.quantile(sizes, 0.5, method="lower") if len(sizes) else 1
    # Rounded first, as 100 * 1e-6 is a little below 1e-4.
    exponent = Decimal(f"{typical:.5e}").adjusted()
    return float(f"1e{max(exponent + 1 - _SIGNIFICANT_DIGITS, -130)}")


def in_steps(marks: Marks, step: float) -> Marks:
    """The same marks, with coordinates that are whole numbers of steps."""
    geometry = marks.geometry / step
    np.rint(geometry, out=geometry)
    if marks.shape.has_area:
        geometry[:, 2:] = np.maximum(geometry[:, 2:], 1)
    return replace(marks, geometry=geometry)


def looks_of(marks: Marks) -> Integers:
    """A number for each mark, which it shares with the marks that its volunteer made on the same frame."""
    if marks.frames is None or not len(marks):
        return marks.users.astype(np.int32, copy=False)
    frames = marks.frames.astype(np.int64) - marks.frames.min()
    _, looks = np.unique(frames * len(marks.user_names) + marks.users, return_inverse=True)
    return looks.astype(np.int32)


def _by_first_marks(groups: Integers, starts: Integers) -> Integers:
    """Labels that count each image's groups in the order of their first marks. No two images share a group."""
    rows = np.flatnonzero(groups != NOISE)
    _, firsts, group_of_row = np.unique(groups[rows], return_index=True, return_inverse=True)
    first_rows = rows[firsts]
    in_order = np.sort(first_rows)
    earlier_images = np.searchsorted(in_order, starts[run_of_item(starts)[first_rows]])
    labels = np.full(len(groups), NOISE, np.int32)
    labels[rows] = (np.searchsorted(in_order, first_rows) - earlier_images)[group_of_row]
    return labels


# Ward's method.


def ward(geometry: Floats, looks: Integers, shape: Shape, rule: Rule) -> Integers:
    """The definition, for one image: for each mark, the first mark of its group. Ties go to the earliest marks."""
    members = [[mark] for mark in range(len(geometry))]
    group_looks = [{look} for look in looks.tolist()]
    totals = geometry.copy()
    means = geometry.copy()

    def possible_merges(group: int, others: slice) -> Iterator[tuple[float, int, int, int, int]]:
        """The cost of each, its two groups, and their present sizes."""
        distances = shape.distances(means[group, None], means[others], rule.shape_weight)[0]
        near = np.flatnonzero(distances <= rule.radius)
        for other, distance in zip(near.tolist(), distances[near].tolist(), strict=True):
            first, second = sorted((group, other))
            n = len(members[first])
            m = len(members[second])
            if n and m and group != other and rule.allows(distance, group_looks[first], group_looks[second]):
                yield distance * distance * (n * m) / (n + m), first, second, n, m

    def merge(first: int, second: int) -> None:
        members[first] += members[second]
        members[second] = []
        group_looks[first] |= group_looks[second]
        totals[first] += totals[second]
        means[first] = totals[first] / len(members[first])

    # Identical marks start as one group.
    first_alike: dict[tuple[float, ...], int] = {}
    for mark, row in enumerate(geometry.tolist()):
        first = first_alike.setdefault(tuple(row), mark)
        if first != mark:
            merge(first, mark)

    queue = sorted(each for mark in first_alike.values() for each in possible_merges(mark, slice(mark)))
    while queue:
        _, first, second, n, m = heapq.heappop(queue)
        if len(members[first]) == n and len(members[second]) == m:
            merge(first, second)
            for each in possible_merges(first, slice(None)):
                heapq.heappush(queue, each)

    leaders = np.empty(len(geometry), np.int64)
    for leader, marks in enumerate(members):
        leaders[marks] = leader
    return leaders


def _ward_by_definition(
    marks: Marks, looks: Integers, kept: Flags, images: range, rule: Rule, labels: Integers
) -> None:
    for image in images:
        rows = marks.rows(image)
        geometry = marks.geometry[rows]
        chosen = np.flatnonzero(kept[rows])
        # In the order of their places, so that ties do not depend on the order of the table's rows.
        chosen = chosen[np.lexsort(geometry[chosen].T[::-1])]
        groups = np.full(len(geometry), NOISE)
        groups[chosen] = ward(geometry[chosen], looks[rows][chosen], marks.shape, rule)
        labels[rows] = _by_first_marks(groups, np.array([0, len(groups)]))


def _ward_by_kernel(marks: Marks, looks: Integers, kept: Flags, images: range, rule: Rule, labels: Integers) -> None:
    from crowdsweep_common.clustering import consensus_kernels as kernels

    starts = marks.starts[images.start : images.stop + 1]
    most = int(np.diff(starts).max()) + 1
    records = formulas_of(marks.shape).records
    cutting = kernels.Cutting(
        rows=np.empty(most, np.uint32),
        spare_rows=np.empty(most, np.uint32),
        pending=np.empty((most, 2), np.int32),
        bin_of_mark=np.empty(most, np.uint32),
        bin_sizes=np.empty(most, np.int32),
        lows=np.empty(most),
        highs=np.empty(most),
    )
    means = np.empty((most, len(marks.shape.columns)))
    merging = kernels.Merging(
        groups=np.empty(most, kernels.GROUP),
        totals=np.empty_like(means),
        means=means,
        records=records(means),
        buckets=np.empty(2 * most, np.int32),
        tournament=np.empty(2 * most, np.int32),
        flagged=np.zeros(looks[starts[0] : starts[-1]].max() + 1, bool),
    )
    ward_marks = kernels.WardMarks(marks.geometry, records(marks.geometry), looks)
    kernels.group_by_ward(starts, ward_marks, kept, rule.for_kernels(marks.shape), cutting, merging, labels)


# Average linkage, which both engines run from the kernel.


def _average_linkage(
    starts: Integers, looks: Integers, kept: Flags, table: DistanceTable, rule: Rule, shape: Shape
) -> Integers:
    """For each of the table's marks, the first mark of its group."""
    from crowdsweep_common.clustering import consensus_kernels as kernels

    count = len(looks)
    links = kernels.Links(
        starts=table.starts,
        ends=table.starts[1:].copy(),
        following=np.full(count, kernels.NONE),
        others=table.others.copy(),
        nearness=rule.far - table.distances,
        far=float(rule.far),
    )
    linking = kernels.Linking(
        groups=np.zeros(count, kernels.GROUP),
        sums=np.zeros(count),
        linked=np.empty(count, np.int64),
        tournament=np.empty(2 * count, np.int32),
        flagged=np.zeros(looks.max() + 1, bool),
    )
    leaders = np.empty(count, np.int64)
    kernels.group_by_linkage(starts, looks, kept, links, rule.for_kernels(shape), linking, leaders)
    return leaders


# Images that a great many drew on, such as a tutorial's.
#
# All the drawings of one object overlap, so comparing them costs the square of their number. There a panel of the
# volunteers is grouped, and each other drawing joins one of its groups. Points need none: their search stays local.


def _panel_of(marks: Marks) -> Flags:
    """Whether each mark is by a volunteer on its image's panel. On most images that is everyone."""
    on_panel = np.ones(len(marks), bool)
    if marks.shape.is_position:
        return on_panel
    for image in np.flatnonzero(np.diff(marks.viewers.starts) > PANEL_SIZE).tolist():
        users = marks.users[marks.rows(image)]
        volunteers = np.unique(users)
        panel = volunteers[scattered(volunteers).argsort()[:PANEL_SIZE]]
        on_panel[marks.rows(image)] = np.isin(users, panel)
    return on_panel


def _join_panel(marks: Marks, panel_labels: Integers, kept: Flags, rule: Rule, compiled: bool) -> Integers:
    """The labels of one image's marks, from those of its panel. A mark with no group within the radius stays alone."""
    groups = Objects(marks, panel_labels)
    waiting = np.flatnonzero(kept & (panel_labels == NOISE))
    labels = panel_labels.astype(np.int64)
    labels[waiting] = len(groups) + np.arange(len(waiting))
    shared = np.flatnonzero(groups.sizes > 1)
    if len(shared):
        for first in range(0, len(waiting), _MARKS_AT_ONCE):
            batch = waiting[first : first + _MARKS_AT_ONCE]
            rows, near, distances = _pairs_within(
                marks.shape, marks.geometry[batch], groups.geometry[shared], rule.radius, compiled
            )
            # A larger group draws marks from further away, or one at an object's fringe would take half of its marks.
            costs = distances * distances / groups.sizes[shared[near]]
            order = np.lexsort((costs, rows))
            cheapest = order[np.diff(rows[order], prepend=-1) > 0]
            labels[batch[rows[cheapest]]] = shared[near[cheapest]]
    return _by_first_marks(labels, marks.starts)


def _pairs_within(
    shape: Shape, geometry: Geometry, others: Geometry, radius: float, compiled: bool
) -> tuple[Integers, Integers, Floats]:
    """The rows of each mark and each of the others that is within the radius of it, and their distances."""
    rows, near = meeting(
        reach_boxes(shape, geometry, radius),
        np.zeros(len(geometry), np.int64),
        reach_boxes(shape, others, radius),
        np.zeros(len(others), np.int64),
    )
    distances = shape.between_marks(np.concatenate([geometry, others]), rows, len(geometry) + near, compiled)
    within = distances <= radius
    return rows[within], near[within], distances[within]
