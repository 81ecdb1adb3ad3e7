"""What to try: named axes, and the combinations that they span."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal, DecimalException
from functools import cached_property

from crowdsweep_common.errors import InputError

MAX_COMBINATIONS = 1_000_000

Combination = dict[str, float]
# Some values on each axis, among them the least and the largest.
Ranges = Mapping[str, Sequence[float]]
AxisValues = str | float | Iterable[float]


def option_name(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Axis:
    """A hyperparameter. Its values lie strictly between `above` and `below`."""

    name: str
    meaning: str
    whole: bool = False
    above: int = 0
    below: int = 10**9
    # The value taken when just one is wanted and none is given.
    neutral: float | None = None
    # Whether tables show a whole value as 1.0 rather than 1.
    keeps_point: bool = False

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
        if not self.above < value < self.below:
            raise self._error(f"must be above {self.above} and below {self.below:,}; got {exact}")
        if self.whole and not value.is_integer():
            raise self._error(f"must be a whole number; got {exact}")
        return int(value) if value.is_integer() and not self.keeps_point else value

    def _error(self, problem: str) -> InputError:
        return InputError(f"{self.name} ({option_name(self.name)}) {problem}.")


MIN_SAMPLES = Axis("min_samples", "Marks near a mark, itself included, that make it a core mark", whole=True)
SHAPE_WEIGHT = Axis(
    "shape_weight", "Weight w of x in the distance; y gets 2 - w", below=2, neutral=1.0, keeps_point=True
)
MIN_VOLUNTEERS = Axis("min_volunteers", "A cluster with fewer distinct volunteers becomes noise", whole=True)


def describe(combination: Combination) -> str:
    return ", ".join(f"{name}={value}" for name, value in combination.items())


def ranges_of(combination: Combination) -> Ranges:
    return {name: (value,) for name, value in combination.items()}


@dataclass(frozen=True)
class Grid:
    """Each axis's values, rising. In grid order the last axis changes fastest."""

    axes: Mapping[str, tuple[float, ...]]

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
        # Leaving min_volunteers out is the same as setting it to 1.
        values = {MIN_VOLUNTEERS.name: 1, **combination}
        if MIN_VOLUNTEERS.name not in self.axes and values[MIN_VOLUNTEERS.name] != 1:
            return None
        try:
            return sum(offsets[values[name]] for name, offsets in self._offsets.items())
        except KeyError:
            return None

    def in_working_order(self, positions: Iterable[int]) -> list[int]:
        """One shape_weight after another, since what is cached depends on it alone."""
        stride, count = self._strides[SHAPE_WEIGHT.name], len(self.axes[SHAPE_WEIGHT.name])
        return sorted(positions, key=lambda position: position // stride % count)

    @cached_property
    def _strides(self) -> dict[str, int]:
        return {name: math.prod(self.shape[i + 1 :]) for i, name in enumerate(self.axes)}

    @cached_property
    def _offsets(self) -> dict[str, dict[float, int]]:
        return {
            name: {value: i * self._strides[name] for i, value in enumerate(values)}
            for name, values in self.axes.items()
        }
