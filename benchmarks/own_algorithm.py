"""What it costs to tune a slow algorithm, scikit-learn's MeanShift, here and by other means.

Each way is a whole program, timed from its start to its end. `python -m benchmarks.own_algorithm N` tries N bandwidths.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import crowdsweep
from benchmarks.measuring import Metered, fresh_path, seconds, show
from benchmarks.workloads import Workload, tiny
from tests.support.processes import Fleet, Lab
from tests.support.studies import SHARED, reference_files, simulated, write_study

_ALGORITHM = "sklearn.cluster:MeanShift"
_BANDWIDTHS = 10
_CORES = 2
_REACH = 25


def measure(lab: Lab, workloads: list[Workload], bandwidths: int = _BANDWIDTHS) -> None:
    if SHARED.is_dir():
        name = "mitoses"
        files = reference_files("mitoses")
    else:
        name = "60 simulated images"
        files = write_study(lab.folder, *simulated(images=60))
    values = ",".join(f"{value:.1f}" for value in np.linspace(30, 120, bandwidths))
    sweep = ["sweep", *files, "--algorithm", _ALGORITHM, "--axis", f"bandwidth={values}", "--axis", "bin_seeding=True"]
    sweep += ["--max-distance", _REACH, "--ignore-classes"]
    (lab.folder / "tiny").mkdir()
    warm_up = {"algorithm": _ALGORITHM, "axes": {"bandwidth": range(20, 24), "bin_seeding": True}}
    small_study = tiny(lab.folder / "tiny").files
    crowdsweep.sweep(*small_study, out=fresh_path(lab), jobs=1, **warm_up)  # The kernels are compiled only once.

    def by_hand(way: str) -> float:
        program = [sys.executable, Path(__file__).with_name("by_hand.py")]
        return Metered(lab, way, *files, values, _REACH, _CORES, program=program).cost().seconds

    def on_workers(count: int) -> float:
        """Through the API, on workers that have run before, so that this is the time that workers can shorten."""
        with Lab(lab.folder) as own_lab:
            fleet = Fleet(own_lab)
            fleet.workers(count)
            crowdsweep.sweep(*small_study, broker=fleet.url, **warm_up)
            axes = {"bandwidth": values, "bin_seeding": True}
            options = {"algorithm": _ALGORITHM, "axes": axes, "max_distance": _REACH, "ignore_classes": True}
            return seconds(lambda: crowdsweep.sweep(*files, broker=fleet.url, **options))

    loop = by_hand("joblib")
    out = fresh_path(lab)
    ours = Metered(lab, *sweep, "--out", out, "--jobs", _CORES).cost().seconds
    optuna = by_hand("optuna")
    one = on_workers(1)
    two = on_workers(2)

    print(f"  MeanShift on {name}, {len(pd.read_csv(out / 'all.csv'))} bandwidths, {_CORES} cores")
    show("A plain joblib loop, for F1 alone", loop, "s")
    show("Optuna's grid sampler, in threads", optuna / loop, "times the loop", f"{optuna:.1f} s")
    show("A sweep, with all its scores and its report", ours / loop, "times the loop", f"{ours:.1f} s", most=1.1)
    show("Two workers", one / two, "times one", f"{two:.1f} s against {one:.1f} s", least=1.8)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as started:
        measure(started, [], int(sys.argv[1]))
