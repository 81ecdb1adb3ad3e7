"""Pooled F1 of consensus with no setting, on studies that are cut to a few viewers or diluted with idle ones."""

import numpy as np
import pandas as pd

from benchmarks.workloads import Workload
from tests.support.accuracy import TRIALS, Trial, cut_to, with_idle_viewers
from tests.support.processes import Lab
from tests.support.studies import SHARED, simulated, write_study

_FEW, _IDLE, _SEEDS = (1, 2, 3, 4, 6), ("newcomers", "regulars", "counted"), 5
_EACH_MARK = {"algorithm": "dbscan", "min_samples": 1, "epsilon": 1e-6}


def _scores(trial: Trial) -> list[float]:
    marks, scores = pd.read_csv(trial.files[0]), []
    for viewers in _FEW:
        cuts = (cut_to(marks, viewers, seed) for seed in range(_SEEDS))
        scores.append(float(np.mean([trial.without_expert(cut, **_EACH_MARK if viewers == 1 else {}) for cut in cuts])))
    scores.append(trial.without_expert())
    for kind in _IDLE:
        column = "viewers" if kind == "counted" else None
        scores.append(trial.without_expert(with_idle_viewers(marks, kind), viewers_column=column))
    return scores


def measure(lab: Lab, workloads: list[Workload]) -> None:
    print(f"  {'':<22}", *(f"{title:>9}" for title in (*_FEW, "all", *_IDLE)))
    for trial in TRIALS if SHARED.is_dir() else [Trial("simulated", write_study(lab.folder, *simulated(120)), {})]:
        print(f"  {trial.name:<22}", *(f"{score:>9.3f}" for score in _scores(trial)), flush=True)
