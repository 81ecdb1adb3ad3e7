"""The one task: a combination in, its aggregate out."""

import json
import os
import time
from typing import Any

from celery import Celery, signals

from crowdsweep_common.plan import decode_plan
from crowdsweep_common.queue import celery_internals, messages
from crowdsweep_common.queue.broker import BROKER_VARIABLE, Broker
from crowdsweep_common.queue.messages import Refusal
from crowdsweep_common.queue.settings import celery_settings
from crowdsweep_common.queue.timers import Timer
from crowdsweep_common.study.codec import DamagedStudyError
from crowdsweep_worker.answerers import answerer_for, import_compiler
from crowdsweep_worker.heartbeat import Heartbeat
from crowdsweep_worker.router import Router
from crowdsweep_worker.time_limit import time_limit

# Flower needs only the scores, and spelling out the whole aggregate for it is slow.
_SHOWN_CHARACTERS = 200

# `celery --broker URL` sets CELERY_BROKER_URL, which Celery prefers to any setting; results follow it.
broker = Broker.parse(os.environ.get("CELERY_BROKER_URL") or os.environ.get(BROKER_VARIABLE) or "redis://localhost")
router = Router()
heartbeat = Heartbeat(broker, router)
LaneOrder = celery_internals.queue_order(router.keys, router.polled)

settings = celery_settings(broker)
settings["broker_transport_options"]["queue_order_strategy"] = f"{__name__}:LaneOrder"
settings["override_backends"] = dict.fromkeys(("redis", "rediss"), f"{celery_internals.__name__}:OneTripBackend")
app = Celery("crowdsweep", config_source=settings, loader=celery_internals.InstalledOnlyLoader)
app.set_default()  # Other threads would make an app of their own, which reads celeryconfig.py.
app.steps["consumer"].add(celery_internals.BatchedEvents)
signals.worker_process_init.connect(import_compiler)
signals.worker_ready.connect(heartbeat.start)
signals.worker_shutdown.connect(heartbeat.stop)


@signals.task_received.connect  # type: ignore[untyped-decorator]
def _note_lane(request: Any, **_: object) -> None:
    router.took(request.id, celery_internals.queue_of(request))


@app.task(  # type: ignore[untyped-decorator]
    name=messages.TASK_NAME,
    Request=celery_internals.reporting_request(router.finished),
    resultrepr_maxsize=_SHOWN_CHARACTERS,
)
def evaluate(sweep: Any = None, **combination: float) -> dict[str, Any]:
    sweep = sweep if isinstance(sweep, dict) else {}
    own, wanted = messages.versions(sweep), sweep.get("versions")
    if wanted != own:
        return _refuse(Refusal.VERSION, sweep, f"it has {own}, and the task needs {wanted}")
    try:
        plan, ranges = decode_plan(sweep["plan"]), json.dumps(sweep["ranges"])
        answerer = answerer_for(broker, sweep["kind"], sweep["study"], plan, ranges)
        started = time.monotonic()
        with time_limit(sweep["time_limit"]):
            aggregate = answerer.aggregate(combination)
        return messages.answer(sweep, combination, aggregate, time.monotonic() - started)
    except DamagedStudyError as error:
        return _refuse(Refusal.STUDY, sweep, str(error))
    except MemoryError as error:  # Celery would shut the whole worker down.
        raise RuntimeError("the worker ran out of memory") from error


def _refuse(reason: Refusal, sweep: dict[str, Any], detail: str) -> dict[str, Any]:
    time.sleep(Timer.REFUSAL_PAUSE.seconds)
    # The first release's collector finds the worker's name here.
    return messages.refuse(reason, sweep, detail) | {"worker": evaluate.request.hostname}
