"""Whether the confidence is calibrated with three viewers to an image, and how often a purity's interval holds."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import crowdsweep
from benchmarks.measuring import show
from benchmarks.workloads import Workload
from tests.support.accuracy import TRIALS, Trial, cut_to
from tests.support.processes import Lab
from tests.support.studies import SHARED, simulated, write_study

_VIEWERS = 3
_CHOICES_OF_VIEWERS = 3
_SPLITS = 40
_PURITIES = (0.9, 0.95)


def _purity(trial: Trial, catalogue: pd.DataFrame, experts: pd.DataFrame) -> float:
    """The share of the objects on the expert's images that the expert marked."""
    columns = catalogue.columns.intersection(["file_rad", "x", "y", "width", "height"])
    totals = crowdsweep.evaluate(catalogue[columns], experts, algorithm="given", **trial.options).sum(numeric_only=True)
    return float(totals.matches / totals.clusters)


def calibration_error(trial: Trial) -> float:
    """The mean confidence less the purity, when a sweep of the whole study is applied to a few of its viewers."""
    volunteers, experts = map(pd.read_csv, trial.files)
    sweep = crowdsweep.sweep(volunteers, experts, algorithm="consensus", **trial.options)
    errors = []
    for seed in range(_CHOICES_OF_VIEWERS):
        few = cut_to(volunteers, _VIEWERS, seed)
        catalogue = crowdsweep.apply(few, from_sweep=sweep, confidence=True, despite_doubts=True)
        catalogue = catalogue[catalogue.file_rad.isin(experts.file_rad.astype(str))]
        errors.append(catalogue.confidence.mean() - _purity(trial, catalogue, experts))
    return float(np.mean(errors))


def intervals_that_hold(trial: Trial, folder: Path, splits: int = _SPLITS) -> list[bool]:
    """Sweep on half of the images, and cut the other half's objects for a purity."""
    volunteers, experts = map(pd.read_csv, trial.files)
    names = experts.file_rad.unique()
    out = folder / "catalogue.csv"
    held = []
    for seed in range(splits):
        seen = experts.file_rad.isin(np.random.default_rng(seed).permutation(names)[: len(names) // 2])
        sweep = crowdsweep.sweep(volunteers, experts[seen], algorithm="consensus", jobs=1, **trial.options)
        unseen = volunteers[volunteers.file_rad.isin(experts.file_rad[~seen])]
        try:
            purity = _PURITIES[seed % len(_PURITIES)]
            catalogue = crowdsweep.apply(unseen, from_sweep=sweep, purity=purity, out=out, despite_doubts=True)
        except crowdsweep.InputError:  # That purity is out of reach, so nothing is promised.
            continue
        if catalogue.empty:
            continue
        low, high = json.loads(Path(f"{out}.json").read_text())["confidence"]["cut"]["interval"]
        held.append(low <= _purity(trial, catalogue, experts[~seen]) <= high)
    return held


def measure(lab: Lab, workloads: list[Workload]) -> None:
    trials = TRIALS if SHARED.is_dir() else [Trial("simulated", write_study(lab.folder, *simulated(40)), {})]
    for trial in trials:
        error = calibration_error(trial)
        show(f"Confidence on {trial.name} with {_VIEWERS} viewers", abs(error), "off", f"{error:+.3f}", most=0.05)
    for trial in trials:
        if trial.name in ("mitoses", "simulated"):
            held = intervals_that_hold(trial, lab.folder)
            show(f"Purity on {trial.name}", 100 * np.mean(held), "% covered", f"of {len(held)} splits", least=90)
