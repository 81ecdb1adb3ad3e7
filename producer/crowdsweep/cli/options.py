"""Options that several commands share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Argument, Option

from crowdsweep_common.clustering.labelling import ENGINES
from crowdsweep_common.clustering.registry import ALGORITHMS, AXES
from crowdsweep_common.scoring.aggregate import OBJECTIVES

Command = TypeVar("Command", bound=Callable[..., None])

_READING = "Reading tables"
FLEET = "Fleet"

Volunteers = Annotated[Path, Argument(help="The volunteers' marks: file_rad, x, y and perhaps user.")]
Experts = Annotated[Path, Argument(help="The experts' marks: file_rad, x, y.")]
Folder = Annotated[Path, Argument(metavar="DIR", help="A sweep folder.")]
ALGORITHM = Option(metavar="|".join(ALGORITHMS), help="The clustering algorithm.")
OBJECTIVE = Option(metavar="|".join(OBJECTIVES), help="The score that filters and ranks.")
MIN_F1 = Option(help="results.csv keeps the rows whose objective is above this.")
Engine = Annotated[str, Option(metavar="|".join(ENGINES), help="Compiled, or the plain reference.")]
MaxDistance = Annotated[float, Option(help="The farthest that a centroid may be from its expert mark.")]
Jobs = Annotated[int | None, Option(help="Cores to use here.", show_default="all")]
Images = Annotated[Path | None, Option(metavar="DIR", help="Pictures to draw the report's marks on.")]
NoReport = Annotated[bool, Option("--no-report", help="Skip report.html and the bootstrap.")]
Encoding = Annotated[str | None, Option(help="Of text files.", show_default="UTF-8", rich_help_panel=_READING)]
SkipBadRows = Annotated[bool, Option("--skip-bad-rows", help="Drop and count them.", rich_help_panel=_READING)]
BrokerUrl = Annotated[
    str | None,
    Option("--broker", metavar="URL", envvar="CROWDSWEEP_BROKER", help="redis://HOST:PORT", rich_help_panel=FLEET),
]
OtherBroker = Annotated[
    str | None,
    Option(metavar="URL", help="In place of the sweep's own, whose password is read from CROWDSWEEP_BROKER."),
]


def _keyword(name: str, annotation: Any, default: object = None) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _text_option(name: str, panel: str, meaning: str, metavar: str, default: str | bool = False) -> inspect.Parameter:
    option = Option(help=meaning, metavar=metavar, show_default=default, rich_help_panel=panel)
    return _keyword(name, Annotated[str | None, option])


def _axis_options(grid: bool) -> list[inspect.Parameter]:
    panel = "Grid (each a value, a comma list, or start:stop[:step])" if grid else "Setting"
    options = []
    for name, axis in AXES.items():
        users = {each.name: each.axes[axis] for each in ALGORITHMS.values() if axis in each.axes}
        only = f" ({', '.join(users)})" if 0 < len(users) < len(ALGORITHMS) else ""
        default = next(iter(users.values()), "") if grid else str(axis.neutral or "")
        options.append(
            _text_option(name, panel, f"{axis.meaning}{only}.", "VALUES" if grid else "VALUE", default or False)
        )
    return options


def with_axes_and_reading(*, grid: bool) -> Callable[[Command], Command]:
    """Gives a command's `**options` an option for each registered axis, and those of the table reader."""
    columns = {"image": "file_rad", "x": "x", "y": "y", "user": "user"}
    added = [
        *_axis_options(grid),
        *(
            _text_option(f"{name}_column", _READING, f"The column to read as {usual}.", "NAME")
            for name, usual in columns.items()
        ),
        _text_option("decimal", _READING, "The decimal sign, where a table leaves it in doubt.", ".|,"),
        _keyword("encoding", Encoding),
        _keyword("skip_bad_rows", SkipBadRows, False),
    ]

    def decorate(command: Command) -> Command:
        *named, _ = inspect.signature(command).parameters.values()
        command.__signature__ = inspect.Signature([*named, *added])  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in (*named, *added)}
        return command

    return decorate
