"""A sweep with no option: how close it comes to --auto, and how often its doubts are false alarms."""

from collections.abc import Iterator
from typing import Any

import crowdsweep
from benchmarks.measuring import show
from benchmarks.workloads import Workload
from crowdsweep.sweeps.doubts import TOO_FEW_IMAGES
from tests.support.processes import Lab
from tests.support.sound_studies import KINDS, doubled, flipped, renamed, sound_study, swapped
from tests.support.studies import SHARED

_SIZES = (3, 8, 30)
_SEEDS = range(3)
_SLIPS = (renamed, flipped, swapped, doubled)
# Where the objects are always in one place, or the counts alike, some slips change nothing that could be seen.
_SPOILT_KINDS = ("ordinary", "three viewers", "a hard task", "mostly strays", "dense spots", "in degrees", "boxes")
_SPOILT_IMAGES = 20


def _stops(result: crowdsweep.SweepResult) -> bool:
    """Whether `apply --from` would refuse this sweep."""
    return any(doubt.topic != TOO_FEW_IMAGES for doubt in result.doubts)


def _real_studies() -> Iterator[tuple[str, Any, Any]]:
    for volunteers in sorted(SHARED.glob("data/*/volunteers.csv")):
        for experts in sorted(volunteers.parent.glob("*expert*.csv")):
            yield f"{volunteers.parent.name}/{experts.stem}", volunteers, experts


def _score_under_auto(setting: dict[str, float], auto: crowdsweep.SweepResult, *tables: Any) -> float:
    """What a setting scores under the match distance and the objective of the sweep with --auto."""
    distance = {name: value for name, value in auto.manifest.chosen.items() if name == "max_distance"}
    alone = crowdsweep.sweep(*tables, **setting, **distance, objective=auto.validation["objective"])
    return float(alone.ranking.score[0])


def measure_defaults(lab: Lab, workloads: list[Workload]) -> None:
    for name, *tables in _real_studies():
        bare = crowdsweep.sweep(*tables)
        auto = crowdsweep.sweep(*tables, auto=True)
        gap = float(auto.ranking.score[auto.ranking.best]) - _score_under_auto(bare.best, auto, *tables)
        grid = "measured" if bare.manifest.auto else "usual"
        held_out = f"held-out {bare.validation['objective']} {bare.validation['held_out']:.3f}"
        show(name, gap, "behind --auto", f"the {grid} grid, {held_out}, {len(bare.doubts)} doubts", most=0.02)


def measure_doubts(lab: Lab, workloads: list[Workload]) -> None:
    alarms: list[bool] = []
    for name, kind in KINDS.items():
        studies = [sound_study(kind, images, seed) for images in _SIZES for seed in _SEEDS]
        own = [_stops(crowdsweep.sweep(volunteers, experts, **options)) for volunteers, experts, options in studies]
        show(name, sum(own), "false alarms", f"in {len(own)} sound studies", most=0)
        alarms += own
    show("all sound studies", sum(alarms), "false alarms", f"in {len(alarms)}", most=0)

    for slip in _SLIPS:
        caught = []
        for name in _SPOILT_KINDS:
            volunteers, experts, options = sound_study(KINDS[name], _SPOILT_IMAGES)
            caught.append(_stops(crowdsweep.sweep(volunteers, slip(experts), **options)))
        show(f"the expert's table {slip.__name__}", sum(caught), "stopped", f"of {len(caught)}", least=len(caught))
