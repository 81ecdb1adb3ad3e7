"""What combinations share, such as a neighbour index: made once, by all the threads that need it."""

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

# What a clustering algorithm provides.

# Gives every mark its cluster within its image, or NOISE. It is given no axis of a filter. Threads may share one.
Labeller = Callable[[Combination], Integers]
# From the marks, the ranges and, if the algorithm has a `fit`, what that gave.
Prepare = Callable[..., Labeller]


class Axes(NamedTuple):
    """An algorithm's axes, in column order: where distances are lengths, and where they are 1 - IoU."""

    lengths: tuple[Axis, ...]
    overlaps: tuple[Axis, ...]

    def of(self, shape: Shape) -> tuple[Axis, ...]:
        own = self.overlaps if shape.has_area else self.lengths
        return tuple(axis for axis in own if shape.is_position or axis.name != SHAPE_WEIGHT.name)


@dataclass(frozen=True)
class Algorithm:
    name: str
    # As a sentence names it.
    title: str
    # Completes "Each image's marks were clustered with ..." in the report's methods paragraph.
    method: str | Callable[[Shape, Ranges], str]
    axes: Axes
    # The definition, which is the `sklearn` engine. Its clusters may have any numbers from 0, gaps included.
    prepare: Prepare
    # The same labels as int32, numbered from 0 without gaps, from kernels that release the GIL.
    prepare_compiled: Prepare | None = None
    # Refuses marks and ranges for which the compiled form lacks the memory.
    check_memory: Callable[[Marks, Ranges], None] | None = None
    # What a labeller caches depends on these axes alone. It keeps two such entries.
    cached_by: tuple[str, ...] = ()
    # Within such an entry, it saves a little more where combinations with the same values of these follow each other.
    then_by: tuple[str, ...] = ()
    # Raised whenever a change alters its labels, so that old and new rows are never mixed.
    version: int = 1
    # Runs once, on all the volunteers' images, silently. It may refuse the marks.
    # It is told whether it may use kernels, and must learn the very same either way.
    fit: Callable[[Marks, bool], Fitted] | None = None
    # These two are also given what was fitted. The second says what the user should know of it.
    weigh: Callable[[Objects, Combination, Any], Weights | None] | None = None
    notice: Callable[[Marks, Ranges, Any], str | None] | None = None
    # What `apply` warns of, if anything, given the number of objects in each image (or class of one) that has any.
    caution: Callable[[Combination, Integers], str | None] | None = None
    # Why these marks would suit it, if they would. It completes "Try --algorithm NAME, which ...".
    appeal: Callable[[Marks], str | None] | None = None
    # Whether its objects are meant to have several marks.
    merges: bool = True


def require_matrices(marks: Marks) -> None:
    largest = int(marks.sizes.argmax())
    require_matrix(int(marks.sizes[largest]), marks.names[largest])


def image_distances(marks: Marks) -> Callable[[int, float], Floats]:
    """From an image and a shape_weight, to the distances between its marks. Costly ones are measured just once."""
    if marks.shape.twin:
        return lambda image, weight: marks.shape.distances(marks.of_image(image), marks.of_image(image), weight)
    table = distance_table(marks.shape, marks.geometry, marks.image_of_mark(), np.inf, compiled=False)

    def matrix(image: int, weight: float) -> Floats:
        first, end = marks.starts[image : image + 2]
        starts, distances = table.starts[first : end + 1], 1 - np.eye(end - first)
        listed = slice(starts[0], starts[-1])
        distances[run_of_item(starts), table.others[listed] - first] = table.distances[listed]
        return distances

    return matrix


def on_distances(cluster_image: Callable[..., Integers]) -> Prepare:
    """A `prepare` from a function of one image's (n, n) distances, with n >= 1, and of each other axis by name."""

    def prepare(marks: Marks, ranges: Ranges) -> Labeller:
        distances = image_distances(marks)

        def label(combination: Combination) -> Integers:
            parameters = dict(combination)
            weight = parameters.pop("shape_weight", 1.0)
            labels = np.empty(len(marks), np.int64)
            for image in np.flatnonzero(marks.sizes).tolist():
                labels[marks.rows(image)] = cluster_image(distances(image, weight), **parameters)
            return labels

        return label

    return prepare


# Combinations come one key after another, and the local executor never has more keys than this under way.
CACHED_KEYS = 2
_BLOCKS = 16

Shared = TypeVar("Shared")


class SharedCache(Generic[Shared]):
    """`allocate()` makes an empty entry, and `fill(entry, images, *key)` fills it for a range of images.

    Neither may refer to whatever holds the cache: in such a cycle, the entries would outlive their use.
    """

    def __init__(self, marks: Marks, allocate: Callable[[], Shared], fill: Callable[..., None]) -> None:
        cuts = np.searchsorted(marks.starts, np.linspace(0, len(marks), _BLOCKS + 1)).tolist()
        self._blocks = [range(first, end) for first, end in pairwise(cuts) if first < end]
        self._allocate, self._fill = allocate, fill
        self._entries: dict[tuple[float, ...], tuple[Shared, dict[range, threading.Lock]]] = {}
        self._lock = threading.Lock()

    def __call__(self, *key: float) -> Shared:
        with self._lock:
            if key not in self._entries:
                if len(self._entries) == CACHED_KEYS:
                    del self._entries[next(iter(self._entries))]
                self._entries[key] = self._allocate(), {block: threading.Lock() for block in self._blocks}
            entry, unfilled = self._entries[key]
        for wait in (False, True):  # First the blocks that no other thread has begun.
            for block, lock in unfilled.copy().items():
                if lock.acquire(blocking=wait):
                    try:
                        if block in unfilled:
                            self._fill(entry, block, *key)
                            del unfilled[block]
                    finally:
                        lock.release()
        return entry
