"""The command that turns a Zooniverse export into tables of marks."""

from typing import Any

import crowdsweep
from crowdsweep.cli.commands import as_flags, command
from crowdsweep.cli.messages import suggest
from crowdsweep.cli.sweep import suggest_apply
from crowdsweep.reading.zooniverse.options import ExtractOptions
from crowdsweep_common.errors import InputError


@command(ExtractOptions)
def extract(**given: Any) -> None:
    """Turn a Zooniverse export into tables of marks."""
    if not given.keys() & {"out", "list"}:
        raise InputError("Name a folder for the tables with --out DIR, or see what the export holds with --list.")
    result = crowdsweep.extract(**given, progress=True)
    print(result)
    if given.pop("list", False):
        suggest("extract the marks", "extract", given["export"], *as_flags({"out": "marks"} | given, ExtractOptions))
        return
    tables = [given["out"] / f"{name}.csv" for name in result.tables]
    print("Wrote", " and ".join(map(str, tables)))
    if "user_key" in given:
        print(f"Wrote {given['user_key']}, which names the volunteers: keep it apart from what you publish.")
    setting = ["--algorithm", "consensus", *(["--shape", given["shape"]] if "shape" in given else [])]
    setting += ["--class-column", "class"] if "classes" in given else []
    if len(tables) > 1:
        suggest("choose a setting against the experts", "sweep", *tables, *setting, "--auto", "--out", "run")
    else:
        suggest_apply(*tables, *setting)
