"""The command that compares sweeps."""

import json
from pathlib import Path
from typing import Annotated

import crowdsweep
from crowdsweep.cli.commands import command
from crowdsweep.cli.messages import suggest_apply
from crowdsweep.options import Option, Repeated, arguments, group
from crowdsweep_common.clustering.own_code import include_flags


@arguments
class _OnFolders:
    folders: Annotated[Repeated, Option("Sweep folders of one study.", "DIR")]


@group()
class RankOptions(_OnFolders):
    as_json: Annotated[bool, Option("Print JSON.", flag="--json")] = False


@command(RankOptions)
def rank(folders: tuple[Path, ...], as_json: bool = False) -> None:
    """Order sweeps of one study by their held-out scores."""
    from crowdsweep.report import words
    from crowdsweep.store.folder import SweepFolder
    from crowdsweep.sweeps.summary import table_lines, uncertainty_columns

    rows = crowdsweep.rank(*map(str, folders))
    best = rows["folder"][0]
    manifest = SweepFolder(best).read_manifest()
    if as_json:
        print(json.dumps(rows.to_dict("records"), indent=2))
    else:
        objective = manifest.presentation.objective
        columns = {
            "folder": list(rows["folder"]),
            "held-out": [words.score(score, objective) for score in rows["held_out"]],
            **uncertainty_columns(rows["interval"], rows["like_best"], objective),
        }
        print("\n".join(table_lines(columns)))
    suggest_apply("VOLUNTEERS", "--from", best, *include_flags(manifest.plan.algorithm))
