"""The one task: a combination in, its aggregate out."""

import json
import os
import time
from typing import Any

from celery import Celery, signals
from celery.worker.request import Request

from crowdsweep_common.plan import decode_plan
from crowdsweep_common.queue import messages
from crowdsweep_common.queue.broker import BROKER_VARIABLE, Broker
from crowdsweep_common.queue.messages import Refusal
from crowdsweep_common.queue.settings import celery_settings
from crowdsweep_common.queue.timers import Timer
from crowdsweep_common.study.codec import DamagedStudyError
from crowdsweep_worker.evaluators import evaluator_for, load_kernels
from crowdsweep_worker.heartbeat import Heartbeat

# Flower needs only F1 and delta, and spelling out the whole aggregate for it is slow.
_SHOWN_CHARACTERS = 64

# `celery --broker URL` sets CELERY_BROKER_URL, which Celery prefers to any setting; results follow it.
broker = Broker.parse(os.environ.get("CELERY_BROKER_URL") or os.environ.get(BROKER_VARIABLE) or "redis://localhost")
app = Celery("crowdsweep", config_source=celery_settings(broker))
heartbeat = Heartbeat(broker)
signals.worker_init.connect(load_kernels)
signals.worker_ready.connect(heartbeat.start)
signals.worker_shutdown.connect(heartbeat.stop)


class _FailsOnce(Request):  # type: ignore[misc]
    def on_timeout(self, soft: bool, timeout: float) -> None:
        """`on_failure` has already stored it. Stored again, it could be read as the next attempt's failure."""


@app.task(name=messages.TASK_NAME, bind=True, Request=_FailsOnce, resultrepr_maxsize=_SHOWN_CHARACTERS)  # type: ignore[untyped-decorator]
def evaluate(task: Any, sweep: Any = None, **combination: float) -> dict[str, Any]:
    sweep = sweep if isinstance(sweep, dict) else {}
    own, wanted = messages.versions(sweep.get("plan", {}).get("algorithm")), sweep.get("versions")
    if wanted != own:
        return _refuse(task, Refusal.VERSION, f"it has {own}, and the task needs {wanted}")
    try:
        evaluator = evaluator_for(broker, sweep["study"], decode_plan(sweep["plan"]), json.dumps(sweep["ranges"]))
        return messages.answer(evaluator.aggregate(combination), evaluator.score.yardstick)
    except DamagedStudyError as error:
        return _refuse(task, Refusal.STUDY, str(error))
    except MemoryError as error:  # Celery would shut the whole worker down.
        raise RuntimeError("the worker ran out of memory") from error


def _refuse(task: Any, reason: Refusal, detail: str) -> dict[str, Any]:
    time.sleep(Timer.REFUSAL_PAUSE.seconds)
    return messages.refuse(reason, task.request.hostname, detail)
