"""`extract`: a Zooniverse export becomes volunteers.csv and experts.csv."""

from pathlib import Path
from typing import Any

from crowdsweep.options.extract import ExtractOptions
from crowdsweep.options.keywords import verb
from crowdsweep.reading.zooniverse.choices import Choices
from crowdsweep.reading.zooniverse.extraction import Extraction
from crowdsweep.reading.zooniverse.result import ExtractResult
from crowdsweep.store.review_folder import review_at
from crowdsweep_common.errors import InputError


@verb(ExtractOptions)
def extract(options: ExtractOptions) -> ExtractResult:
    """Turn a Zooniverse export into tables of marks.

    Without `out`, nothing is stored. With `list`, print the result to see what the export holds.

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
    ids: dict[str, Any] = {
        name: str(options.given[name]) for name in options.given.keys() & {"workflow", "min_version"}
    }
    run = Extraction(options.export, Choices(**options.among(Choices) | ids), options.progress, options.user_key)
    if options.list:
        return run.list_only()
    if review_at(options.out):
        raise InputError(f"{options.out} holds a review, whose experts.csv would be lost. Choose another --out.")
    return run.into_frames() if options.out is None else run.into_folder(Path(options.out))
