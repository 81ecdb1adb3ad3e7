"""What to try: the combinations that some axes span."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from crowdsweep_common.axes import MAX_COMBINATIONS
from crowdsweep_common.errors import InputError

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
