"""`make bench`, or `make bench ARGS="engine fleet"` for some parts."""

import argparse
import logging
import os
import platform
import tempfile
from importlib.metadata import version
from pathlib import Path

import psutil

from benchmarks import (
    accuracy,
    commands,
    confidence,
    consensus,
    coverage,
    crowded,
    crowds,
    effort,
    engine,
    extract,
    fleet,
    hdbscan,
    large_shapes,
    large_study,
    large_tables,
    later_exports,
    own_algorithm,
    pairs,
    reading,
    report,
    review,
    scale,
    scaling,
    shapes,
    sweep_defaults,
    tiles,
    totals,
    viewers,
)
from benchmarks.workloads import load_workloads
from tests.support.processes import Lab

PARTS = {
    "engine": engine.measure,
    "hdbscan": hdbscan.measure,
    "consensus": consensus.measure,
    "shapes": shapes.measure,
    "ellipses": large_shapes.measure_memory,
    "tutorial": large_shapes.measure_tutorial,
    "accuracy": accuracy.measure,
    "viewers": viewers.measure,
    "crowds": crowds.measure,
    "confidence": confidence.measure,
    "later": later_exports.measure,
    "tiles": tiles.measure_accuracy,
    "survey": tiles.measure_cost,
    "saving": effort.measure_saving,
    "effort": effort.measure_cost,
    "commands": commands.measure,
    "startup": commands.measure_against_release,
    "crowded": crowded.measure,
    "memory": scale.measure_jobs,
    "scale": scale.measure,
    "fleet": fleet.measure,
    "own": own_algorithm.measure,
    "workers": scaling.measure_workers,
    "sweeps": scaling.measure_sweeps,
    "distance": scaling.measure_distance,
    "cancel": scaling.measure_cancel,
    "cores": fleet.measure_two_cores,
    "long": fleet.measure_long_sweep,
    "coverage": coverage.measure,
    "totals": totals.measure,
    "total": totals.measure_cost,
    "defaults": sweep_defaults.measure_defaults,
    "doubts": sweep_defaults.measure_doubts,
    "large_study": large_study.measure,
    "pairs": pairs.measure,
    "extract": extract.measure,
    "reading": reading.measure,
    "apply": large_tables.measure_speed,
    "large": large_tables.measure_growth,
    "report": report.measure,
    "review": review.measure,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; all by default")
    chosen = parser.parse_args().parts or list(PARTS)
    if unknown := set(chosen) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    logging.getLogger("crowdsweep").setLevel(logging.ERROR)
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numba", "scikit-learn", "dbscan", "celery"))
    memory = psutil.virtual_memory().total / 2**30
    print(f"{len(os.sched_getaffinity(0))} cores, {memory:.0f} GiB, Python {platform.python_version()}, {libraries}")
    with tempfile.TemporaryDirectory() as shared:
        workloads = load_workloads(Path(shared))
        for name in chosen:
            print(f"\n{name}", flush=True)
            with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
                PARTS[name](lab, workloads)


main()
