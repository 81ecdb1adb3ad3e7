"""The command that shows crowdsweep at work on a simulated study."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

import crowdsweep
from crowdsweep.cli.commands import command
from crowdsweep.cli.sweep import show_sweep
from crowdsweep.demo.simulator import as_csv, simulate_study
from crowdsweep.options import Option, group
from crowdsweep.writing.files import write_text


@group()
class DemoOptions:
    out: Annotated[Path, Option("The folder to write.", "DIR")] = Path("demo")


@command(DemoOptions)
def demo(out: Path = DemoOptions.out) -> None:
    """Simulate a study and its pictures, sweep it, and write the report."""
    from crowdsweep.demo.pictures import painter

    tables = out / "simulated_volunteers.csv", out / "simulated_experts.csv"
    volunteers, experts = simulate_study(show=painter(pictures := out / "simulated_pictures"))
    write_text(tables[0], as_csv("file_rad,x,y,user", volunteers))
    write_text(tables[1], as_csv("file_rad,x,y", experts))
    print("A sweep of a simulated study, as by:")
    print(f"  crowdsweep sweep {shlex.join(map(str, [*tables, '--out', out, '--images', pictures]))}\n", flush=True)
    show_sweep(crowdsweep.sweep(*tables, out=out, images=pictures, progress=True), out, tables[0])
    review = [tables[0], "--from", out, "--images", pictures, "--out", out / "review"]
    print("\nOr see it on the pictures, and correct it:")
    print(f"  {shlex.quote(_program())} review {shlex.join(map(str, review))}")


def _program() -> str:
    """As it can be typed, also where its environment is not activated."""
    return sys.argv[0] if Path(sys.argv[0]).name == "crowdsweep" and not shutil.which("crowdsweep") else "crowdsweep"
