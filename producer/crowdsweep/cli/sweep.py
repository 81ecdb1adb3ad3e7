"""Commands that make or finish a sweep folder."""

import json
import logging
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

import crowdsweep
from crowdsweep.cli import option_groups as groups
from crowdsweep.cli import options as shared
from crowdsweep.reading.simulator import as_csv, simulate_study
from crowdsweep.store.manifest import DEFAULT_TIME_LIMIT
from crowdsweep.writing.files import write_text
from crowdsweep_common.plan import Plan

log = logging.getLogger("crowdsweep")


def _show(result: object, folder: Path) -> None:
    if result is not None:
        print(result)
        report = folder / "report.html"
        log.info(f"\nThe tables are in {folder}." + (f" The report is {report}" if report.exists() else ""))


def demo(out: Annotated[Path, Option(metavar="DIR", help="The folder to write.")] = Path("demo")) -> None:
    """Simulate a study, sweep it, and write the report."""
    tables = out / "simulated_volunteers.csv", out / "simulated_experts.csv"
    volunteers, experts = simulate_study()
    write_text(tables[0], as_csv("file_rad,x,y,user", volunteers))
    write_text(tables[1], as_csv("file_rad,x,y", experts))
    print("A sweep of a simulated study, as by:")
    print(f"  crowdsweep sweep {shlex.join(map(str, [*tables, '--out', out]))}\n", flush=True)
    _show(crowdsweep.sweep(*tables, out=out, progress=True), out)


@dataclass
class Validation:
    folds: Annotated[int, Option(metavar="N", help="For the held-out score.")] = Plan.folds
    group_by: Annotated[
        str | None, Option(metavar="NAME", help="A column of the expert table: each of its groups stays in one fold.")
    ] = None
    seed: Annotated[int, Option(metavar="N", help="For the folds and the bootstrap.")] = Plan.seed


@dataclass
class Running(groups.Engine):
    jobs: shared.Jobs = None
    broker: shared.BrokerUrl = None
    detach: Annotated[bool, Option("--detach", help="Send every task to the fleet, and exit.")] = False
    time_limit: Annotated[float, Option(metavar="SECONDS", help="For one task on a worker.")] = DEFAULT_TIME_LIMIT


SWEEP_OPTIONS = {
    "Grid (each axis a value, a comma list, or start:stop[:step])": groups.axes(grid=True),
    "The experts": groups.Experts,
    "The marks": groups.Marks,
    "Validation": Validation,
    "Where it runs": Running,
    "Reading tables": groups.Reading,
}


def sweep(
    context: Context,
    volunteers: shared.Volunteers,
    experts: shared.Experts,
    out: Annotated[Path, Option(metavar="DIR", help="The sweep folder. The same command resumes it.")],
    auto: Annotated[
        bool, Option("--auto", help="Take --max-distance and the grid, where not given, from the study.")
    ] = False,
    objective: shared.Objective = None,
    min_f1: shared.MinF1 = None,
    images: shared.Images = None,
    no_report: shared.NoReport = False,
) -> None:
    """Score every combination of a grid against the experts."""
    result = crowdsweep.sweep(
        volunteers,
        experts,
        out=out,
        auto=auto,
        objective=objective,
        min_f1=min_f1,
        images=images,
        report=not no_report,
        progress=True,
        **context.obj,
    )
    _show(result, out)


def collect(
    folder: shared.Folder,
    local: Annotated[bool, Option("--local", help="Compute what is missing here.")] = False,
    objective: shared.Objective = None,
    min_f1: shared.MinF1 = None,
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
    print(crowdsweep.write_report(folder, images=images))


def rank(
    folders: Annotated[list[str], Argument(metavar="DIR DIR...", help="Sweep folders of one study.")],
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Order sweeps of one study by their held-out scores."""
    from crowdsweep.report.summary import table_lines, uncertainty_columns

    rows = crowdsweep.rank(*folders)
    if as_json:
        print(json.dumps(rows.to_dict("records"), indent=2))
    else:
        columns = {"folder": list(rows["folder"]), "held-out": [f"{score:.5f}" for score in rows["held_out"]]}
        print("\n".join(table_lines(columns | uncertainty_columns(rows["interval"], rows["like_best"]))))
