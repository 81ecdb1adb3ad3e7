"""The command that turns a Zooniverse export into tables of marks."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import crowdsweep
from crowdsweep.cli import options as shared
from crowdsweep_common.errors import InputError

_MARKS, _PEOPLE, _COLUMNS = "Which marks", "Whose marks", "Images and columns"


def _value(panel: str, metavar: str, meaning: str) -> Any:
    return Option(metavar=metavar, help=meaning, rich_help_panel=panel)


def _flag(panel: str, name: str, meaning: str) -> Any:
    return Option(name, help=meaning, rich_help_panel=panel)


def extract(
    export: Annotated[Path, Argument(help="A classification export, or a panoptes_aggregation extract.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="For volunteers.csv, experts.csv and extract.json.")] = None,
    list_only: Annotated[bool, Option("--list", help="Show what the export holds, and write nothing.")] = False,
    workflow: Annotated[str | None, _value(_MARKS, "ID", "Needed if several hold marks.")] = None,
    task: Annotated[str | None, _value(_MARKS, "KEY", "Such as T2; needed if several hold marks.")] = None,
    tool: Annotated[list[str] | None, _value(_MARKS, "N|LABEL", "Keep this tool only; may be repeated.")] = None,
    min_version: Annotated[str | None, _value(_MARKS, "M.N", "Drop earlier workflow versions.")] = None,
    shape: Annotated[str, _value(_MARKS, "point|box|circle", "Take marks of this shape.")] = "point",
    centres: Annotated[bool, _flag(_MARKS, "--centres", "Take circles, ellipses and rectangles as points.")] = False,
    drop_outside: Annotated[bool, _flag(_MARKS, "--drop-outside", "Drop marks beyond the image.")] = False,
    expert: Annotated[list[str] | None, _value(_PEOPLE, "USER", "An expert's name or id; may be repeated.")] = None,
    keep_repeats: Annotated[
        bool, _flag(_PEOPLE, "--keep-repeats", "Keep repeat classifications, and copies of a mark.")
    ] = False,
    drop_unreached: Annotated[
        bool, _flag(_PEOPLE, "--drop-unreached", "Drop classifications that never reached the task.")
    ] = False,
    anonymous_by_session: Annotated[
        bool, _flag(_PEOPLE, "--anonymous-by-session", "Tell those not logged in apart by session.")
    ] = False,
    image_field: Annotated[str | None, _value(_COLUMNS, "FIELD", "The subject field that names images.")] = None,
    separate_frames: Annotated[bool, _flag(_COLUMNS, "--separate-frames", "Make each frame an image.")] = False,
    classes: Annotated[bool, _flag(_COLUMNS, "--classes", "Add a column class, from the tool's label.")] = False,
    field: Annotated[list[str] | None, _value(_COLUMNS, "NAME", "Add this subject field; may be repeated.")] = None,
    encoding: shared.Encoding = None,
    skip_bad_rows: shared.SkipBadRows = False,
) -> None:
    """Turn a Zooniverse export into tables of marks."""
    if out is None and not list_only:
        raise InputError("Name a folder for the tables with --out DIR, or see what the export holds with --list.")
    result = crowdsweep.extract(
        export,
        out=out,
        list=list_only,
        workflow=workflow,
        task=task,
        tool=tool,
        min_version=min_version,
        shape=shape,
        centres=centres,
        drop_outside=drop_outside,
        expert=expert,
        keep_repeats=keep_repeats,
        drop_unreached=drop_unreached,
        anonymous_by_session=anonymous_by_session,
        image_field=image_field,
        separate_frames=separate_frames,
        classes=classes,
        field=field,
        encoding=encoding,
        skip_bad_rows=skip_bad_rows,
        progress=True,
    )
    print(result)
    if out is not None and not list_only:
        print("Wrote", " and ".join(str(out / f"{name}.csv") for name in result.tables))
