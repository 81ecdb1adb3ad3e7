"""The command that compares sweeps."""

import json
from typing import Annotated

from typer import Argument, Option

import crowdsweep
from crowdsweep.cli.sweep import suggest_apply


def rank(
    folders: Annotated[list[str], Argument(metavar="DIR DIR...", help="Sweep folders of one study.")],
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Order sweeps of one study by their held-out scores."""
    from crowdsweep.sweeps.summary import table_lines, uncertainty_columns

    rows = crowdsweep.rank(*folders)
    if as_json:
        print(json.dumps(rows.to_dict("records"), indent=2))
    else:
        columns = {"folder": list(rows["folder"]), "held-out": [f"{score:.5f}" for score in rows["held_out"]]}
        print("\n".join(table_lines(columns | uncertainty_columns(rows["interval"], rows["like_best"]))))
    suggest_apply("VOLUNTEERS", "--from", rows["folder"][0])
