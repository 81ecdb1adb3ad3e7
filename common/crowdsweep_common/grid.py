"""What to try: the combinations that some axes span."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal, DecimalException
from functools import cached_property
from typing import Any, NamedTuple

from crowdsweep_common.errors import InputError, option_name

# A hyperparameter, and its values as users give them.

MAX_COMBINATIONS = 1_000_000
# For an axis in the unit of the marks: far beyond the distance between any two.
MAX_LENGTH = 10**17

AxisValues = str | float | Iterable[float]


class Crowd(NamedTuple):
    """What --auto measures in a study."""

    # The distance from a typical mark within which lie half of the marks on its object. For shapes, their centres.
    spread: float
    marks_per_object: float
    # The shape_weight under which near marks lie as far apart in x as in y.
    even_weight: float


def two_digits(value: float) -> float:
    return float(f"{value:.2g}")


def spreads(*multiples: float) -> Callable[[Crowd], AxisValues]:
    """The values under --auto of an axis that is a distance between points."""
    return lambda crowd: [two_digits(multiple * crowd.spread) for multiple in multiples]


def numbers_of_marks(crowd: Crowd) -> AxisValues:
    """The values under --auto of an axis that counts an object's marks."""
    shares = 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.36, 0.43, 0.5, 0.6, 0.75
    return [2, 3, 4, *(max(round(share * crowd.marks_per_object), 2) for share in shares)]


def _shape_weights(crowd: Crowd) -> AxisValues:
    """Just 1 for a round scatter: on few images, further values would only fit noise."""
    furthest = min(max(int(15 * (crowd.even_weight - 1)), -8), 8)
    return [(10 + tenths) / 10 for tenths in range(min(furthest, 0), max(furthest, 0) + 1)]


@dataclass(frozen=True)
class Axis:
    """Its values lie between `above` and `below`, which are themselves allowed only if it is `closed`."""

    name: str
    meaning: str
    # A sweep's values when none are given. Without a default, the axis is optional: it is then left out.
    # A function is given what the algorithm has fitted, as is `choose`, and then the axes that are given.
    default: str | Callable[[Any], AxisValues] | None = None
    # The value that changes nothing: the same as leaving the axis out.
    neutral: float | None = None
    # Gives the value when just one is wanted and none is given, in place of the neutral one.
    choose: Callable[[Any, Any], float | None] | None = None
    # A sweep's values under --auto, in place of the default. A default that comes from the marks needs none.
    auto: Callable[[Crowd], AxisValues] | None = None
    whole: bool = False
    above: int = 0
    below: int = 10**9
    closed: bool = False
    # Whether tables show a whole value as 1.0 rather than 1.
    keeps_point: bool = False

    def allows(self, value: float | Decimal) -> bool:
        return self.above <= value <= self.below if self.closed else self.above < value < self.below

    def parse(self, given: AxisValues) -> tuple[float, ...]:
        """The distinct values, rising, of a number, numbers, a comma list or `start:stop[:step]`."""
        if isinstance(given, str):
            parts = given.split(",")
        elif isinstance(given, Iterable):
            parts = [str(value) for value in itertools.islice(given, MAX_COMBINATIONS + 1)]
        else:
            parts = [str(given)]
        spans = [self._span(part.strip()) for part in parts]
        size = sum(count for _, _, count in spans)
        if not size:
            raise self._error("has no values")
        if size > MAX_COMBINATIONS:
            raise self._error(f"has too many values; the limit is {MAX_COMBINATIONS:,} combinations")
        values = {self._checked(start + step * i) for start, step, count in spans for i in range(count)}
        return tuple(sorted(values))

    def _span(self, text: str) -> tuple[Decimal, Decimal, int]:
        try:
            numbers = [Decimal(number) for number in text.split(":")]
        except DecimalException:
            numbers = []
        if not 1 <= len(numbers) <= 3 or not all(number.is_finite() for number in numbers):
            raise self._error(f"takes a number, a comma list or start:stop[:step]; got {text!r}")
        start, stop = numbers[0], numbers[:2][-1]
        step = numbers[2] if len(numbers) == 3 else Decimal(1)
        self._checked(start)
        self._checked(stop)
        if not 0 < float(step) < math.inf:
            raise self._error(f"needs a step above 0; got {text!r}")
        if stop < start:
            raise self._error(f"has a backwards range, {text!r}; put the lower end first")
        return start, step, int((stop - start) / step) + 1

    def _checked(self, exact: Decimal) -> float:
        value = float(exact)
        if not self.allows(value):
            ends = "from {} to {:,}" if self.closed else "above {} and below {:,}"
            raise self._error(f"must be {ends.format(self.above, self.below)}; got {exact}")
        if self.whole and not value.is_integer():
            raise self._error(f"must be a whole number; got {exact}")
        return int(value) if value.is_integer() and not self.keeps_point else value

    def _error(self, problem: str) -> InputError:
        return InputError(f"{self.name} ({option_name(self.name)}) {problem}.")


