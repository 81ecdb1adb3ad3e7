"""Everything that decides which study a pair of tables is read as."""

from dataclasses import dataclass
from typing import Any

from crowdsweep.options import Options
from crowdsweep.reading.options import ColumnOptions, ExpertOptions, GroupingOptions, MarkOptions
from crowdsweep.reading.sheets import as_text
from crowdsweep_common.errors import InputError, option_name, require_choice
from crowdsweep_common.shapes.registry import SHAPES, find_shape
from crowdsweep_common.shapes.shape import MAX_COORDINATE


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Options, GroupingOptions, ExpertOptions, MarkOptions, ColumnOptions):
    """A sweep stores them, and `apply` takes them from it."""

    shift: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if self.decimal is not None:
            require_choice("--decimal", self.decimal, (".", ","))
        own = self.geometry_columns
        for shape in SHAPES.values():
            for field in (f"{name}_column" for name in shape.columns if name not in own):
                if getattr(self, field, None):
                    raise InputError(f"{option_name(field)} needs --shape {shape.name}.")
        if self.only_class is not None:
            if not self.class_column:
                raise InputError("--only-class needs --class-column, to say where the classes are.")
            object.__setattr__(self, "only_class", as_text(self.only_class).strip())
        if self.blank_class and not self.class_column:
            raise InputError("--blank-class needs --class-column, to say where the classes are.")
        if self.count_column and self.pool_experts:
            raise InputError("--pool-experts concerns experts' marks, and with --count-column there are none.")
        if self.shift is not None:
            object.__setattr__(self, "shift", _parse_shift(self.shift))

    @property
    def geometry_columns(self) -> dict[str, str | None]:
        """The name that the user gave, if any, for each of the shape's columns."""
        return {name: getattr(self, f"{name}_column", None) for name in find_shape(self.shape).columns}


def _parse_shift(shift: Any) -> tuple[float, float]:
    problem = InputError(f"--shift must be two numbers, DX,DY, as in 0.5,-2; got {shift!r}.")
    try:
        dx, dy = map(float, shift.split(",") if isinstance(shift, str) else shift)
    except (TypeError, ValueError, OverflowError):
        raise problem from None
    if not (abs(dx) <= MAX_COORDINATE and abs(dy) <= MAX_COORDINATE):
        raise problem
    return dx + 0.0, dy + 0.0
