"""Commands that make or finish a sweep folder."""

from pathlib import Path
from typing import Any

import crowdsweep
from crowdsweep.cli.commands import command
from crowdsweep.cli.messages import suggest
from crowdsweep.efforts.options import EffortOptions
from crowdsweep.sweeps.options import CollectOptions, ReportOptions, SweepOptions
from crowdsweep_common.log import log


def show_sweep(result: object, folder: Path, volunteers: object = "VOLUNTEERS") -> None:
    if result is None:  # Detached, which has named its own next step.
        return
    print(result, flush=True)
    report = folder / "report.html"
    log.info(f"\nThe tables are in {folder}." + (f" The report is {report}" if report.exists() else ""))
    if not isinstance(result, crowdsweep.SweepResult):
        step = f"get more views of the first images in {folder / 'images.csv'}, and retire any in settled.txt"
        summary = result.summary if isinstance(result, crowdsweep.EffortResult) else {}
        if summary.get("more_would_help"):
            step = "raise the retirement limit, and ask again once the expert's images have had more viewers"
        suggest(step)
    elif result.validation["doubts"]:
        suggest("deal with the doubts above, and sweep again")
    elif not len(result._sweep.ranking.passing):
        suggest("sweep other values or another algorithm, or accept a lower score", "collect", folder, "--min-f1", 0)
    else:
        suggest_apply(volunteers, "--from", folder)


def suggest_apply(volunteers: object, *setting: object) -> None:
    suggest("make the catalogue", "apply", volunteers, *setting, "--out", "catalogue.csv")


@command(SweepOptions)
def sweep(**given: Any) -> None:
    """Choose a setting: score every combination of a grid against the experts."""
    show_sweep(crowdsweep.sweep(**given, progress=True), given["out"], given["volunteers"])


@command(EffortOptions)
def effort(**given: Any) -> None:
    """Find how many viewers an image needs, and which images need more."""
    show_sweep(crowdsweep.effort(**given, progress=True), given["out"])


@command(CollectOptions)
def collect(**given: Any) -> None:
    """Finish a detached or interrupted sweep, or make its tables again."""
    show_sweep(crowdsweep.collect(**given, progress=True), given["folder"])


@command(ReportOptions)
def report(**given: Any) -> None:
    """Write report.html again."""
    print(crowdsweep.write_report(**given))
    suggest("open it in a browser")
