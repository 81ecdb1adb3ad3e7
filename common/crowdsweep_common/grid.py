"""What a sweep tries: its axes, which are the hyperparameters, and the grid of combinations that their values span."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal, DecimalException
from functools import cached_property
from typing import Any, NamedTuple

from crowdsweep_common.errors import InputError, option_name

MAX_COMBINATIONS = 1_000_000
# The limit of an axis in the unit of the marks: far beyond the distance between any two.
MAX_LENGTH = 10**17

# An axis's values as a user gives them: a number, several, or text such as "3,5" or "4:24:2".
AxisValues = str | float | Iterable[float]
# One value on each axis. An axis of a user's own algorithm may also have words, True and False.
Combination = dict[str, float]
# Some values on each axis, among them the least and the largest.
Ranges = Mapping[str, Sequence[float]]


class Crowd(NamedTuple):
    """What --auto measures in a study, so that the axes can take values that suit it."""

    # The distance from a typical mark within which lie half of the marks on its object. For shapes, their centres.
    spread: float
    marks_per_object: float
    # The shape_weight under which near marks lie as far apart in x as in y.
    even_weight: float


class _Span(NamedTuple):
    """Evenly spaced values. They are decimals, so that 0.1:0.3:0.1 ends at exactly 0.3."""

    start: Decimal
    step: Decimal
    size: int


@dataclass(frozen=True)
class Axis:
    """A hyperparameter: an option of a sweep, and a column of its tables."""

    name: str
    meaning: str
    # A sweep's values when none are given. Without a default, the axis is optional: it is then left out.
    # A function is given what the algorithm has fitted.
    default: str | Callable[[Any], AxisValues] | None = None
    # The value that changes nothing: the same as leaving the axis out.
    neutral: float | None = None
    # Gives the value when just one is wanted and none is given, in place of the neutral one. It is given what the
    # algorithm has fitted, and the values of the axes that are given.
    choose: Callable[[Any, Any], float | None] | None = None
    # A sweep's values under --auto, in place of the default. A default that comes from the marks needs none.
    auto: Callable[[Crowd], AxisValues] | None = None
    whole: bool = False
    # The values lie between these two, which are themselves allowed only if the axis is `closed`.
    above: int = 0
    below: int = 10**9
    closed: bool = False
    # Whether tables show a whole value as 1.0 rather than 1.
    keeps_point: bool = False

    def allows(self, value: float | Decimal) -> bool:
        if self.closed:
            return self.above <= value <= self.below
        return self.above < value < self.below

    def parse(self, given: AxisValues) -> tuple[float, ...]:
        """The distinct values, rising, of a number, several, a comma list or `start:stop[:step]`."""
        if isinstance(given, str):
            texts = given.split(",")
        elif isinstance(given, Iterable):
            texts = [str(value) for value in itertools.islice(given, MAX_COMBINATIONS + 1)]
        else:
            texts = [str(given)]
        spans = [self._parse_span(text.strip()) for text in texts]
        size = sum(span.size for span in spans)
        if not size:
            raise self._error("has no values")
        if size > MAX_COMBINATIONS:
            raise self._error(f"has too many values; the limit is {MAX_COMBINATIONS:,} combinations")
        values = {self._checked(span.start + span.step * place) for span in spans for place in range(span.size)}
        return tuple(sorted(values))

    def _parse_span(self, text: str) -> _Span:
        try:
            numbers = [Decimal(number) for number in text.split(":")]
        except DecimalException:
            numbers = []
        if not 1 <= len(numbers) <= 3 or not all(number.is_finite() for number in numbers):
            raise self._error(f"takes a number, a comma list or start:stop[:step]; got {text!r}")
        start = numbers[0]
        stop = numbers[1] if len(numbers) > 1 else start
        step = numbers[2] if len(numbers) > 2 else Decimal(1)
        self._checked(start)
        self._checked(stop)
        if not 0 < float(step) < math.inf:
            raise self._error(f"needs a step above 0; got {text!r}")
        if stop < start:
            raise self._error(f"has a backwards range, {text!r}; put the lower end first")
        return _Span(start, step, int((stop - start) / step) + 1)

    def _checked(self, exact: Decimal) -> float:
        """The value as tables show it, if the axis allows it."""
        value = float(exact)
        if not self.allows(value):
            limits = "from {} to {:,}" if self.closed else "above {} and below {:,}"
            raise self._error(f"must be {limits.format(self.above, self.below)}; got {exact}")
        if self.whole and not value.is_integer():
            raise self._error(f"must be a whole number; got {exact}")
        if value.is_integer() and not self.keeps_point:
            return int(value)
        return value

    @property
    def option(self) -> str:
        """As a message names it."""
        return option_name(self.name)

    def _error(self, problem: str) -> InputError:
        return InputError(f"{self.name} ({self.option}) {problem}.")


@dataclass(frozen=True)
class Grid:
    """Every combination of some axes' values. Each has a position, from 0, and the last axis changes fastest."""

    # Each axis's values, rising.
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
        for values in itertools.product(*self.axes.values()):
            yield dict(zip(self.axes, values, strict=True))

    def __getitem__(self, position: int) -> Combination:
        return {name: values[position // self._strides[name] % len(values)] for name, values in self.axes.items()}

    def position(self, combination: Combination) -> int | None:
        """Where a combination, perhaps of an earlier grid, stands in this one. None if it is not in it."""
        values = {**self.neutral, **combination}
        for name, value in values.items():
            if name not in self.axes and value != self.neutral.get(name):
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
        """How many positions lie between one value of an axis and the next."""
        return {name: math.prod(self.shape[place + 1 :]) for place, name in enumerate(self.axes)}

    @cached_property
    def _offsets(self) -> dict[str, dict[float, int]]:
        """What each value of each axis adds to a position."""
        return {
            name: {value: place * self._strides[name] for place, value in enumerate(values)}
            for name, values in self.axes.items()
        }


def describe(combination: Combination) -> str:
    return ", ".join(f"{name}={value}" for name, value in combination.items()) or "no setting"


def ranges_of(combination: Combination) -> Ranges:
    """The ranges of a grid that has just this combination."""
    return {name: (value,) for name, value in combination.items()}


# Axes, and values under --auto, that several algorithms share


def two_digits(value: float) -> float:
    return float(f"{value:.2g}")


def spreads(*multiples: float) -> Callable[[Crowd], AxisValues]:
    """The `auto` of an axis that is a distance between points: these multiples of the crowd's spread."""
    return lambda crowd: [two_digits(multiple * crowd.spread) for multiple in multiples]


def numbers_of_marks(crowd: Crowd) -> AxisValues:
    """The `auto` of an axis that counts an object's marks: a few small numbers, and shares of a typical object's."""
    shares = (0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.36, 0.43, 0.5, 0.6, 0.75)
    numbers = [max(round(share * crowd.marks_per_object), 2) for share in shares]
    return [2, 3, 4, *numbers]


def _shape_weights(crowd: Crowd) -> AxisValues:
    """From 1 to half as far again as the weight that makes the scatter round.

    A round scatter so gets just 1: on few images, further values would only fit noise.
    """
    furthest = int(15 * (crowd.even_weight - 1))  # In tenths.
    furthest = min(max(furthest, -8), 8)
    return [(10 + tenths) / 10 for tenths in range(min(furthest, 0), max(furthest, 0) + 1)]


MIN_SAMPLES = Axis(
    "min_samples",
    "Marks near a mark, itself included, that make it a core mark",
    default="3:9",
    auto=numbers_of_marks,
    whole=True,
)
SHAPE_WEIGHT = Axis(
    "shape_weight",
    "Weight w of x in the distance; y gets 2 - w",
    default="0.9:1.9:0.1",
    auto=_shape_weights,
    neutral=1.0,
    below=2,
    keeps_point=True,
)
