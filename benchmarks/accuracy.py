"""Held-out pooled F1 of consensus against that of DBSCAN tuned on a wide grid, and what checking adds."""

import numpy as np

from benchmarks.workloads import Workload
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.study import read_volunteers
from crowdsweep_common.clustering.consensus_scale import scale_of
from tests.support.accuracy import TRIALS, Trial
from tests.support.checking import CHECKED, checked_scores
from tests.support.processes import Lab
from tests.support.studies import SHARED, simulated, write_study

_ROW = "  {:<32}{:>14}{:>11}{:>11}{:>11}  {}"


def _wide_grid(trial: Trial) -> dict[str, object]:
    if "shape" in trial.options:
        return {"min_samples": "1:10", "epsilon": "0.1:0.9:0.025"}
    scale = scale_of(read_volunteers(trial.files[0], ReadOptions()).by_image())
    epsilon = [f"{each:.3g}" for each in scale * np.geomspace(0.2, 8, 25)]
    return {"min_samples": "1:14", "epsilon": epsilon, "shape_weight": "0.75:1.5:0.25"}


def _simulated_trials(lab: Lab) -> list[Trial]:
    trials = []
    for name, design, options in (
        ("points", {}, {}),
        ("points, 20% spammers", {"spammers": 8}, {}),
        ("boxes", {"shape": "box"}, {"shape": "box"}),
        ("circles", {"shape": "circle"}, {"shape": "circle"}),
    ):
        (folder := lab.folder / name).mkdir()
        trials.append(
            Trial(f"simulated {name}", write_study(folder, *simulated(120, volunteers=40, **design)), options)
        )
    return trials


def _verdict(score: float, least: float | None, what: str) -> str:
    if least is None:
        return ""
    outcome = "met" if score >= least else "MISSED"
    return f"{what} {least:.3f}: {outcome}. "


def measure_checking(trials: list[Trial]) -> None:
    print(_ROW.format("With a fifth checked", "no expert", "by doubt", "error", "at random", ""))
    for trial in trials:
        alone = trial.without_expert()
        checked, at_random = checked_scores(trial, orders=3)
        figures = f"{alone:.3f}", f"{checked:.3f}", f"{(1 - checked) / (1 - alone) - 1:+.0%}", f"{at_random:.3f}"
        verdict = _verdict(checked, CHECKED[trial.name] - 0.005 if trial.name in CHECKED else None, "Target")
        print(_ROW.format(trial.name, *figures, verdict).rstrip(), flush=True)


def measure(lab: Lab, workloads: list[Workload]) -> None:
    print(_ROW.format("", "tuned DBSCAN", "consensus", "error", "no expert", ""))
    trials = [*(TRIALS if SHARED.is_dir() else []), *_simulated_trials(lab)]
    for trial in trials:
        dbscan = trial.held_out(**_wide_grid(trial))
        tuned = trial.held_out(algorithm="consensus")
        alone = trial.without_expert()
        change = (1 - tuned) / (1 - dbscan) - 1
        verdicts = _verdict(tuned, trial.to_reach, "Target") + _verdict(alone, trial.to_reach_alone, "With no expert")
        figures = f"{dbscan:.3f}", f"{tuned:.3f}", f"{change:+.0%}", f"{alone:.3f}"
        print(_ROW.format(trial.name, *figures, verdicts).rstrip(), flush=True)
    measure_checking(trials)
