"""What a task says and what a worker answers, in plain JSON.

A task's keyword arguments are the hyperparameters and `sweep`. The answer is either
{"F1", "delta", "aggregate"} or, for what is no fault of the combination, {"refused", "worker", "detail"}.
"""

import math
from enum import StrEnum
from typing import Any

import numpy as np

from crowdsweep_common.clustering.registry import ALGORITHMS
from crowdsweep_common.grid import Ranges
from crowdsweep_common.plan import Plan, encode_plan
from crowdsweep_common.scoring.scores import Yardstick
from crowdsweep_common.scoring.sums import Aggregate

TASK_NAME = "crowdsweep.evaluate"
MESSAGE_FORMAT = 2


class Refusal(StrEnum):
    VERSION = "version"
    STUDY = "study"


def versions(algorithm: str) -> dict[str, int | None]:
    known = ALGORITHMS.get(algorithm)
    return {"message_format": MESSAGE_FORMAT, "scoring_version": known.version if known else None}


def describe_sweep(study_hash: str, plan: Plan, ranges: Ranges) -> dict[str, Any]:
    return {"versions": versions(plan.algorithm), "study": study_hash, "plan": encode_plan(plan), "ranges": ranges}


def answer(aggregate: Aggregate, yardstick: Yardstick) -> dict[str, Any]:
    """Two scores come first, for people: Flower cuts long results short."""
    totals = {name: np.array(values[0]) for name, values in aggregate.items()}
    shown = {score.name: float(score.of(totals)) for score in (yardstick.usual_objective, yardstick.error)}
    return {name: None if math.isnan(value) else value for name, value in shown.items()} | {"aggregate": aggregate}


def refuse(reason: Refusal, worker: str, detail: str) -> dict[str, Any]:
    return {"refused": reason.value, "worker": worker, "detail": detail}
