"""The tables, and how they are read. Together the groups are `ReadOptions`, which a sweep stores."""

from typing import TYPE_CHECKING, Annotated

from crowdsweep.options import Option, Options, Repeated, arguments, group
from crowdsweep_common.shapes.point import POINT
from crowdsweep_common.shapes.registry import SHAPES

if TYPE_CHECKING:
    from crowdsweep.reading.tables import Source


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
class MarkOptions:
    shape: Annotated[str, Option("What each mark is.", choices=SHAPES)] = POINT.name
    class_column: Annotated[str | None, Option("The column of each mark's class.")] = None
    only_class: Annotated[str | None, Option("Keep this class's marks alone.")] = None
    blank_class: Annotated[Repeated, Option("A row of this class means that its user looked and marked nothing.")] = ()
    score_column: Annotated[str | None, Option("The column with a number for each mark, such as a model's.")] = None
    viewers_column: Annotated[str | None, Option("The column that says how many people saw the image.")] = None
    shift: Annotated[str | tuple[float, float] | None, Option("Add this to every volunteer's mark.", "DX,DY")] = None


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
