"""The axes that an algorithm has for a shape, and the grid or the one combination that a user's values make of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from crowdsweep_common.clustering.registry import ALGORITHMS, find_algorithm
from crowdsweep_common.errors import InputError, option_name, require_choice, require_number
from crowdsweep_common.grid import Axis, AxisValues, Combination, Crowd, Grid
from crowdsweep_common.scoring.filters import FILTERS
from crowdsweep_common.scoring.matching import DEFAULT_MAX_DISTANCE, MATCHINGS
from crowdsweep_common.shapes.registry import SHAPES
from crowdsweep_common.shapes.shape import Shape
from crowdsweep_common.study.study import Fitted

# What all the combinations of a sweep have in common, besides the study.

ENGINES = ("fast", "sklearn")
CLASS_MODES = ("vote", "separate")
MAX_FOLDS = 20


@dataclass(frozen=True)
class Plan:
    """Each field is an option of the same name. All but the engine decide the scores."""

    algorithm: str = "dbscan"
    engine: str = "fast"
    classes: str = "vote"
    matching: str = "greedy"
    max_distance: float = DEFAULT_MAX_DISTANCE
    min_iou: float = 0.5
    folds: int = 5
    seed: int = 0

    def __post_init__(self) -> None:
        find_algorithm(self.algorithm)
        require_choice("--engine", self.engine, ENGINES)
        require_choice("--classes", self.classes, CLASS_MODES)
        require_choice("--matching", self.matching, MATCHINGS)
        for name, least, most, whole in (
            ("max_distance", 0, 10**15, False),
            ("min_iou", 0.001, 1, False),
            ("folds", 2, MAX_FOLDS, True),
            ("seed", 0, 2**63, True),
        ):
            object.__setattr__(self, name, require_number(name, getattr(self, name), least, most, whole))

    @property
    def compiled(self) -> bool:
        return self.engine == "fast"

    def reach(self, shape: Shape) -> float:
        """The longest distance of a match."""
        return 1 - self.min_iou if shape.has_area else self.max_distance


def decode_plan(stored: Mapping[str, Any]) -> Plan:
    """The fields' names are part of the folder's format and of the messages. One that is absent has its default."""
    return Plan(**{each.name: stored[each.name] for each in fields(Plan) if each.name in stored})


Values = Mapping[str, tuple[float, ...]]


def all_axes() -> dict[str, Axis]:
    """Every axis that some algorithm, filter or shape has, in its first form."""
    axes = [axis for algorithm in ALGORITHMS.values() for own in algorithm.axes for axis in own]
    axes += [each.axis for each in FILTERS.values()] + [axis for shape in SHAPES.values() for axis in shape.axes]
    first: dict[str, Axis] = {}
    for axis in axes:
        first.setdefault(axis.name, axis)
    return first


class Space:
    def __init__(self, algorithm: str, shape: Shape) -> None:
        self.algorithm, self._shape = find_algorithm(algorithm), shape
        self._own = self.algorithm.axes.of(shape)
        # In column order.
        self.axes = {axis.name: axis for axis in self._own}
        self.axes |= {name: each.axis for name, each in FILTERS.items() if name not in self.axes}
        self.axes |= {axis.name: axis for axis in shape.axes}

    def parse(self, given: Mapping[str, AxisValues | None]) -> Values:
        """The values of the axes that are given. This needs no marks, so a mistake is named before they are read."""
        chosen = {name: values for name, values in given.items() if values is not None}
        if foreign := [name for name in chosen if name not in self.axes]:
            raise InputError(
                f"{option_name(foreign[0])} does not apply to {self.algorithm.name} on {self._shape.plural}, whose "
                f"axes are {', '.join(option_name(axis.name) for axis in self._own)}."
            )
        return {name: self.axes[name].parse(values) for name, values in chosen.items()}

    def grid(self, values: Values) -> Grid:
        neutral = {name: axis.neutral for name, axis in self.axes.items() if axis.neutral is not None}
        return Grid({name: values[name] for name in self.axes if name in values}, neutral)

    def with_defaults(self, given: Values, fitted: Fitted | None, crowd: Crowd | None = None) -> Grid:
        """A sweep's grid: an axis that is not given has its default values, or is left out if it is optional.

        With --auto there is a `crowd`, from which the axes that can take their values do.
        """
        values = dict(given)
        for name, axis in self.axes.items():
            if name not in given and crowd and axis.auto:
                values[name] = axis.parse(axis.auto(crowd))
            elif name not in given and (usual := axis.default(fitted) if callable(axis.default) else axis.default):
                values[name] = axis.parse(usual)
        return self.grid(values)

    def require_one_each(self, given: Values) -> None:
        for name, values in given.items():
            if len(values) > 1:
                raise InputError(f"{option_name(name)} takes one value here; got {len(values):,}.")
        needed = [name for name, axis in self.axes.items() if axis.choose is None and axis.neutral is None]
        if missing := [option_name(name) for name in needed if name not in given]:
            raise InputError(f"Give one value for {' and '.join(missing)}.")

    def combination(self, given: Values, fitted: Fitted | None) -> Combination:
        """One setting: an axis that is not given follows from what was fitted, or is neutral."""
        self.require_one_each(given)
        values = dict(given)
        for name, axis in self.axes.items():
            value = axis.choose(fitted, given) if axis.choose and name not in given else axis.neutral
            if name not in given and axis.default is not None and value is not None:
                values[name] = axis.parse(value)
        return self.grid(values)[0]


def in_working_order(algorithm: str, grid: Grid, positions: Iterable[int]) -> list[int]:
    """Combinations that share the algorithm's cache follow each other; among them, those that share their clusters."""
    own = find_algorithm(algorithm)
    order = dict.fromkeys([*own.cached_by, *own.then_by, *sorted(grid.axes, key=FILTERS.__contains__)])
    return sorted(positions, key=lambda position: grid.group_of(position, order))
