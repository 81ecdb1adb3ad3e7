"""Many images, many threads, and one very dense image."""

from functools import partial

import numpy as np
import pandas as pd
import psutil

from benchmarks.engine import milliseconds_each
from benchmarks.measuring import Metered, fresh_path, on_cores, peak_megabytes, show, side_by_side
from benchmarks.workloads import Workload
from tests.support.processes import Fleet, Lab
from tests.support.studies import flags, write_study

# Enough for every cache to fill.
_SHORT_GRID = {"shape_weight": "0.9,1.4,1.9"}


def _many_images(lab: Lab, workload: Workload) -> None:
    once = Workload(workload.name, workload.files, _SHORT_GRID)
    tenfold = once.repeated(10, lab.folder)
    hundredfold = once.repeated(100, lab.folder)
    sizes = {1: once, 10: tenfold, 100: hundredfold}
    with on_cores(1):
        milliseconds_each(once)
        first, *others = side_by_side(3, *(partial(milliseconds_each, each) for each in sizes.values()))
    for times, each in zip((10, 100), others, strict=True):
        detail = f"{len(sizes[times].study.volunteers.xy):,} marks, {each:.1f} ms a combination"
        show(f"Time for a mark at {times} times the images", each / times / first, "times", detail, most=1.3)

    sweep = ["sweep", *hundredfold.files, "--out"]
    cost = Metered(lab, *sweep, fresh_path(lab)).cost()
    show("The default sweep at 100 times, with report", cost.megabytes, "MB", f"{cost.seconds:.0f} s", most=2000)
    fleet = Fleet(lab)
    (worker,) = fleet.workers()
    Metered(lab, *sweep, fresh_path(lab), "--no-report", "--broker", fleet.url, *flags(_SHORT_GRID)).cost()
    peaks = [peak_megabytes(child.pid) for child in psutil.Process(worker.pid).children()]
    show("A worker's process", max(peaks), "MB", most=2000)


def _dense_image(lab: Lab) -> None:
    random = np.random.default_rng(0)
    centres = random.uniform(0, 20_000, (12, 2))
    tables = (np.concatenate([random.normal(centre, 15, (15_000, 2)) for centre in centres]), centres)
    files = write_study(lab.folder, *(pd.DataFrame(xy, columns=["x", "y"]).assign(file_rad="dense") for xy in tables))
    sweep = ["sweep", *files, "--no-report", "--min-samples", 10, "--shape-weight", 1, "--out"]
    cost = Metered(lab, *sweep, fresh_path(lab), "--epsilon", 40).cost()
    show("180,000 simulated marks in 12 blobs, epsilon 40", cost.seconds, "s", most=20)
    show("The same", cost.megabytes, "MB", most=500)
    show("The same, epsilon 1:40", Metered(lab, *sweep, fresh_path(lab), "--epsilon", "1:40").cost().seconds, "s")


def measure_jobs(lab: Lab, workloads: list[Workload]) -> None:
    """What a deep index adds to the peak, against the bound by which a sweep is refused."""
    workload = workloads[0]
    depth = 320
    marks = len(workload.study.volunteers)

    def peak(min_samples: int, jobs: int) -> float:
        options = flags({"min_samples": f"2,{min_samples}", "epsilon": "4,8,12", "jobs": jobs})
        return (
            Metered(lab, "sweep", *workload.files, "--out", fresh_path(lab), "--no-report", *options).cost().megabytes
        )

    peak(3, 1)  # Compiles.
    least = peak(3, 1)
    for jobs in (1, 11):
        bound = round(marks * (24 * (depth + 1) + 64 * jobs) / 1e6)
        show(f"min_samples up to {depth} with --jobs {jobs} adds", peak(depth, jobs) - least, "MB", most=bound)


def measure(lab: Lab, workloads: list[Workload]) -> None:
    _many_images(lab, workloads[0])
    _dense_image(lab)
