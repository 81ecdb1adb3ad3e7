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

    volunteers = out / "simulated_volunteers.csv"
    experts = out / "simulated_experts.csv"
    pictures = out / "simulated_pictures"
    volunteer_rows, expert_rows = simulate_study(show=painter(pictures))
    write_text(volunteers, as_csv("file_rad,x,y,user", volunteer_rows))
    write_text(experts, as_csv("file_rad,x,y", expert_rows))

    print("A sweep of a simulated study, as by:")
    print(
        _as_typed("crowdsweep", "sweep", volunteers, experts, "--out", out, "--images", pictures),
        end="\n\n",
        flush=True,
    )
    result = crowdsweep.sweep(volunteers, experts, out=out, images=pictures, progress=True)
    show_sweep(result, out, volunteers)
    print("\nOr see it on the pictures, and correct it:")
    print(_as_typed(_program(), "review", volunteers, "--from", out, "--images", pictures, "--out", out / "review"))


def _as_typed(*words: object) -> str:
    return "  " + shlex.join(map(str, words))


def _program() -> str:
    """As it can be typed, also where its environment is not activated."""
    if Path(sys.argv[0]).name == "crowdsweep" and not shutil.which("crowdsweep"):
        return sys.argv[0]
    return "crowdsweep"