MIN_SAMPLES = Axis(
    "min_samples",
    "Marks near a mark, itself included, that make it a core mark",
    "3:9",
    auto=numbers_of_marks,
    whole=True,
)
SHAPE_WEIGHT = Axis(
    "shape_weight",
    "Weight w of x in the distance; y gets 2 - w",
    "0.9:1.9:0.1",
    auto=_shape_weights,
    neutral=1.0,
    below=2,
    keeps_point=True,
)


Combination = dict[str, float]
# Some values on each axis, among them the least and the largest.
Ranges = Mapping[str, Sequence[float]]


def describe(combination: Combination) -> str:
    return ", ".join(f"{name}={value}" for name, value in combination.items()) or "no setting"


def ranges_of(combination: Combination) -> Ranges:
    return {name: (value,) for name, value in combination.items()}


@dataclass(frozen=True)
class Grid:
    """Each axis's values, rising. In grid order the last axis changes fastest."""

    axes: Mapping[str, tuple[float, ...]]
    # What an axis counts as in a grid or a combination that leaves it out.
    neutral: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        size = math.prod(self.shape)
        if size > MAX_COMBINATIONS:
            raise InputError(
                f"The grid has {size:,} combinations, and the limit is {MAX_COMBINATIONS:,}. "
                "Use wider steps, then refine around the best."
            )

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(values) for values in self.axes.values())

    @property
    def ranges(self) -> Ranges:
        return {name: (values[0], values[-1]) for name, values in self.axes.items()}

    def __len__(self) -> int:
        return math.prod(self.shape)

    def __iter__(self) -> Iterator[Combination]:
        return (dict(zip(self.axes, values, strict=True)) for values in itertools.product(*self.axes.values()))

    def __getitem__(self, position: int) -> Combination:
        return {name: values[position // self._strides[name] % len(values)] for name, values in self.axes.items()}

    def position(self, combination: Combination) -> int | None:
        """Where a combination, perhaps of an earlier grid, stands in this one."""
        values = {**self.neutral, **combination}
        if any(value != self.neutral.get(name) for name, value in values.items() if name not in self.axes):
            return None
        try:
            return sum(offsets[values[name]] for name, offsets in self._offsets.items())
        except KeyError:
            return None

    def group_of(self, position: int, names: Iterable[str]) -> int:
        """A number that is the same for the positions that agree on these axes, and rises with them in turn."""
        group = 0
        for name in names:
            if name in self.axes:
                size = len(self.axes[name])
                group = group * size + position // self._strides[name] % size
        return group

    @cached_property
    def _strides(self) -> dict[str, int]:
        return {name: math.prod(self.shape[i + 1 :]) for i, name in enumerate(self.axes)}

    @cached_property
    def _offsets(self) -> dict[str, dict[float, int]]:
        return {
            name: {value: i * self._strides[name] for i, value in enumerate(values)}
            for name, values in self.axes.items()
        }
