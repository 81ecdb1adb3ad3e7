"""All the statistics of a finished sweep. Some need combinations clustered again, so the folder keeps them."""

import hashlib
import json
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from crowdsweep.analysis.bootstrap import FEWEST_IMAGES, Uncertainty, bootstrap_frontier, rows_with_intervals
from crowdsweep.analysis.chance import by_chance
from crowdsweep.analysis.classes import class_scores
from crowdsweep.analysis.doubts import doubts_of_outdated_rows, find_doubts
from crowdsweep.analysis.experts import expert_agreement
from crowdsweep.analysis.finished import FinishedSweep
from crowdsweep.analysis.grid_warnings import grid_warnings
from crowdsweep.analysis.held_out import held_out_interval
from crowdsweep.analysis.offsets import Offset, find_offset
from crowdsweep.analysis.tables import Columns
from crowdsweep.analysis.validation import fold_choices, held_out_sums, validate
from crowdsweep.analysis.viewers import UsualViewers
from crowdsweep.store.journal import Outcomes
from crowdsweep.store.manifest import Manifest
from crowdsweep.store.sealed import read_sealed, write_sealed
from crowdsweep_common import __version__
from crowdsweep_common.study.study import Study

# The number is raised whenever the findings change, so that a folder's own cannot hide a new doubt.
_REVISION = __version__, 2


@dataclass(frozen=True)
class Findings:
    # The content of validation.json.
    validation: dict[str, Any]
    # What the user is warned of, in the terminal and in the report.
    notes: list[str]
    uncertainty: Uncertainty | None = None
    # The content of classes.csv.
    classes: Columns | None = None
    offset: Offset | None = None
    # How many rows have the best row's objective, itself included.
    ties: int = 1
    viewers: UsualViewers | None = None


def analyse(sweep: FinishedSweep, earlier: Findings | None = None) -> Findings:
    """Outdated rows cannot be clustered again, so they keep the `earlier` findings, which their own release made."""
    study, ties, viewers = sweep.study.aligned, len(sweep.ranking.tied), UsualViewers.of(sweep.study.aligned.volunteers)
    validation: dict[str, Any] = validate(sweep) | {"held_out_interval": None, "chance": None, "doubts": []}
    notes = [validation["note"]] if "note" in validation else []
    if sweep.is_outdated:
        notes.append(
            f"These rows are from another release's {sweep.manifest.plan.algorithm}, so they get no new intervals or "
            "test against chance. For today's rows, run the sweep into a new folder."
        )
        kept = earlier or Findings(validation, [])
        validation = kept.validation | {"doubts": doubts_of_outdated_rows(sweep, kept.validation)}
        notes += grid_warnings(sweep, bool(validation["doubts"]))
        return replace(kept, validation=validation, notes=notes, ties=ties, viewers=viewers)

    validation["held_out_interval"], uncertainty = _intervals(sweep)
    chance = by_chance(sweep)
    doubts = find_doubts(sweep, chance, validation["held_out"], validation["held_out_interval"])
    validation |= {"chance": None if math.isnan(chance.score) else chance.score, "doubts": doubts}
    if study.has_several_experts:
        validation["expert_agreement"] = expert_agreement(study, sweep.manifest.plan)
    notes += grid_warnings(sweep, bool(doubts)) + _lacks_for_intervals(study)
    classes = class_scores(sweep.evaluator.score, sweep.best_objects) if study.scores_classes else None
    offset = find_offset(sweep, bool(doubts)) if study.counts is None else None
    return Findings(validation, notes, uncertainty, classes, offset, ties, viewers)


def _lacks_for_intervals(study: Study) -> list[str]:
    if len(study.experts.names) < FEWEST_IMAGES:
        return [f"Too few images for bootstrap intervals, which need at least {FEWEST_IMAGES}."]
    return ["Too few groups for bootstrap intervals, which need at least 2."] if len(set(study.groups)) == 1 else []


def _intervals(sweep: FinishedSweep) -> tuple[list[float] | None, Uncertainty | None]:
    """The held-out score's and the frontier's, which share the work of clustering again."""
    rows = [] if _lacks_for_intervals(sweep.study) else rows_with_intervals(sweep.ranking).tolist()
    choices = fold_choices(sweep) if sweep.manifest.folds_made > 1 else []
    image_sums, interval = sweep.image_sums(rows + choices), None
    if choices:
        held_out, best = held_out_sums(sweep, image_sums), float(sweep.ranking.score[sweep.ranking.best])
        interval = held_out_interval(held_out, sweep.units, sweep.ranking.objective, best)
    return interval, bootstrap_frontier(sweep, image_sums) if rows else None


def _stamp(manifest: Manifest, outcomes: Outcomes) -> str:
    """Of everything that the findings depend on."""
    causes = _REVISION, manifest.study_hash, repr(manifest.plan), manifest.decides_tables, outcomes.version
    return hashlib.sha256(json.dumps(causes).encode()).hexdigest()


def write_findings(path: Path, sweep: FinishedSweep, findings: Findings) -> None:
    uncertainty = findings.uncertainty and {name: array.tolist() for name, array in vars(findings.uncertainty).items()}
    offset, stamp = findings.offset and vars(findings.offset), _stamp(sweep.manifest, sweep.outcomes)
    write_sealed(path, vars(findings) | {"uncertainty": uncertainty, "offset": offset, "stamp": stamp})


def recall(manifest: Manifest, outcomes: Outcomes, path: Path, *, of_any_release: bool = False) -> Findings | None:
    stored = read_sealed(path)
    if not stored or (stored.pop("stamp") != _stamp(manifest, outcomes) and not of_any_release):
        return None
    if arrays := stored["uncertainty"]:
        stored["uncertainty"] = Uncertainty(**{name: np.array(values) for name, values in arrays.items()})
    stored["offset"] = stored["offset"] and Offset(**stored["offset"])
    stored["viewers"] = stored.get("viewers") and UsualViewers(*stored["viewers"])
    return Findings(**stored)


def recall_or_analyse(sweep: FinishedSweep, path: Path) -> Findings:
    stored = sweep.manifest, sweep.outcomes, path
    return recall(*stored) or analyse(sweep, recall(*stored, of_any_release=True) if sweep.is_outdated else None)
