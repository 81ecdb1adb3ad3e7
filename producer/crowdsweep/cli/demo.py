"""The command that shows crowdsweep at work on a simulated study."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

import crowdsweep
from crowdsweep.cli.sweep import show_sweep
from crowdsweep.reading.simulator import as_csv, simulate_study
from crowdsweep.writing.files import write_text


def demo(out: Annotated[Path, Option(metavar="DIR", help="The folder to write.")] = Path("demo")) -> None:
    """Simulate a study, sweep it, and write the report."""
    tables = out / "simulated_volunteers.csv", out / "simulated_experts.csv"
    volunteers, experts = simulate_study()
    write_text(tables[0], as_csv("file_rad,x,y,user", volunteers))
    write_text(tables[1], as_csv("file_rad,x,y", experts))
    print("A sweep of a simulated study, as by:")
    print(f"  crowdsweep sweep {shlex.join(map(str, [*tables, '--out', out]))}\n", flush=True)
    show_sweep(crowdsweep.sweep(*tables, out=out, progress=True), out)
