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
    from crowdsweep.report import words
    from crowdsweep.store.folder import SweepFolder
    from crowdsweep.sweeps.summary import table_lines, uncertainty_columns

    rows = crowdsweep.rank(*folders)
    best = rows["folder"][0]
    if as_json:
        print(json.dumps(rows.to_dict("records"), indent=2))
    else:
        objective = SweepFolder(best).read_manifest().presentation.objective
        columns = {
            "folder": list(rows["folder"]),
            "held-out": [words.score(score, objective) for score in rows["held_out"]],
            **uncertainty_columns(rows["interval"], rows["like_best"], objective),
        }
        print("\n".join(table_lines(columns)))
    suggest_apply("VOLUNTEERS", "--from", best)
