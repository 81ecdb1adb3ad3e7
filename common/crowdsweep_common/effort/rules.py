"""When an image stops, and the grid of an effort's replays."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.grid import Grid

FIXED, SETTLED = "fixed", "settled"

_SETTLED_LIMITS = 8
# Round numbers, so that one week's limits are mostly the next week's.
_GAINS = [float(f"{digits}e{power}") for power in range(-6, 5) for digits in (1, 1.5, 2, 3, 5, 7)]


class Rule(NamedTuple):
    name: str
    limit: float

    def __str__(self) -> str:
        return f"{self.name} {self.limit}"

    @classmethod
    def parse(cls, text: Any) -> "Rule":
        name, limit = text.split()
        return cls(name, {FIXED: int, SETTLED: float}[name](limit))


def grid_of(orders: Iterable[int], rules: Iterable[Any]) -> Grid:
    """Its second axis is text, so that a task and a journal's line say in words which rule they are for."""
    return Grid({"order": tuple(orders), "rule": tuple(map(str, rules))})  # type: ignore[arg-type]


def rules_of(grid: Grid) -> list[Rule]:
    return [Rule.parse(text) for text in grid.axes["rule"]]


def _rising(first: Iterable[int], then: Iterable[int], below: int) -> list[int]:
    """The first numbers, then the others, then those times ten, and so on."""
    further: Iterator[int] = (number * 10**power for power in itertools.count() for number in then)
    return list(itertools.takewhile(lambda number: number < below, itertools.chain(first, further)))


def fixed_rules(most: int) -> list[Rule]:
    return [
        Rule(FIXED, limit)
        for limit in (*_rising((1, 2, 3, 4, 5, 6, 8), (10, 12, 15, 20, 25, 30, 40, 50, 60, 80), most), most)
    ]


def checkpoints(most: int) -> list[int]:
    """The numbers of viewers at which the gain is looked at. To look at every one would cost their square."""
    return _rising(range(1, 10), (10, 12, 14, 16, 18, 21, 24, 28, 32, 37, 43, 50, 60, 70, 85), most)


def stops(gains: dict[int, Floats], viewers: Integers, limit: float) -> Integers:
    """From the gains at each checkpoint, and all the viewers that each image has, to those that it keeps."""
    kept = viewers.copy()
    for checkpoint in sorted(gains, reverse=True):
        kept[gains[checkpoint] < limit] = checkpoint
    return kept


def settled_rules(gains: dict[int, Floats], viewers: Integers) -> list[Rule]:
    """Spread over the curve, more closely where it is steep, and the fewest views first."""
    views = {limit: stops(gains, viewers, limit).mean() for limit in _GAINS}
    useful = [limit for limit in _GAINS if views[_GAINS[-1]] < views[limit] < viewers.mean()]
    targets = np.linspace(np.sqrt(1.5), np.sqrt(0.9 * viewers.mean()), _SETTLED_LIMITS) ** 2
    limits = {min(useful, key=lambda limit: abs(views[limit] - target)) for target in targets if useful}
    return [Rule(SETTLED, limit) for limit in sorted(limits, reverse=True)]
