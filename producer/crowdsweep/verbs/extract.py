"""`extract`: a Zooniverse export becomes volunteers.csv and experts.csv."""

from collections.abc import Iterable
from pathlib import Path

from crowdsweep.reading.tables import Source
from crowdsweep.reading.zooniverse.choices import Choices, as_texts
from crowdsweep.reading.zooniverse.extraction import Run
from crowdsweep.reading.zooniverse.result import ExtractResult
from crowdsweep.writing.files import PathLike


def extract(
    export: Source,
    *,
    out: PathLike | None = None,
    workflow: int | str | None = None,
    min_version: str | None = None,
    task: str | None = None,
    tool: int | str | Iterable[int | str] | None = None,
    expert: int | str | Iterable[int | str] | None = None,
    image_field: str | None = None,
    field: str | Iterable[str] | None = None,
    shape: str = "point",
    classes: bool = False,
    centres: bool = False,
    separate_frames: bool = False,
    keep_repeats: bool = False,
    drop_unreached: bool = False,
    drop_outside: bool = False,
    anonymous_by_session: bool = False,
    list: bool = False,
    encoding: str | None = None,
    skip_bad_rows: bool = False,
    progress: bool = False,
) -> ExtractResult:
    """Turn a Zooniverse export into tables of marks.

    Parameters
    ----------
    export : path or DataFrame
        A classification export, or a panoptes_aggregation extract.
    out : path, optional
        The folder for volunteers.csv, experts.csv and extract.json. Without it, nothing is stored.
    workflow, task : str, optional
        Needed when several hold marks of this shape.
    min_version : str, optional
        Drop the workflow versions before this one, such as "49.26".
    tool : int, str or several, optional
        Keep only these tools, by number or by label.
    expert : str or several, optional
        The names or ids of the users whose rows are the experts', in place of the gold-standard rows.
    image_field : str, optional
        The subject field that names the images. By default the subject's id does.
    field : str or several, optional
        Subject fields to add to both tables, as columns.
    shape : {"point", "box", "circle"}
        The marks to take. Boxes add the columns width and height, and circles r.
    classes : bool
        Add the column class, from the tool's label.
    centres : bool
        Take circles, ellipses and rectangles as points.
    separate_frames : bool
        Make each frame of a subject an image.
    keep_repeats : bool
        Keep a volunteer's later classifications of a subject, and exact copies of a mark.
    drop_unreached : bool
        Drop the classifications that never reached the task, which otherwise looked and marked nothing.
    drop_outside : bool
        Drop the marks whose centre is outside the image.
    anonymous_by_session : bool
        Tell apart by browser session, as well as by address, those who were not logged in.
    list : bool
        Only find what the export holds, and write nothing. Print the result to see it.
    encoding : str, optional
        Of a text file; UTF-8 by default.
    skip_bad_rows : bool
        Drop and count the rows that cannot be read.
    progress : bool
        Show progress bars.

    Returns
    -------
    ExtractResult
        The DataFrames `volunteers` and `experts`, and the counts of what was read (`rows`, `marks`), kept
        (`volunteer_rows`, `volunteer_marks`, `expert_rows`, `expert_marks`) and dropped (`dropped_rows` and
        `dropped_marks`, by reason).

    Examples
    --------
    >>> import pandas as pd
    >>> nest = '[{"task": "T0", "value": [{"x": 10, "y": 20, "tool": 0, "tool_label": "Nest"}]}]'
    >>> export = pd.DataFrame({"user_name": ["ann", "bo", "bo"], "subject_ids": 501, "annotations": nest})
    >>> result = extract(export, expert="ann", classes=True)
    >>> result.volunteers
      file_rad     x     y  user class
    0      501  10.0  20.0     1  Nest
    >>> result.expert_marks, dict(result.dropped_rows)
    (1, {'repeat classification': 1})
    """
    choices = Choices(
        workflow=None if workflow is None else str(workflow),
        min_version=None if min_version is None else str(min_version),
        task=task,
        tool=as_texts(tool),
        expert=as_texts(expert),
        image_field=image_field,
        field=as_texts(field),
        shape=shape,
        classes=bool(classes),
        centres=bool(centres),
        separate_frames=bool(separate_frames),
        keep_repeats=bool(keep_repeats),
        drop_unreached=bool(drop_unreached),
        drop_outside=bool(drop_outside),
        anonymous_by_session=bool(anonymous_by_session),
        encoding=encoding,
        skip_bad_rows=bool(skip_bad_rows),
    )
    run = Run(export, choices, progress)
    if list:
        return run.list_only()
    return run.into_frames() if out is None else run.into_folder(Path(out))
