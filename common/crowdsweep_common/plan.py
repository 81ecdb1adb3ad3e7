"""From a user's options to the work: the plan that all combinations share, and the space of axes that they vary."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from crowdsweep_common.clustering.own import OwnAxis
from crowdsweep_common.clustering.own_code import is_own
from crowdsweep_common.clustering.registry import ALGORITHMS, find_algorithm
from crowdsweep_common.errors import InputError, option_name, require_choice, require_number
from crowdsweep_common.grid import Axis, AxisValues, Combination, Crowd, Grid
from crowdsweep_common.scoring.filters import FILTERS
from crowdsweep_common.scoring.matching import DEFAULT_MAX_DISTANCE, MATCHINGS
from crowdsweep_common.shapes.registry import SHAPES
from crowdsweep_common.shapes.shape import Shape
from crowdsweep_common.study.study import Fitted

ENGINES = ("fast", "sklearn")
CLASS_MODES = ("vote", "separate")
MAX_FOLDS = 20

# The parsed values of some axes, by their names.
Values = Mapping[str, tuple[float, ...]]


@dataclass(frozen=True)
class Plan:
    """What all the combinations of a sweep have in common, besides the study.

    Each field but `code` is an option of the same name. All but the engine decide the scores.
    """

    algorithm: str = "dbscan"
    engine: str = "fast"
    classes: str = "vote"
    matching: str = "greedy"
    max_distance: float = DEFAULT_MAX_DISTANCE
    min_iou: float = 0.5
    folds: int = 5
    seed: int = 0
    # For a user's own algorithm, the digest of its code.
    code: str | None = None

    def __post_init__(self) -> None:
        find_algorithm(self.algorithm)
        require_choice("--engine", self.engine, ENGINES)
        require_choice("--classes", self.classes, CLASS_MODES)
        require_choice("--matching", self.matching, MATCHINGS)
        self._require_number("max_distance", 0, 10**15)
        self._require_number("min_iou", 0.001, 1)
        self._require_number("folds", 2, MAX_FOLDS, whole=True)
        self._require_number("seed", 0, 2**63, whole=True)

    def _require_number(self, name: str, least: float, most: float, whole: bool = False) -> None:
        """Check a field, and keep it as a plain int or float, so that equal plans are stored alike."""
        object.__setattr__(self, name, require_number(name, getattr(self, name), least, most, whole))

    @property
    def compiled(self) -> bool:
        return self.engine == "fast"

    def reach(self, shape: Shape) -> float:
        """The longest distance at which an object matches an expert's mark."""
        if shape.has_area:
            return 1 - self.min_iou
        return self.max_distance


def decode_plan(stored: Mapping[str, Any]) -> Plan:
    """The fields' names are part of the folder's format and of the messages. One that is absent has its default."""
    return Plan(**{field.name: stored[field.name] for field in fields(Plan) if field.name in stored})


class Space:
    """The axes that an algorithm has for a shape. It turns a user's values into a grid, or into one combination."""

    def __init__(self, algorithm: str, shape: Shape) -> None:
        self.algorithm = find_algorithm(algorithm)
        self._shape = shape
        self._own_axes = self.algorithm.axes.of(shape)
        # In column order. An algorithm may have its own form of a filter's axis.
        self.axes: dict[str, Axis] = {}
        for axis in (*self._own_axes, *_filter_axes(), *shape.axes):
            self.axes.setdefault(axis.name, axis)

    def axis(self, name: str) -> Axis:
        """A user's own algorithm has any axis that is not a filter's or the shape's."""
        if name in self.axes:
            return self.axes[name]
        if is_own(self.algorithm.name):
            return OwnAxis(name)
        own_options = ", ".join(option_name(axis.name) for axis in self._own_axes)
        raise InputError(
            f"{option_name(name)} does not apply to {self.algorithm.name} on {self._shape.plural}, whose "
            f"axes are {own_options}."
        )

    def parse(self, given: Mapping[str, AxisValues | None]) -> Values:
        """The values of the axes that are given. This needs no marks, so a mistake is named before they are read."""
        return {name: self.axis(name).parse(values) for name, values in given.items() if values is not None}

    def grid(self, values: Values) -> Grid:
        """The grid of exactly these values, with its axes in column order."""
        neutral = {name: axis.neutral for name, axis in self.axes.items() if axis.neutral is not None}
        names = [name for name in values if name not in self.axes]  # Those of a user's own algorithm.
        names += [name for name in self.axes if name in values]
        return Grid({name: values[name] for name in names}, neutral)

    def with_defaults(self, given: Values, fitted: Fitted | None, crowd: Crowd | None = None) -> Grid:
        """A sweep's grid: an axis that is not given has its default values, or is left out if it is optional.

        With --auto there is a `crowd`, from which the axes that can take their values do.
        """
        values = dict(given)
        for name, axis in self.axes.items():
            if name in given:
                continue
            if crowd and axis.auto:
                values[name] = axis.parse(axis.auto(crowd))
                continue
            default = axis.default(fitted) if callable(axis.default) else axis.default
            if default:
                values[name] = axis.parse(default)
        return self.grid(values)

    def require_one_each(self, given: Values) -> None:
        """Refuse values that do not make exactly one combination."""
        for name, values in given.items():
            if len(values) > 1:
                raise InputError(f"{self.axis(name).option} takes one value here; got {len(values):,}.")
        needed = [name for name, axis in self.axes.items() if axis.choose is None and axis.neutral is None]
        missing = [option_name(name) for name in needed if name not in given]
        if missing:
            raise InputError(f"Give one value for {' and '.join(missing)}.")

    def combination(self, given: Values, fitted: Fitted | None) -> Combination:
        """One setting: an axis that is not given follows from what was fitted, or is neutral."""
        self.require_one_each(given)
        values = dict(given)
        for name, axis in self.axes.items():
            if name in given or axis.default is None:
                continue
            value = axis.choose(fitted, given) if axis.choose else axis.neutral
            if value is not None:
                values[name] = axis.parse(value)
        return self.grid(values)[0]


def _filter_axes() -> list[Axis]:
    return [each.axis for each in FILTERS.values()]


def later_axes(shape: Shape) -> set[str]:
    """The filters and the shape's own axes act on groups, so the algorithm never sees them."""
    return {*FILTERS, *(axis.name for axis in shape.axes)}


def all_axes() -> dict[str, Axis]:
    """Every axis that some algorithm, filter or shape has. Of several forms under one name, this has the first."""
    axes: list[Axis] = []
    for algorithm in ALGORITHMS.values():
        axes += algorithm.axes.lengths
        axes += algorithm.axes.overlaps
    axes += _filter_axes()
    for shape in SHAPES.values():
        axes += shape.axes
    by_name: dict[str, Axis] = {}
    for axis in axes:
        by_name.setdefault(axis.name, axis)
    return by_name


def in_working_order(algorithm: str, grid: Grid, positions: Iterable[int]) -> list[int]:
    """Combinations that share the algorithm's cache follow each other; among them, those that share their groups."""
    found = find_algorithm(algorithm)
    filters_last = sorted(grid.axes, key=lambda name: name in FILTERS)
    slowest_first = dict.fromkeys([*found.cached_by, *found.then_by, *filters_last])
    return sorted(positions, key=lambda position: grid.group_of(position, slowest_first))
