"""What a task says and what a worker answers, in plain JSON.

A task's keyword arguments are the hyperparameters and `sweep`. The answer is either two scores, "aggregate",
"version" and "seconds" or, for what is no fault of the combination, {"refused", "needed", "detail"}.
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


def answer(sweep: dict[str, Any], aggregate: Aggregate, yardstick: Yardstick, seconds: float) -> dict[str, Any]:
    """The objective and the error come first, and rounded, for people: Flower cuts long results short."""
    totals = {name: np.array(values[0]) for name, values in aggregate.items()}
    scores = yardstick.objectives[sweep["objective"]], yardstick.error
    values = {score.name: round(float(score.of(totals)), _SHOWN_DECIMALS) for score in scores}
    shown = {name: None if math.isnan(value) else value for name, value in values.items()}
    return shown | {"aggregate": aggregate, "version": sweep["versions"]["scoring_version"], "seconds": seconds}


def refuse(reason: Refusal, sweep: dict[str, Any], detail: str) -> dict[str, Any]:
    return {"refused": reason.value, "needed": sweep.get("versions"), "detail": detail}
