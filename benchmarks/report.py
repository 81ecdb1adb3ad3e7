"""What the report costs, beside the sweep's own memory."""

from benchmarks.measuring import Metered, fresh_path, show
from benchmarks.workloads import Workload
from tests.support.processes import Lab
from tests.support.studies import simulated, write_study

_IMAGES = 750
_COPIES = 100


def measure(lab: Lab, workloads: list[Workload]) -> None:
    volunteers, experts = simulated(images=_IMAGES)
    # Few marks on an image, so that the sweep's own memory hides nothing that grows with the images.
    few = write_study(lab.folder, volunteers[volunteers.user % 5 == 0], experts)
    many = Workload("simulated", few).repeated(_COPIES, lab.folder)
    sweep = ["sweep", *many.files, "--min-samples", "2,3", "--shape-weight", "1,1.4", "--min-f1", 0, "--out"]
    whole = Metered(lab, *sweep, fresh_path(lab)).cost().megabytes
    show(f"A sweep of {_IMAGES * _COPIES:,} simulated images, with its report", whole, "MB")
    own = Metered(lab, *sweep, fresh_path(lab), "--no-report").cost().megabytes
    show("The same", whole / own, "times that with --no-report", f"{own:,.0f} MB", most=2)
