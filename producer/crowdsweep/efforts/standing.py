"""What an effort says of the study as it stands, beside its replays. The folder keeps it, as it keeps their rows."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crowdsweep.store.manifest import Manifest
from crowdsweep.store.sealed import read_sealed
from crowdsweep.sweeps.doubts import of_the_match_distance
from crowdsweep_common.clustering.labelling import fit
from crowdsweep_common.effort.catalogues import as_reference, catalogue, own_setting
from crowdsweep_common.effort.gain import same_thing
from crowdsweep_common.effort.replayer import Replayer, score_for
from crowdsweep_common.effort.rules import SETTLED, rules_of
from crowdsweep_common.evaluator import Scorer
from crowdsweep_common.study.study import Study
from crowdsweep_common.study.turns import first_viewers


@dataclass(frozen=True)
class Standing:
    # The version of the rows that it goes with, and their rules.
    stamp: list[object]
    # These three have an entry for each image. `stops` has such a list for each settled limit.
    objects: list[int]
    gains: list[float | None]
    stops: list[list[int]]
    split_half: float
    doubts: list[str]


def _stamp(manifest: Manifest, version: int) -> list[object]:
    return [version, *manifest.grid.axes["rule"]]


def recall_standing(manifest: Manifest, version: int, path: Path) -> Standing | None:
    stored = read_sealed(path)
    return Standing(**stored) if stored and stored["stamp"] == _stamp(manifest, version) else None


def find_standing(manifest: Manifest, replayer: Replayer) -> Standing:
    has_marks = replayer.study.counts is None
    return Standing(
        stamp=_stamp(manifest, manifest.scoring_version),
        objects=np.diff(replayer.final.starts).tolist(),
        gains=[None if math.isnan(gain) else gain for gain in replayer.gains.now().tolist()],
        stops=[replayer.stops(rule, 1).tolist() for rule in rules_of(manifest.grid) if rule.name == SETTLED],
        split_half=_split_half(replayer),
        doubts=of_the_match_distance(replayer.scored, manifest.plan.max_distance, "the objects") if has_marks else [],
    )


def _split_half(replayer: Replayer) -> float:
    """The halves are drawn at random. With an odd number of viewers, one is in neither."""
    marks, plan, turns = replayer.study.volunteers, replayer.plan, replayer.turns(2)
    if replayer.study.counts is not None:  # The user has named no match.
        plan = same_thing(plan, own_setting(marks.shape, plan, fit(marks, plan))["radius"])
    backwards = np.repeat(replayer.viewers, np.diff(marks.viewers.starts)) - 1 - turns
    one, other = (catalogue(first_viewers(marks, each, replayer.viewers // 2), plan) for each in (turns, backwards))
    sums = Scorer(Study(one.marks, as_reference(other)), plan)(one)
    return float(score_for(counts=False).of({name: values.sum() for name, values in sums.items()}))
