"""All that is worked out from a finished sweep besides its tables: validation, intervals, classes and findings.

Most of it needs combinations clustered again. It is stored in statistics.json, and the part that users read also in
validation.json.
"""

import json
import math
from dataclasses import asdict, dataclass
from typing import Any

import msgspec
import numpy as np

from crowdsweep.store.folder import SweepFolder
from crowdsweep.store.journal import read_sealed, write_sealed
from crowdsweep.store.migration import migrate_statistics
from crowdsweep.sweeps.advice import Offset, advice_on, find_offset
from crowdsweep.sweeps.bootstrap import FEWEST_IMAGES, Uncertainty, bootstrap_frontier, rows_with_intervals
from crowdsweep.sweeps.doubts import BestObjects, doubts_about_sample_size
from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep.sweeps.matches import class_scores, expert_agreement
from crowdsweep.sweeps.tables import Columns
from crowdsweep.sweeps.validation import fold_choices, held_out_interval, held_out_sums, validate
from crowdsweep.sweeps.viewers import UsualViewers
from crowdsweep.writing.files import write_json
from crowdsweep_common.findings import Finding, Severity, texts_of
from crowdsweep_common.study.study import Study


@dataclass(frozen=True)
class Statistics:
    # The content of validation.json.
    validation: dict[str, Any]
    findings: list[Finding]
    uncertainty: Uncertainty | None = None
    # The content of classes.csv.
    classes: Columns | None = None
    offset: Offset | None = None
    viewers: UsualViewers | None = None
    # False if statistics.json is lost, so that only what validation.json has is known.
    is_whole: bool = True

    @property
    def doubts(self) -> list[str]:
        return texts_of(self.findings, Severity.DOUBT)


def analyse(sweep: FinishedSweep) -> Statistics:
    """Takes rows of today's version, as it clusters some of their combinations again."""
    study = sweep.study.aligned
    validation = validate(sweep)
    interval, uncertainty = _intervals(sweep)

    best = BestObjects(sweep.evaluator.score, sweep.best_objects, sweep.evaluator.plan, sweep.ranking.objective)
    chance = best.chance.score
    findings = best.findings(sweep.manifest.reading.shift, validation["held_out"])
    if interval:
        findings += doubts_about_sample_size(sweep, chance, interval)
    is_doubted = bool(texts_of(findings, Severity.DOUBT))

    offset = find_offset(sweep, is_doubted=is_doubted)
    findings += sweep.manifest.findings
    for text in (validation.get("note"), _why_no_intervals(study)):
        if text:
            findings.append(Finding(Severity.WARNING, text))
    findings += advice_on(sweep, offset, is_doubted=is_doubted)

    validation["held_out_interval"] = interval
    validation["chance"] = None if math.isnan(chance) else chance
    validation["doubts"] = texts_of(findings, Severity.DOUBT)
    if study.has_several_experts:
        validation["expert_agreement"] = expert_agreement(study, sweep.manifest.plan)
    validation["findings"] = msgspec.to_builtins(findings)
    return Statistics(
        validation=validation,
        findings=findings,
        uncertainty=uncertainty,
        classes=class_scores(sweep.evaluator.score, sweep.best_objects) if study.scores_classes else None,
        offset=offset,
        viewers=UsualViewers.of(study.volunteers),
    )


def _why_no_intervals(study: Study) -> str | None:
    if len(study.experts.names) < FEWEST_IMAGES:
        return f"Too few images for bootstrap intervals, which need at least {FEWEST_IMAGES}."
    if len(set(study.groups)) == 1:
        return "Too few groups for bootstrap intervals, which need at least 2."
    return None


def _intervals(sweep: FinishedSweep) -> tuple[list[float] | None, Uncertainty | None]:
    """The held-out score's interval and the frontier's, which share the work of clustering again."""
    ranking = sweep.ranking
    rows = []
    if not _why_no_intervals(sweep.study):
        rows = rows_with_intervals(ranking).tolist()
    choices = []
    if sweep.manifest.folds_made > 1:
        choices = fold_choices(sweep)
    image_sums = sweep.image_sums(rows + choices)

    interval = None
    if choices:
        best_score = float(ranking.score[ranking.best])
        interval = held_out_interval(held_out_sums(sweep, image_sums), sweep.units, ranking.objective, best_score)
    uncertainty = bootstrap_frontier(sweep, image_sums) if rows else None
    return interval, uncertainty


def write_statistics(folder: SweepFolder, statistics: Statistics) -> None:
    content: dict[str, Any] = {
        "validation": statistics.validation,
        "classes": statistics.classes,
        "viewers": statistics.viewers,
    }
    if statistics.uncertainty:
        content["uncertainty"] = {name: array.tolist() for name, array in asdict(statistics.uncertainty).items()}
    if statistics.offset:
        content["offset"] = asdict(statistics.offset)
    write_sealed(folder.statistics, content)
    write_json(folder.validation, statistics.validation)


def read_statistics(folder: SweepFolder) -> Statistics | None:
    """What any release stored. Without statistics.json, the scores and the doubts are still in validation.json."""
    stored = read_sealed(folder.statistics)
    if stored:
        return _decode(stored, is_whole=True)
    try:
        return _decode({"validation": json.loads(folder.validation.read_bytes())}, is_whole=False)
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None


def _decode(stored: dict[str, Any], is_whole: bool) -> Statistics:
    stored = migrate_statistics(stored)
    uncertainty = None
    if stored.get("uncertainty"):
        uncertainty = Uncertainty(**{name: np.array(values) for name, values in stored["uncertainty"].items()})
    return Statistics(
        validation=stored["validation"],
        findings=msgspec.convert(stored["findings"], list[Finding]),
        uncertainty=uncertainty,
        classes=stored.get("classes"),
        offset=msgspec.convert(stored.get("offset"), Offset | None),
        viewers=msgspec.convert(stored.get("viewers"), UsualViewers | None),
        is_whole=is_whole,
    )
