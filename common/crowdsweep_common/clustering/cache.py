"""What combinations share, such as a neighbour index: made once, by all the threads that need it."""

import threading
from collections.abc import Callable
from itertools import pairwise
from typing import Generic, TypeVar

import numpy as np

from crowdsweep_common.study.marks import Marks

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
