"""The options that `sweep`, `evaluate` and `apply` share. Each class is a heading of --help, each field an option.

They go to the verb under their own names, and only when they are given, so that the defaults stand in one place.
"""

from dataclasses import dataclass, fields, make_dataclass
from functools import cache
from typing import Annotated, Any

from typer import Context, Option, Typer
from typer.core import TyperCommand
from typer.main import get_command

from crowdsweep_common.clustering.registry import ALGORITHMS
from crowdsweep_common.plan import CLASS_MODES, ENGINES, Plan
from crowdsweep_common.scoring.filters import FILTERS
from crowdsweep_common.scoring.matching import MATCHINGS
from crowdsweep_common.shapes.point import POINT
from crowdsweep_common.shapes.registry import SHAPES
from crowdsweep_common.space import all_axes

Text = str | None


def _choice(choices: Any, meaning: str, default: str) -> Any:
    return Option(metavar="|".join(choices), help=meaning, show_default=default)


def _column(meaning: str) -> Any:
    return Option(metavar="NAME", help=meaning)


@dataclass
class Marks:
    shape: Annotated[Text, _choice(SHAPES, "Boxes have a width and height; circles, an r.", POINT.name)] = None
    class_column: Annotated[Text, _column("The column of each mark's class.")] = None
    classes: Annotated[Text, _choice(CLASS_MODES, "Cluster the classes together, or apart.", Plan.classes)] = None
    only_class: Annotated[Text, _column("Keep this class's marks alone.")] = None
    viewers_column: Annotated[Text, _column("The column that says how many people saw the image.")] = None
    shift: Annotated[Text, Option(metavar="DX,DY", help="Add this to every volunteer's mark.")] = None


@dataclass
class Experts:
    max_distance: Annotated[
        float | None,
        Option(metavar="DISTANCE", help="The longest match of points.", show_default=str(Plan.max_distance)),
    ] = None
    min_iou: Annotated[
        float | None,
        Option(metavar="IOU", help="The least overlap of a match of shapes.", show_default=str(Plan.min_iou)),
    ] = None
    matching: Annotated[Text, _choice(MATCHINGS, "Closest pair first, or the most pairs.", Plan.matching)] = None
    count_column: Annotated[Text, _column("The experts gave a count for each image, in this column.")] = None
    pool_experts: Annotated[bool, Option("--pool-experts", help="Take an image's several experts as one.")] = False


@dataclass
class Reading:
    image_column: Annotated[Text, _column("The column to read as file_rad.")] = None
    x_column: Annotated[Text, _column("The column to read as x.")] = None
    y_column: Annotated[Text, _column("The column to read as y.")] = None
    width_column: Annotated[Text, _column("The column to read as width.")] = None
    height_column: Annotated[Text, _column("The column to read as height.")] = None
    r_column: Annotated[Text, _column("The column to read as r.")] = None
    user_column: Annotated[Text, _column("The column to read as user.")] = None
    decimal: Annotated[Text, Option(metavar=".|,", help="The decimal sign, where a table leaves it in doubt.")] = None
    encoding: Annotated[Text, Option(metavar="NAME", help="Of text files.", show_default="UTF-8")] = None
    skip_bad_rows: Annotated[bool, Option("--skip-bad-rows", help="Drop and count them.")] = False


@dataclass
class Engine:
    engine: Annotated[Text, _choice(ENGINES, "Compiled, or the plain definition.", Plan.engine)] = None


def axes(*, grid: bool) -> type:
    """The algorithm, and an option for each axis that any algorithm has."""
    options = {"algorithm": _choice(ALGORITHMS, "How marks become objects.", Plan.algorithm)}
    for name, axis in all_axes().items():
        having = [each.name for each in ALGORITHMS.values() if name in {own.name for own in each.axes.get(POINT, ())}]
        only = "" if name in FILTERS or len(having) == len(ALGORITHMS) else f" ({', '.join(having)})"
        default = axis.default if grid and isinstance(axis.default, str) else False
        options[name] = Option(
            metavar="VALUES" if grid else "VALUE",
            help=f"{axis.meaning}{only}.",
            show_default=default,
        )
    return make_dataclass("Axes", [(name, Annotated[Text, option], None) for name, option in options.items()])


def command_with(groups: dict[str, type]) -> type[TyperCommand]:
    """A command that also has these groups' options, under these headings. It finds them in its context's `obj`."""
    names = [each.name for group in groups.values() for each in fields(group)]

    class Command(TyperCommand):
        def __init__(self, *arguments: Any, params: list[Any], **more: Any) -> None:
            shared = [option for heading, group in groups.items() for option in _options_of(group, heading)]
            super().__init__(*arguments, params=params + shared, **more)

        def get_params(self, context: Any) -> list[Any]:
            return without_flag_metavars(super().get_params(context))

        def invoke(self, context: Context) -> Any:  # type: ignore[override]
            values = {name: context.params.pop(name) for name in names}
            context.obj = {name: value for name, value in values.items() if value is not None and value is not False}
            return super().invoke(context)

    return Command


def without_flag_metavars(options: list[Any]) -> list[Any]:
    """typer would show a flag as taking a `<bool>`."""
    for option in options:
        if getattr(option, "is_flag", False):
            option.metavar = " "
    return options


@cache
def _options_of(group: type, heading: str) -> list[Any]:
    app = Typer(add_completion=False)
    app.command()(group)
    options: list[Any] = get_command(app).params
    for option in options:
        option.rich_help_panel = heading
    return options
