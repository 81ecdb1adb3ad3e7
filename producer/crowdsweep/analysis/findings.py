"""All the statistics of a finished sweep. Some need combinations clustered again, so the folder keeps them."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from crowdsweep.analysis.bootstrap import FEWEST_IMAGES, Uncertainty, bootstrap_frontier
from crowdsweep.analysis.classes import class_scores
from crowdsweep.analysis.edges import edge_warnings
from crowdsweep.analysis.experts import expert_agreement
from crowdsweep.analysis.finished import FinishedSweep
from crowdsweep.analysis.tables import Columns
from crowdsweep.analysis.validation import validate
from crowdsweep.store.sealed import seal, unseal
from crowdsweep_common import __version__


@dataclass(frozen=True)
class Findings:
    # The content of validation.json.
    validation: dict[str, Any]
    # What the user is warned of, in the terminal and in the report.
    notes: list[str]
    uncertainty: Uncertainty | None = None
    # The content of classes.csv.
    classes: Columns | None = None


def analyse(sweep: FinishedSweep) -> Findings:
    study, validation = sweep.study.aligned, validate(sweep)
    notes = [*filter(None, [validation.get("note")]), *edge_warnings(sweep)]
    if sweep.is_outdated:
        notes.append(
            f"These rows are from another release's {sweep.manifest.plan.algorithm}, so no intervals are worked out "
            "for them. For today's rows, run the sweep into a new folder."
        )
        return Findings(validation, notes)
    if study.has_several_experts:
        validation["expert_agreement"] = expert_agreement(study, sweep.manifest.plan)
    classes = class_scores(sweep.evaluator.score, sweep.best_objects) if study.scores_classes else None
    if len(study.experts.names) < FEWEST_IMAGES:
        notes.append(f"Too few images for bootstrap intervals, which need at least {FEWEST_IMAGES}.")
        return Findings(validation, notes, None, classes)
    return Findings(validation, notes, bootstrap_frontier(sweep), classes)


def _stamp(sweep: FinishedSweep) -> str:
    """Of everything that the findings depend on."""
    manifest = sweep.manifest
    causes = __version__, manifest.study_hash, repr(manifest.plan), manifest.decides_tables, sweep.outcomes.version
    return hashlib.sha256(json.dumps(causes).encode()).hexdigest()


def encode_findings(sweep: FinishedSweep, findings: Findings) -> bytes:
    uncertainty = findings.uncertainty and {name: array.tolist() for name, array in vars(findings.uncertainty).items()}
    return seal(vars(findings) | {"uncertainty": uncertainty, "stamp": _stamp(sweep)})


def recall_or_analyse(sweep: FinishedSweep, path: Path) -> Findings:
    """The file is only a cache: whatever is wrong with it, the findings are worked out again."""
    with suppress(OSError):
        stored = unseal(path.read_bytes())
        if stored and stored.pop("stamp") == _stamp(sweep):
            if arrays := stored["uncertainty"]:
                stored["uncertainty"] = Uncertainty(**{name: np.array(values) for name, values in arrays.items()})
            return Findings(**stored)
    return analyse(sweep)
