"""Commands that make or finish a sweep folder."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import crowdsweep
from crowdsweep.cli.commands import command
from crowdsweep.cli.messages import suggest, suggest_apply
from crowdsweep.efforts.options import EffortOptions
from crowdsweep.sweeps.options import CollectOptions, ReportOptions, SweepOptions
from crowdsweep_common.clustering.own_code import include_flags
from crowdsweep_common.log import log

if TYPE_CHECKING:
    from crowdsweep import EffortResult, SweepResult


def show_sweep(result: "SweepResult | None", folder: Path, volunteers: object = "VOLUNTEERS") -> None:
    """Print a sweep's summary, and the next step. A detached sweep has no result, and has named its own."""
    if result is None:
        return
    _print_result(result, folder)
    if result.doubts:
        suggest("deal with the doubts above, and sweep again")
    elif not len(result.ranking.passing):
        suggest("look at the worst images in the report, and sweep other values or another algorithm")
    else:
        suggest_apply(volunteers, "--from", folder, *include_flags(result.manifest.plan.algorithm))


def _show_effort(result: "EffortResult | None", folder: Path) -> None:
    if result is None:
        return
    _print_result(result, folder)
    if result.doubts:
        suggest("deal with the doubts above, and retire no image until then")
    elif result.summary["more_would_help"]:
        suggest("raise the retirement limit, and ask again once the expert's images have had more viewers")
    elif len(result.settled) == len(result.images):
        suggest("use that rule in the next season: every image of this one has had enough viewers")
    elif result.settled:
        suggest(f"retire the images in {folder / 'settled.txt'}, and get more views of the first in images.csv")
    else:
        suggest(f"get more views of the first images in {folder / 'images.csv'}")


def _print_result(result: object, folder: Path) -> None:
    print(result, flush=True)
    report = folder / "report.html"
    where = f"\nThe tables are in {folder}."
    if report.exists():
        where += f" The report is {report}"
    log.info(where)


@command(SweepOptions, usual="out algorithm max_distance count_column images broker")
def sweep(**given: Any) -> None:
    """Choose a setting: score every combination of a grid against the experts."""
    show_sweep(crowdsweep.sweep(**given, progress=True), given["out"], given["volunteers"])


@command(EffortOptions, usual="out tolerance max_distance count_column broker")
def effort(**given: Any) -> None:
    """Find how many viewers an image needs, and which images need more."""
    _show_effort(crowdsweep.effort(**given, progress=True), given["out"])


@command(CollectOptions)
def collect(**given: Any) -> None:
    """Finish a detached or interrupted sweep, or rank a finished one anew."""
    result = crowdsweep.collect(**given, progress=True)
    if isinstance(result, crowdsweep.EffortResult):
        _show_effort(result, given["folder"])
    else:
        show_sweep(result, given["folder"])


@command(ReportOptions)
def report(**given: Any) -> None:
    """Write report.html again."""
    print(crowdsweep.write_report(**given))
    suggest("open it in a browser")
