"""What a clustering algorithm provides, and the parts from which one is usually made."""

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from crowdsweep_common.arrays import Floats, Integers, run_of_item
from crowdsweep_common.grid import SHAPE_WEIGHT, Axis, Combination, Ranges
from crowdsweep_common.memory import require_matrix
from crowdsweep_common.scoring.objects import Objects, Weights
from crowdsweep_common.shapes.nearby import distance_table
from crowdsweep_common.shapes.shape import Shape
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.study import Fitted

# Gives every mark its group within its image, or NOISE. It is given no axis of a filter. Threads may share one.
Labeller = Callable[[Combination], Integers]
# Makes a labeller from the marks, the ranges of the axes and, if the algorithm has a `fit`, what that gave.
Prepare = Callable[..., Labeller]


class Axes(NamedTuple):
    """An algorithm's axes, in column order: where distances are lengths, and where they are 1 - IoU."""

    lengths: tuple[Axis, ...]
    overlaps: tuple[Axis, ...]

    def of(self, shape: Shape) -> tuple[Axis, ...]:
        """Those that apply to a shape. Only points have a shape_weight."""
        axes = self.overlaps if shape.has_area else self.lengths
        return tuple(axis for axis in axes if shape.is_position or axis.name != SHAPE_WEIGHT.name)


@dataclass(frozen=True)
class Algorithm:
    """A way to group each image's marks. Only the first five fields are required."""

    name: str
    # As a sentence names it.
    title: str
    # Completes "Each image's marks were clustered with ..." in the report's methods paragraph.
    method: str | Callable[[Shape, Ranges], str]
    axes: Axes
    # The definition, which is the `sklearn` engine. Its groups may have any numbers from 0, gaps included.
    prepare: Prepare
    # The same labels as int32, numbered from 0 without gaps, from kernels that release the GIL.
    prepare_compiled: Prepare | None = None
    # Refuses marks and ranges for which the compiled form lacks the memory.
    check_memory: Callable[[Marks, Ranges], None] | None = None
    # What a labeller caches depends on these axes alone. It keeps CACHED_KEYS such entries.
    cached_by: tuple[str, ...] = ()
    # Within such an entry, it saves a little more where combinations with the same values of these follow each other.
    then_by: tuple[str, ...] = ()
    # Raised whenever a change alters its labels, so that old and new rows are never mixed.
    version: int = 1
    # Runs once, on all the volunteers' images, silently. It may refuse the marks.
    # It is told whether it may use kernels, the axes that have values, and how many threads it may use.
    # Neither the kernels nor the threads may change what it learns.
    fit: Callable[[Marks, bool, Ranges, int], Fitted] | None = None
    # How much each mark counts in its object, given what was fitted.
    weigh: Callable[[Objects, Combination, Any], Weights | None] | None = None
    # What the user should know of what was fitted, if anything.
    note: Callable[[Marks, Ranges, Any], str | None] | None = None
    # What `apply` warns of, if anything, given the number of objects in each image (or class of one) that has any.
    warning: Callable[[Combination, Integers], str | None] | None = None
    # Why these marks would suit it, if they would. It completes "Try --algorithm NAME, which ...".
    appeal: Callable[[Marks], str | None] | None = None
    # Whether its objects are meant to have several marks.
    merges: bool = True


# For an algorithm that takes each image's matrix of distances


def on_distances(cluster_image: Callable[..., Integers]) -> Prepare:
    """A `prepare` from a function of one image's (n, n) distances, with n >= 1, and of each other axis by name."""

    def prepare(marks: Marks, ranges: Ranges) -> Labeller:
        distances_of = image_distances(marks)

        def label(combination: Combination) -> Integers:
            parameters = dict(combination)
            shape_weight = parameters.pop("shape_weight", 1.0)
            labels = np.empty(len(marks), np.int64)
            for image in np.flatnonzero(marks.sizes).tolist():
                labels[marks.rows(image)] = cluster_image(distances_of(image, shape_weight), **parameters)
            return labels

        return label

    return prepare


def image_distances(marks: Marks) -> Callable[[int, float], Floats]:
    """A function from an image and a shape_weight to the distances between its marks."""

    def measure(image: int, shape_weight: float) -> Floats:
        geometry = marks.of_image(image)
        return marks.shape.distances(geometry, geometry, shape_weight)

    if marks.shape.formulas:
        return measure

    # The other shapes' distances are costly, so they are measured just once.
    table = distance_table(
        marks.shape, marks.geometry, marks.image_of_mark(), np.inf, compiled=False, names=marks.names
    )

    def look_up(image: int, shape_weight: float) -> Floats:
        rows = marks.rows(image)
        starts = table.starts[rows.start : rows.stop + 1]
        listed = slice(starts[0], starts[-1])
        distances = 1 - np.eye(marks.sizes[image])  # The table leaves out the marks that do not overlap.
        distances[run_of_item(starts), table.others[listed] - rows.start] = table.distances[listed]
        return distances

    return look_up


def require_matrices(marks: Marks) -> None:
    """Refuse marks of which some image has too many for a matrix."""
    largest = int(marks.sizes.argmax())
    require_matrix(int(marks.sizes[largest]), marks.names[largest])


# For an algorithm whose combinations share some work

# Combinations come one key after another, and the local executor never has more keys than this under way.
CACHED_KEYS = 2
# An entry is filled in so many parts, for threads to share out. Each part costs some time in Python.
_BLOCKS = min(16, 3 * (os.cpu_count() or 1))

Shared = TypeVar("Shared")


class SharedCache(Generic[Shared]):
    """What combinations share, such as a neighbour index. All the threads that need an entry fill it together.

    `allocate()` makes an empty entry, and `fill(entry, images, *key)` fills it for a range of images.
    Neither may refer to whatever holds the cache: in such a cycle, the entries would outlive their use.
    """

    def __init__(self, marks: Marks, allocate: Callable[[], Shared], fill: Callable[..., None]) -> None:
        cuts = np.searchsorted(marks.starts, np.linspace(0, len(marks), _BLOCKS + 1)).tolist()
        self._blocks = [range(first, end) for first, end in pairwise(cuts) if first < end]
        self._allocate = allocate
        self._fill = fill
        # For each key: the entry, and a lock for each of its blocks that is not filled yet.
        self._entries: dict[tuple[float, ...], tuple[Shared, dict[range, threading.Lock]]] = {}
        self._lock = threading.Lock()

    def __call__(self, *key: float) -> Shared:
        with self._lock:
            if key not in self._entries:
                if len(self._entries) == CACHED_KEYS:
                    oldest = next(iter(self._entries))
                    del self._entries[oldest]
                self._entries[key] = (self._allocate(), {block: threading.Lock() for block in self._blocks})
            entry, unfilled = self._entries[key]
        for wait in (False, True):  # First the blocks that no other thread has begun.
            for block, lock in unfilled.copy().items():
                if not lock.acquire(blocking=wait):
                    continue
                try:
                    if block in unfilled:
                        self._fill(entry, block, *key)
                        del unfilled[block]
                finally:
                    lock.release()
        return entry
