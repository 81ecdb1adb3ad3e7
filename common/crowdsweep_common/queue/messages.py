"""What a task says and what a worker answers, in plain JSON.

A task's keyword arguments are the hyperparameters and `sweep`. The answer is either
{"F1", "delta", "aggregate"} or, for what is no fault of the combination, {"refused", "worker", "detail"}.
"""

from dataclasses import asdict
from enum import StrEnum
from typing import Any

from crowdsweep_common import SCORING_VERSION
from crowdsweep_common.arrays import Floats
from crowdsweep_common.evaluate import Plan
from crowdsweep_common.scoring.aggregate import Sums

TASK_NAME = "crowdsweep.evaluate"
MESSAGE_FORMAT = 1


class Refusal(StrEnum):
    VERSION = "version"
    STUDY = "study"


def versions() -> dict[str, int]:
    return {"message_format": MESSAGE_FORMAT, "scoring_version": SCORING_VERSION}


def describe_sweep(study_hash: str, plan: Plan) -> dict[str, Any]:
    return {"versions": versions(), "study": study_hash, "plan": asdict(plan)}


def answer(aggregate: Floats) -> dict[str, Any]:
    """F1 and delta come first, for people: Flower cuts long results short."""
    rows = aggregate.tolist()
    total = Sums(*rows[0])
    delta = total.delta / total.images_with_matches if total.images_with_matches else None
    return {"F1": total.f1 / total.images, "delta": delta, "aggregate": rows}


def refuse(reason: Refusal, worker: str, detail: str) -> dict[str, Any]:
    return {"refused": reason.value, "worker": worker, "detail": detail}
