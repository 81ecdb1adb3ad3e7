"""The command that turns a Zooniverse export into tables of marks."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import crowdsweep
from crowdsweep.cli import options as shared


def extract(
    export: Annotated[Path, Argument(help="A classification export, or a panoptes_aggregation extract.")],
    out: Annotated[Path, Option(metavar="DIR", help="For volunteers.csv and experts.csv.")],
    workflow: Annotated[str | None, Option(metavar="ID", help="Needed if several hold points.")] = None,
    task: Annotated[str | None, Option(metavar="KEY", help="Such as T2; needed if several hold points.")] = None,
    tool: Annotated[list[int] | None, Option(metavar="N", help="Keep this tool only; may be repeated.")] = None,
    min_version: Annotated[str | None, Option(metavar="M.N", help="Drop earlier workflow versions.")] = None,
    expert: Annotated[str | None, Option(metavar="USER", help="The expert's user name or id.")] = None,
    image_field: Annotated[str | None, Option(metavar="FIELD", help="The subject field that names images.")] = None,
    separate_frames: Annotated[bool, Option("--separate-frames", help="Make each frame an image.")] = False,
    keep_repeats: Annotated[bool, Option("--keep-repeats", help="Keep a volunteer's repeat classifications.")] = False,
    centres: Annotated[bool, Option("--centres", help="Take circles, ellipses and rectangles too.")] = False,
    encoding: shared.Encoding = None,
    skip_bad_rows: shared.SkipBadRows = False,
) -> None:
    """Turn a Zooniverse export into tables of marks."""
    account = crowdsweep.extract(
        export,
        out=out,
        workflow=workflow,
        task=task,
        tool=tool,
        min_version=min_version,
        expert=expert,
        image_field=image_field,
        separate_frames=separate_frames,
        keep_repeats=keep_repeats,
        centres=centres,
        encoding=encoding,
        skip_bad_rows=skip_bad_rows,
        progress=True,
    )
    print(account)
    print(f"Wrote {out / 'volunteers.csv'}" + f" and {out / 'experts.csv'}" * bool(account.expert_rows))
