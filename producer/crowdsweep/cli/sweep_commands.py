"""Commands that make or finish a sweep folder."""

import logging
import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import crowdsweep
from crowdsweep.cli import options as shared
from crowdsweep.output import write_text
from crowdsweep.reading.simulator import as_csv, simulate_study
from crowdsweep.store.settings import Settings

log = logging.getLogger("crowdsweep")

_VALIDATION = "Validation"


def _show(result: object, folder: Path) -> None:
    if result is not None:
        print(result)
        report = folder / "report.html"
        log.info(f"\nThe tables are in {folder}." + f" The report is {report}" * report.exists())


def demo(out: Annotated[Path, Option(metavar="DIR", help="The folder to write.")] = Path("demo")) -> None:
    """Simulate a study, sweep it, and write the report."""
    tables = out / "simulated_volunteers.csv", out / "simulated_experts.csv"
    volunteers, experts = simulate_study()
    write_text(tables[0], as_csv("file_rad,x,y,user", volunteers))
    write_text(tables[1], as_csv("file_rad,x,y", experts))
    print("A sweep of a simulated study, as by:")
    print(f"  crowdsweep sweep {shlex.join(map(str, [*tables, '--out', out]))}\n", flush=True)
    _show(crowdsweep.sweep(*tables, out=out, progress=True), out)


@shared.with_axes_and_reading(grid=True)
def sweep(
    volunteers: shared.Volunteers,
    experts: shared.Experts,
    out: Annotated[Path, Option(metavar="DIR", help="The sweep folder. The same command resumes it.")],
    algorithm: Annotated[str, shared.ALGORITHM] = Settings.algorithm,
    max_distance: shared.MaxDistance = Settings.max_distance,
    objective: Annotated[str, shared.OBJECTIVE] = Settings.objective,
    min_f1: Annotated[float, shared.MIN_F1] = Settings.min_f1,
    engine: shared.Engine = Settings.engine,
    jobs: shared.Jobs = None,
    images: shared.Images = None,
    no_report: shared.NoReport = False,
    folds: Annotated[int, Option(help="For the held-out score.", rich_help_panel=_VALIDATION)] = Settings.folds,
    group_by: Annotated[
        str | None,
        Option(
            metavar="COLUMN", help="Of the expert table: keeps each group in one fold.", rich_help_panel=_VALIDATION
        ),
    ] = None,
    seed: Annotated[int, Option(help="For the folds and the bootstrap.", rich_help_panel=_VALIDATION)] = Settings.seed,
    broker: shared.BrokerUrl = None,
    detach: Annotated[
        bool, Option("--detach", help="Enqueue everything and exit.", rich_help_panel=shared.FLEET)
    ] = False,
    time_limit: Annotated[
        float, Option(metavar="SECONDS", help="For one task on a worker.", rich_help_panel=shared.FLEET)
    ] = Settings.time_limit,
    **options: Any,
) -> None:
    """Score every combination of a grid against the experts' marks."""
    result = crowdsweep.sweep(
        volunteers,
        experts,
        out=out,
        algorithm=algorithm,
        max_distance=max_distance,
        objective=objective,
        min_f1=min_f1,
        engine=engine,
        jobs=jobs,
        images=images,
        report=not no_report,
        folds=folds,
        group_by=group_by,
        seed=seed,
        broker=broker,
        detach=detach,
        time_limit=time_limit,
        progress=True,
        **options,
    )
    _show(result, out)


def collect(
    folder: shared.Folder,
    local: Annotated[bool, Option("--local", help="Compute what is missing here.")] = False,
    objective: Annotated[str | None, shared.OBJECTIVE] = None,
    min_f1: Annotated[float | None, shared.MIN_F1] = None,
    jobs: shared.Jobs = None,
    no_report: shared.NoReport = False,
    broker: shared.OtherBroker = None,
) -> None:
    """Finish a detached or interrupted sweep, or make its tables again."""
    result = crowdsweep.collect(
        folder,
        local=local,
        objective=objective,
        min_f1=min_f1,
        jobs=jobs,
        report=False if no_report else None,
        broker=broker,
        progress=True,
    )
    _show(result, folder)


def report(folder: shared.Folder, images: shared.Images = None) -> None:
    """Write report.html again."""
    from crowdsweep.sweeping import rewrite_report

    print(rewrite_report(folder, images))
