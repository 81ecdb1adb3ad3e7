"""What a clustering algorithm provides."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from crowdsweep_common.arrays import Integers
from crowdsweep_common.errors import InputError
from crowdsweep_common.grid import MIN_VOLUNTEERS, Axis, AxisValues, Combination, Grid, Ranges, option_name
from crowdsweep_common.study.marks import Marks

# Gives every mark of a study its cluster, numbered from 0 within each image, or -1 for noise.
Labeller = Callable[[Combination], Integers]


@dataclass(frozen=True)
class FastEngine:
    """A compiled form with the same labels. Both functions take the marks and the grid's ranges."""

    check_memory: Callable[[Marks, Ranges], None]
    make_labeller: Callable[[Marks, Ranges], Labeller]


@dataclass(frozen=True)
class Algorithm:
    name: str
    # Completes "Marks were clustered with ..." in the report's methods paragraph.
    citation: str
    # In column order, each with its default values. SHAPE_WEIGHT is among them.
    axes: Mapping[Axis, str]
    # Takes one image's points, of shape (n, 2) with n >= 1, and each axis by name.
    cluster_image: Callable[..., Integers]
    fast_engine: FastEngine | None = None

    def grid(self, given: Mapping[str, AxisValues | None]) -> Grid:
        """The grid of the given axes, with defaults for those that are absent or None."""
        chosen = {name: values for name, values in given.items() if values is not None}
        axes = {axis.name: axis.parse(chosen.pop(axis.name, default)) for axis, default in self.axes.items()}
        if MIN_VOLUNTEERS.name in chosen:
            axes[MIN_VOLUNTEERS.name] = MIN_VOLUNTEERS.parse(chosen.pop(MIN_VOLUNTEERS.name))
        if chosen:
            raise InputError(
                f"{option_name(next(iter(chosen)))} does not apply to {self.name}, whose axes are "
                f"{', '.join(option_name(axis.name) for axis in self.axes)}."
            )
        return Grid(axes)

    def combination(self, given: Mapping[str, AxisValues | None]) -> Combination:
        """One setting, for which every axis without a neutral value must be given."""
        values = dict(given)
        for axis in self.axes:
            if values.get(axis.name) is None:
                values[axis.name] = axis.neutral
        missing = [option_name(axis.name) for axis in self.axes if values[axis.name] is None]
        if missing:
            raise InputError(f"Give one value for {' and '.join(missing)}.")
        grid = self.grid(values)
        for name, axis_values in grid.axes.items():
            if len(axis_values) > 1:
                raise InputError(f"{option_name(name)} takes one value here; got {given[name]!r}.")
        return grid[0]
