"""What a task says and what a worker answers, in plain JSON.

A task's keyword arguments are the combination and `sweep`. The answer is either the scores, "aggregate", "asked",
"version" and "seconds" or, for what is no fault of the combination, {"refused", "needed", "detail"}.
"""

import hashlib
import json
import math
from collections.abc import Callable
from dataclasses import asdict
from enum import StrEnum
from typing import Any

import numpy as np

from crowdsweep_common.clustering.registry import ALGORITHMS
from crowdsweep_common.grid import Combination, Ranges
from crowdsweep_common.kinds import KINDS, Kind
from crowdsweep_common.plan import Plan
from crowdsweep_common.scoring.scores import AGAINST_COUNTS, yardstick_for
from crowdsweep_common.scoring.sums import Aggregate
from crowdsweep_common.shapes.registry import SHAPES

TASK_NAME = "crowdsweep.evaluate"
MESSAGE_FORMAT = 3
# A process ends itself with this signal when its task passes the time limit.
OVERTIME_SIGNAL = "SIGALRM"

_SHOWN_DECIMALS = 4


class Refusal(StrEnum):
    VERSION = "version"
    STUDY = "study"


def versions(sweep: dict[str, Any]) -> dict[str, Any]:
    """This installation's, for the sweep of a task from any release."""
    kind, algorithm = KINDS.get(sweep.get("kind", "")), sweep.get("plan", {}).get("algorithm")
    scoring = kind.version(algorithm) if kind and algorithm in ALGORITHMS else None
    libraries = shape.libraries() if (shape := SHAPES.get(sweep.get("shape", ""))) else None
    return {"message_format": MESSAGE_FORMAT, "scoring_version": scoring, "libraries": libraries}


def describe_sweep(kind: Kind, study_hash: str, shape: str, plan: Plan, ranges: Ranges) -> dict[str, Any]:
    work = {"kind": kind.name, "study": study_hash, "shape": shape, "plan": asdict(plan), "ranges": ranges}
    return {"versions": versions(work), **work}


def fingerprints(sweep: dict[str, Any]) -> Callable[[Combination], str]:
    """From a combination to a digest of all that decides its answer. The engine and the grid's ranges do not."""
    shared = json.dumps(
        [sweep["versions"], sweep["kind"], sweep["study"], sweep["plan"] | {"engine": None}], sort_keys=True
    )
    return lambda combination: hashlib.sha256(f"{shared}{sorted(combination.items())}".encode()).hexdigest()[:20]


def answer(sweep: dict[str, Any], combination: Combination, aggregate: Aggregate, seconds: float) -> dict[str, Any]:
    """The scores are rounded, for people, with the objective and the error first."""
    yardstick = yardstick_for(counts=sweep["objective"] in AGAINST_COUNTS.objectives, shape=SHAPES[sweep["shape"]])
    scores = yardstick.finish({name: np.array(values[0]) for name, values in aggregate.items()})
    values = {
        name: float(scores[name]) for name in (sweep["objective"], yardstick.error.name, *scores) if name in scores
    }
    shown = {name: None if math.isnan(value) else round(value, _SHOWN_DECIMALS) for name, value in values.items()}
    asked, version = fingerprints(sweep)(combination), sweep["version"]
    return shown | {"aggregate": aggregate, "asked": asked, "version": version, "seconds": seconds}


def refuse(reason: Refusal, sweep: dict[str, Any], detail: str) -> dict[str, Any]:
    return {"refused": reason.value, "needed": sweep.get("versions"), "detail": detail}
