"""Pooled F1 of consensus with no setting, on studies that are cut to a few viewers or diluted with idle ones."""

import numpy as np
import pandas as pd

from benchmarks.workloads import Workload
from tests.support.accuracy import TRIALS, Trial, cut_to, with_idle_viewers
from tests.support.processes import Lab
from tests.support.studies import SHARED, simulated, write_study

_FEW = (1, 2, 3, 4, 6)
_IDLE = ("newcomers", "regulars", "counted")
_SEEDS = 5


def _scores(trial: Trial) -> list[float]:
    marks = pd.read_csv(trial.files[0])
    scores = []
    for viewers in _FEW:
        cuts = (cut_to(marks, viewers, seed) for seed in range(_SEEDS))
        scores.append(float(np.mean([trial.without_expert(cut) for cut in cuts])))
    scores.append(trial.without_expert())
    for kind in _IDLE:
        column = "viewers" if kind == "counted" else None
        scores.append(trial.without_expert(with_idle_viewers(marks, kind), viewers_column=column))
    return scores


def measure(lab: Lab, workloads: list[Workload]) -> None:
    print(f"  {'':<22}", *(f"{title:>9}" for title in (*_FEW, "all", *_IDLE)))
    for trial in TRIALS if SHARED.is_dir() else [Trial("simulated", write_study(lab.folder, *simulated(120)), {})]:
        print(f"  {trial.name:<22}", *(f"{score:>9.3f}" for score in _scores(trial)), flush=True)
