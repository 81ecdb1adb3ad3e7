"""What the report costs: beside the sweep's own memory, and beside the first release's time."""

from benchmarks.measuring import Metered, fresh_path, show, side_by_side
from benchmarks.released import released_environment
from benchmarks.workloads import Workload
from tests.support.processes import Lab
from tests.support.studies import simulated, write_study

_IMAGES, _COPIES = 750, 100


def _time(lab: Lab, workload: Workload, released: dict[str, str]) -> None:
    def sweep(env: dict[str, str] | None = None) -> float:
        return Metered(lab, "sweep", *workload.files, "--out", fresh_path(lab), env=env).cost().cpu_seconds

    side_by_side(1, sweep, lambda: sweep(released))  # Each compiles its kernels.
    now, then = side_by_side(3, sweep, lambda: sweep(released))
    show("The default sweep with its report", now / then, "times the first release's CPU time", f"{now:.1f} s", most=1)


def _memory(lab: Lab, released: dict[str, str]) -> None:
    volunteers, experts = simulated(images=_IMAGES)
    # Few marks on an image, so that the sweep's own memory hides nothing that grows with the images.
    few = write_study(lab.folder, volunteers[volunteers.user % 5 == 0], experts)
    many = Workload("simulated", few).repeated(_COPIES, lab.folder)
    sweep = ["sweep", *many.files, "--min-samples", "2,3", "--shape-weight", "1,1.4", "--min-f1", 0, "--out"]
    whole = Metered(lab, *sweep, fresh_path(lab)).cost().megabytes
    show(f"A sweep of {_IMAGES * _COPIES:,} simulated images, with its report", whole, "MB")
    # The first release worked out no intervals without a report, so its figure is the sweep's alone.
    for whose, env in (("today's", None), ("the first release's", released)):
        own = Metered(lab, *sweep, fresh_path(lab), "--no-report", env=env).cost().megabytes
        show("The same", whole / own, f"times {whose} --no-report", f"{own:,.0f} MB", most=2)


def measure(lab: Lab, workloads: list[Workload]) -> None:
    released = released_environment(lab.folder)
    _time(lab, workloads[0], released)
    _memory(lab, released)
