"""Whether verdicts and objects' numbers stay true when more people have looked."""

import numpy as np
import pandas as pd

import crowdsweep
from benchmarks.measuring import show
from benchmarks.workloads import Workload
from tests.support.accuracy import TRIALS
from tests.support.checking import CHECKED
from tests.support.later_exports import first_viewers, numbers_over_exports, verdicts_over_a_later_export
from tests.support.processes import Lab
from tests.support.studies import SHARED

_SEEDS = range(2)
_THIRDS = 0.34, 0.67, 1


def measure(lab: Lab, workloads: list[Workload]) -> None:
    if not SHARED.is_dir():
        return print("  This needs the reference studies.")
    trials = [trial for trial in TRIALS if trial.name in CHECKED]
    runs = np.array([verdicts_over_a_later_export(trial, seed=seed) for trial in trials for seed in _SEEDS])
    noes, lost = runs[:, :2].sum(axis=0)
    then, now = runs[:, 2:].mean(axis=0)
    show("Clear, true objects lost", 250 * lost / noes, "for 250 noes", f"{lost:.0f} for {noes:,.0f}", most=1)
    show("What the verdicts add to F1", now, "on the full export", f"{then:.3f} on the one that they were given on")

    (export,) = (SHARED / "zooniverse" / "penguins").glob("*.csv")
    crowdsweep.extract(export, out=lab.folder / "penguins")
    penguins = pd.read_csv(lab.folder / "penguins" / "volunteers.csv", dtype={"file_rad": str})
    studies = {"penguins": penguins} | {trial.name: pd.read_csv(trial.files[0]) for trial in trials}
    series = {name: [first_viewers(marks, share) for share in _THIRDS] for name, marks in studies.items()}
    series["penguins, by time"] = [penguins[: round(share * len(penguins))] for share in _THIRDS]
    for name, exports in series.items():
        stayed, kept, passed_on = numbers_over_exports(exports, despite_doubts=True)
        detail = f"of {stayed:,} that stayed; {passed_on} passed to another object"
        show(f"{name}: numbers kept", 100 * kept / stayed, "%", detail, least=99)
    return None
