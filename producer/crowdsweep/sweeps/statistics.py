"""All the statistics of a finished sweep. Some need combinations clustered again, so the folder keeps them."""

import hashlib
import json
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from crowdsweep.store.journal import Outcomes, read_sealed, write_sealed
from crowdsweep.store.manifest import Manifest
from crowdsweep.sweeps.bootstrap import FEWEST_IMAGES, Uncertainty, bootstrap_frontier, rows_with_intervals
from crowdsweep.sweeps.chance import by_chance
from crowdsweep.sweeps.doubts import doubts_of_outdated_rows, find_doubts, grid_warnings
from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep.sweeps.matches import find_matches
from crowdsweep.sweeps.offsets import Offset, find_offset
from crowdsweep.sweeps.tables import Columns
from crowdsweep.sweeps.validation import fold_choices, held_out_interval, held_out_sums, validate
from crowdsweep.sweeps.viewers import UsualViewers
from crowdsweep_common import __version__
from crowdsweep_common.arrays import Floats, Integers, run_of_item, starts_of
from crowdsweep_common.evaluator import Scorer, make_objects
from crowdsweep_common.plan import Plan
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.scoring.scores import AGAINST_MARKS
from crowdsweep_common.study.study import Study

# How well the experts agree with each other, which is about the most that a crowd can score against them.

# The pairs grow as the square of the experts, so they are scored a few at a time.
_MARKS_AT_ONCE = 25_000


def expert_agreement(study: Study, plan: Plan) -> float:
    """The F1 of one expert's marks against another's: the mean over an image's pairs, then over the images with one."""
    references = study.references
    images, rows = references.images, np.arange(len(references.images))
    later = np.searchsorted(images, images, side="right") - rows - 1
    batches = np.cumsum(later * (references.marks.sizes + 1)) // _MARKS_AT_ONCE
    totals, pairs = np.zeros(len(study.experts.names)), np.bincount(images, later)
    for batch in np.unique(batches[later > 0]):
        own = rows[batches == batch]
        runs = run_of_item(starts := starts_of(later[own]))
        firsts, seconds = own[runs], own[runs] + 1 + np.arange(len(runs)) - starts[runs]
        np.add.at(totals, images[firsts], _f1_of_pairs(study, plan, firsts, seconds))
    return float(np.mean(totals[pairs > 0] / pairs[pairs > 0]))


def _f1_of_pairs(study: Study, plan: Plan, *sides: Integers) -> Floats:
    """Each pair of references stands as an image, and each mark of its first expert as an object."""
    first, second = (study.references.marks.take(side).pooled(with_classes=study.scores_classes) for side in sides)
    labels = first.within_image(np.arange(len(first))).astype(np.int32)
    return Scorer(Study(first, second), plan)(make_objects(first, labels, None, plan))["f1"]


# The scores of each class, and which classes are taken for which.


class _Tally(NamedTuple):
    """The matches of each pair of classes that has any. The number past the last class stands for no partner."""

    theirs: Integers
    ours: Integers
    amounts: Floats

    @classmethod
    def of(cls, study: Study, scorer: Scorer, objects: Objects) -> "_Tally":
        assert objects.classes is not None and study.reference_classes is not None  # noqa: PT018
        matches, none = find_matches(scorer, objects), len(study.class_names)
        theirs = np.append(study.reference_classes, none)[matches.experts]
        ours = np.append(objects.classes, none)[matches.objects]
        pairs, pair_of_match = np.unique(theirs * (none + 1) + ours, return_inverse=True)
        return cls(*np.divmod(pairs, none + 1), np.bincount(pair_of_match, matches.weights).astype(float))


def class_scores(scorer: Scorer, objects: Objects) -> Columns:
    """From the counts pooled over the images, by sorted class."""
    names, (theirs, ours, amounts) = scorer.study.class_names, _Tally.of(scorer.study, scorer, objects)
    parts = {"clusters": (ours, amounts), "experts": (theirs, amounts), "matches": (ours, amounts * (ours == theirs))}
    sums = {name: np.bincount(*part, len(names) + 1)[:-1].astype(float) for name, part in parts.items()}
    scores = AGAINST_MARKS.finish(sums)
    columns = {"precision": scores["precision"], "recall": scores["recall"], "F1": scores["pooled_F1"]} | sums
    order = sorted(range(len(names)), key=names.__getitem__)
    return {"class": sorted(names)} | {name: values[order].tolist() for name, values in columns.items()}


class Confusion(NamedTuple):
    names: list[str]
    # By the expert's class and the object's. A further row has the false objects, and a further column the misses.
    amounts: Floats
    # Of all that the row has, also in classes that are not named.
    shares: Floats


def confusion(study: Study, plan: Plan, objects: Objects, most: int) -> Confusion:
    """Among the commonest classes, under a matching that takes no notice of class."""
    names, blind = study.class_names, replace(study, experts=replace(study.experts, classes=None))
    theirs, ours, amounts = _Tally.of(study, Scorer(blind, plan), objects)
    rows, columns = (np.bincount(side, amounts, len(names) + 1) for side in (theirs, ours))
    shown = sorted(np.argsort(-(rows + columns)[:-1], kind="stable")[:most].tolist(), key=names.__getitem__)
    places, table = np.full(len(names) + 1, -1), np.zeros((len(shown) + 2, len(shown) + 2))
    kept = [*shown, len(names)]
    places[kept] = range(len(kept))
    table[places[theirs], places[ours]] = amounts  # The other classes fall into a spare row and column.
    table = table[:-1, :-1]
    return Confusion([names[number] for number in shown], table, table / np.maximum(rows[kept, None], 1))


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
