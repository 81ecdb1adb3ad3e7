"""The options that say how tables are read. Together they are `ReadOptions`, which a sweep stores."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

from crowdsweep.options import Option, Options, Repeated, arguments, group
from crowdsweep.reading.sheets import as_text
from crowdsweep_common.errors import InputError, option_name, require_choice
from crowdsweep_common.shapes.point import POINT
from crowdsweep_common.shapes.registry import SHAPES, find_shape
from crowdsweep_common.shapes.shape import MAX_COORDINATE

if TYPE_CHECKING:
    from crowdsweep.reading.tables import Source

CLASS_COLUMN = "class"
_ABOUT_CLASSES = ("class_column", "only_class", "blank_class")


@arguments
class OnVolunteers(Options):
    volunteers: Annotated[
        "Source",
        Option(
            "The volunteers' marks: a table with file_rad (the image), x, y and user; a tool's export; or a folder."
        ),
    ]


@arguments
class OnStudy(OnVolunteers):
    experts: Annotated["Source", Option("The experts' marks, in the same form.")]


@group("The marks")
class CrowdMarkOptions:
    """Those that concern people's marks. Another program's may also have scores."""

    shape: Annotated[str | None, Option("What each mark is.", choices=SHAPES, otherwise="what the table holds")] = None
    class_column: Annotated[
        str | None, Option("The column of each mark's class.", otherwise="class, if that has several values")
    ] = None
    only_class: Annotated[str | None, Option("Keep this class's marks alone.")] = None
    blank_class: Annotated[Repeated, Option("A row of this class means that its user looked and marked nothing.")] = ()
    viewers_column: Annotated[str | None, Option("The column that says how many people saw the image.")] = None
    shift: Annotated[str | tuple[float, float] | None, Option("Add this to every volunteer's mark.", "DX,DY")] = None


@group("The marks")
class StoredMarkOptions(CrowdMarkOptions):
    """Those that a sweep stores, once any that were left out have been chosen."""

    score_column: Annotated[str | None, Option("The column with a number for each mark, such as a model's.")] = None


@group("The marks")
class NoClassOptions:
    ignore_classes: Annotated[bool, Option("Read no classes, whatever the table has.")] = False


@group("The marks")
class MarkOptions(StoredMarkOptions, NoClassOptions):
    pass


@group("The experts")
class ExpertOptions:
    count_column: Annotated[str | None, Option("The experts gave a count for each image, in this column.")] = None
    pool_experts: Annotated[bool, Option("Take an image's several experts as one.")] = False


@group("Validation")
class GroupingOptions:
    group_by: Annotated[str | None, Option("A column of the expert table: each group stays in one fold.")] = None


@group("Reading tables")
class TextOptions:
    encoding: Annotated[str | None, Option("The encoding of text files.", otherwise="UTF-8")] = None
    skip_bad_rows: Annotated[bool, Option("Drop and count the rows that cannot be read.")] = False


_SHAPES_COLUMNS = {
    f"{column}_column": Annotated[str | None, Option(f"The column to read as {column}.")]
    for shape in SHAPES.values()
    for column in shape.columns
}


@group("Reading tables", _SHAPES_COLUMNS)
class ColumnOptions(TextOptions):
    decimal: Annotated[str | None, Option("The decimal sign, where a table leaves it in doubt.", ".|,")] = None
    image_column: Annotated[str | None, Option("The column to read as file_rad.")] = None
    user_column: Annotated[str | None, Option("The column to read as user.")] = None
    # The shapes declare these. They are named here for editors, which cannot read a registry.
    x_column: str | None = None
    y_column: str | None = None
    width_column: str | None = None
    height_column: str | None = None
    r_column: str | None = None
    polygon_column: str | None = None
    rx_column: str | None = None
    ry_column: str | None = None
    angle_column: str | None = None
    x1_column: str | None = None
    y1_column: str | None = None
    x2_column: str | None = None
    y2_column: str | None = None


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Options, GroupingOptions, ExpertOptions, StoredMarkOptions, ColumnOptions):
    """Everything that decides which study a pair of tables is read as, with nothing left to choose."""

    shape: str = POINT.name
    shift: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if self.decimal is not None:
            require_choice("--decimal", self.decimal, (".", ","))
        own = self.geometry_columns
        for shape in SHAPES.values():
            for name in shape.columns:
                if name not in own and getattr(self, f"{name}_column", None):
                    raise InputError(f"{option_name(name)}-column needs --shape {shape.name}.")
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

    def with_given(self, options: Options) -> "ReadOptions":
        """The same, but for what the user gave. This is how `--from` reads as its sweep did."""
        given = options.among(ReadOptions)
        if options.given.get("ignore_classes"):
            for name in _ABOUT_CLASSES:
                if name in given:
                    raise InputError(f"Give either --ignore-classes or {option_name(name)}, not both.")
            if self.only_class is not None or self.blank_class:
                raise InputError("--ignore-classes does not suit a sweep that had --only-class or --blank-class.")
            given["class_column"] = None
        return replace(self, **given)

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
