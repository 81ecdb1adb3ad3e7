"""The command that turns a Zooniverse export into tables of marks."""

from typing import Any

import crowdsweep
from crowdsweep.cli.commands import command
from crowdsweep.options.extract import ExtractOptions
from crowdsweep_common.errors import InputError


@command(ExtractOptions)
def extract(**given: Any) -> None:
    """Turn a Zooniverse export into tables of marks."""
    if not given.keys() & {"out", "list"}:
        raise InputError("Name a folder for the tables with --out DIR, or see what the export holds with --list.")
    result = crowdsweep.extract(**given, progress=True)
    print(result)
    if "list" not in given:
        print("Wrote", " and ".join(str(given["out"] / f"{name}.csv") for name in result.tables))
        if "user_key" in given:
            print(f"Wrote {given['user_key']}, which names the volunteers: keep it apart from what you publish.")
