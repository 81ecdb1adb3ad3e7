"""What a task says, and what a worker answers. Both are plain JSON.

A task's one positional argument is its sweep's `Description`, as text, and its keyword arguments are the combination.
The reply is an `Answer` or, for what is no fault of the combination, a `Refusal`.
"""

import hashlib
import math
from collections.abc import Mapping
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import Any

import msgspec
import numpy as np

from crowdsweep_common.clustering import own_code
from crowdsweep_common.grid import Combination
from crowdsweep_common.kinds import KINDS
from crowdsweep_common.plan import Plan
from crowdsweep_common.scoring.scores import AGAINST_COUNTS, yardstick_for
from crowdsweep_common.scoring.sums import Aggregate
from crowdsweep_common.shapes.registry import SHAPES

TASK_NAME = "crowdsweep.evaluate"
MESSAGE_FORMAT = 4
# A process ends itself with this signal when its task passes the time limit.
OVERTIME_SIGNAL = "SIGALRM"

_SHOWN_DECIMALS = 4
_REMEMBERED_SWEEPS = 256


class Description(msgspec.Struct, frozen=True, dict=True):
    """All that a worker needs to know of a sweep."""

    # The `installed_versions` of the machine that sent it.
    versions: dict[str, Any]
    kind: str
    study_hash: str
    shape: str
    plan: Plan
    ranges: dict[str, list[Any]]
    objective: str
    time_limit: float

    @cached_property
    def text(self) -> str:
        return msgspec.json.encode(self).decode()

    def fingerprint(self, combination: Combination) -> str:
        """A digest of all that decides a combination's answer."""
        return hashlib.sha256(f"{self._decisive}{sorted(combination.items())}".encode()).hexdigest()[:20]

    @cached_property
    def _decisive(self) -> str:
        """The engine and the grid's ranges do not change an answer."""
        plan = msgspec.to_builtins(self.plan) | {"engine": None}
        return msgspec.json.encode([self.versions, self.kind, self.study_hash, plan], order="sorted").decode()


def installed_versions(kind: str, shape: str, plan: Plan) -> dict[str, Any]:
    """What must be alike on two machines for their answers to be the same, bit for bit."""
    return {
        "message_format": MESSAGE_FORMAT,
        "scoring_version": KINDS[kind].version(plan.algorithm),
        "libraries": SHAPES[shape].libraries(),
    }


@lru_cache(_REMEMBERED_SWEEPS)
def read_description(text: str) -> Description:
    return msgspec.json.decode(text, type=Description)


@lru_cache(_REMEMBERED_SWEEPS)
def objection_to(text: str) -> str | None:
    """Why this process cannot work for the sweep with this description, and the remedy. None if it can."""
    remedy = "Install the same crowdsweep and libraries there"
    try:
        sweep = read_description(text)
        installed = installed_versions(sweep.kind, sweep.shape, sweep.plan)
    except (msgspec.DecodeError, KeyError) as error:
        return f"it does not understand them ({error}). {remedy}"
    if installed != sweep.versions:
        return f"it has {installed}, and they need {sweep.versions}. {remedy}"
    if own_code.is_own(sweep.plan.algorithm):
        return own_code.objection_to(sweep.plan.algorithm, sweep.plan.code)
    return None


class Answer(msgspec.Struct, frozen=True, omit_defaults=True):
    """A task's `Outcome`, and what it was for."""

    aggregate: Aggregate
    # The fingerprint of the combination that it answers.
    asked: str
    seconds: float
    labels: bytes | None = None


class Cause(StrEnum):
    """Whose fault a refusal is."""

    WORKER = "worker"
    STUDY = "study"


class Refusal(msgspec.Struct, frozen=True):
    refused: Cause
    detail: str


def write_answer(sweep: Description, answer: Answer) -> dict[str, Any]:
    """The answer, after its rounded scores, which are for people who watch in Flower."""
    yardstick = yardstick_for(counts=sweep.objective in AGAINST_COUNTS.objectives, shape=SHAPES[sweep.shape])
    over_all_images = {name: np.array(sums[0]) for name, sums in answer.aggregate.items()}
    scores = yardstick.finish(over_all_images)
    reply: dict[str, Any] = {}
    for name in (sweep.objective, yardstick.error.name, *scores):
        if name in scores:
            score = float(scores[name])
            reply[name] = None if math.isnan(score) else round(score, _SHOWN_DECIMALS)
    reply.update(msgspec.to_builtins(answer))
    return reply


def read_reply(reply: Mapping[str, Any]) -> Answer | Refusal | None:
    """None if it is neither."""
    try:
        if "refused" in reply:
            return msgspec.convert(reply, Refusal)
        return msgspec.convert(reply, Answer)
    except msgspec.ValidationError:
        return None
