"""The command that turns a Zooniverse export into tables of marks."""

from typing import Any

import crowdsweep
from crowdsweep.cli.commands import as_flags, command
from crowdsweep.cli.messages import apply_command, suggest, suggest_apply
from crowdsweep.reading.zooniverse.options import ExtractOptions
from crowdsweep_common.errors import InputError


@command(ExtractOptions, usual="out list workflow task tool expert field")
def extract(**given: Any) -> None:
    """Turn a Zooniverse export into tables of marks."""
    if not given.keys() & {"out", "list"}:
        raise InputError("Name a folder for the tables with --out DIR, or see what the export holds with --list.")
    result = crowdsweep.extract(**given, progress=True)
    print(result)
    if given.pop("list", False):
        if result.suggested_options is not None:
            flags = as_flags({"out": "marks"} | given | result.suggested_options, ExtractOptions)
            suggest("extract the marks", "extract", given["export"], *flags)
        return

    paths = {name: given["out"] / table.path.name for name, table in result.tables.items()}
    print("Wrote", ", ".join(map(str, paths.values())))
    if "user_key" in given:
        print(f"Wrote {given['user_key']}, which names the volunteers: keep it apart from what you publish.")
    if result.can_be_swept:
        suggest("choose a setting against the experts", "sweep", paths["volunteers"], paths["experts"], "--out", "run")
    elif result.volunteer_marks and result.bounds_overlap:
        words = apply_command(paths["volunteers"], "--tiles", paths["images"], "--scene-column", "COLUMN")
        suggest(f"count each object once, with the column of {paths['images']} that tells your surveys apart", *words)
    elif result.volunteer_marks:
        suggest_apply(paths["volunteers"])
