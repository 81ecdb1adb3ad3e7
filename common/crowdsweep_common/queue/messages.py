"""What a task says and what a worker answers, in plain JSON.

A task's keyword arguments are the combination and `sweep`. The answer is either the scores, "aggregate", "asked",
"version" and "seconds" or, for what is no fault of the combination, {"refused", "needed", "detail"}.
"""

import hashlib
import json
import math
from collections.abc import Callable
from enum import StrEnum
from typing import Any

import numpy as np

from crowdsweep_common.clustering.registry import ALGORITHMS
from crowdsweep_common.grid import Combination, Ranges
from crowdsweep_common.plan import Plan, encode_plan
from crowdsweep_common.scoring.scores import Yardstick
from crowdsweep_common.scoring.sums import Aggregate

TASK_NAME = "crowdsweep.evaluate"
MESSAGE_FORMAT = 3
# A process ends itself with this signal when its task passes the time limit.
OVERTIME_SIGNAL = "SIGALRM"

_SHOWN_DECIMALS = 4


class Refusal(StrEnum):
    VERSION = "version"
    STUDY = "study"


def versions(algorithm: str) -> dict[str, int | None]:
    known = ALGORITHMS.get(algorithm)
    return {"message_format": MESSAGE_FORMAT, "scoring_version": known.version if known else None}


def describe_sweep(study_hash: str, plan: Plan, ranges: Ranges, objective: str, time_limit: float) -> dict[str, Any]:
    work = {"study": study_hash, "plan": encode_plan(plan), "ranges": ranges}
    return {"versions": versions(plan.algorithm), **work, "objective": objective, "time_limit": time_limit}


def fingerprints(sweep: dict[str, Any]) -> Callable[[Combination], str]:
    """From a combination to a digest of all that decides its answer. The engine and the grid's ranges do not."""
    shared = json.dumps([sweep["versions"], sweep["study"], sweep["plan"] | {"engine": None}], sort_keys=True)
    return lambda combination: hashlib.sha256(f"{shared}{sorted(combination.items())}".encode()).hexdigest()[:20]


def answer(
    sweep: dict[str, Any], combination: Combination, aggregate: Aggregate, yardstick: Yardstick, seconds: float
) -> dict[str, Any]:
    """The scores are rounded, for people, with the objective and the error first."""
    scores = yardstick.finish({name: np.array(values[0]) for name, values in aggregate.items()})
    values = {name: float(scores[name]) for name in (sweep["objective"], yardstick.error.name, *scores)}
    shown = {name: None if math.isnan(value) else round(value, _SHOWN_DECIMALS) for name, value in values.items()}
    asked, version = fingerprints(sweep)(combination), sweep["version"]
    return shown | {"aggregate": aggregate, "asked": asked, "version": version, "seconds": seconds}


def refuse(reason: Refusal, sweep: dict[str, Any], detail: str) -> dict[str, Any]:
    return {"refused": reason.value, "needed": sweep.get("versions"), "detail": detail}
