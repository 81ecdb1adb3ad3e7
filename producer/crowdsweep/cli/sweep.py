"""Commands that make or finish a sweep folder."""

import logging
from pathlib import Path
from typing import Any

import crowdsweep
from crowdsweep.cli.commands import command
from crowdsweep.options.effort import EffortOptions
from crowdsweep.options.sweep import CollectOptions, ReportOptions, SweepOptions

log = logging.getLogger("crowdsweep")


def show_sweep(result: object, folder: Path) -> None:
    if result is not None:
        print(result)
        report = folder / "report.html"
        log.info(f"\nThe tables are in {folder}." + (f" The report is {report}" if report.exists() else ""))


@command(SweepOptions)
def sweep(**given: Any) -> None:
    """Score every combination of a grid against the experts."""
    show_sweep(crowdsweep.sweep(**given, progress=True), given["out"])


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
