"""The one task: a combination in, its aggregate out."""

import json
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from celery import Celery, signals

from crowdsweep_common.kinds import KINDS, Answerer
from crowdsweep_common.plan import Plan, decode_plan
from crowdsweep_common.queue import celery_internals, messages
from crowdsweep_common.queue.broker import BROKER_VARIABLE, Broker
from crowdsweep_common.queue.celery_internals import celery_settings, in_pool_process
from crowdsweep_common.queue.messages import OVERTIME_SIGNAL, Refusal
from crowdsweep_common.queue.study_store import fetch_study
from crowdsweep_common.queue.timers import Timer
from crowdsweep_common.study.codec import DamagedStudyError
from crowdsweep_worker.heartbeat import Heartbeat
from crowdsweep_worker.router import Router

# What each worker process keeps between tasks.

# Each holds a study and up to two neighbour indexes. The router gives sweeps long turns.
CACHED_SWEEPS = 2


@lru_cache(CACHED_SWEEPS)
def answerer_for(broker: Broker, kind: str, study_hash: str, plan: Plan, ranges_json: str) -> Answerer:
    with broker.client() as client:
        study = fetch_study(client, study_hash)
    return KINDS[kind].answerer(study, plan, json.loads(ranges_json))


def import_compiler(**_: object) -> None:
    """While a process is still idle. Each kernel is loaded when a task first needs it."""
    import crowdsweep_common.compiler  # noqa: F401


# --time-limit. Celery's own clock would also count the libraries and kernels that a process loads on first use.

_TICK_SECONDS = 0.05
_LOADERS = ("importlib", "numba")


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Ends the process, as nothing less stops a kernel. The pool starts another."""
    if not in_pool_process():
        yield
        return
    finished = threading.Event()
    watch = threading.Thread(target=_watch, args=(seconds, threading.get_ident(), finished), daemon=True)
    watch.start()
    try:
        yield
    finally:
        finished.set()
        watch.join()


def _watch(seconds: float, thread: int, finished: threading.Event) -> None:
    looked_at, was_working = time.monotonic(), False
    while not finished.wait(_TICK_SECONDS):
        now, working = time.monotonic(), not _is_loading(thread)
        if working and was_working:
            seconds -= now - looked_at
        if seconds < 0:
            os.kill(os.getpid(), signal.Signals[OVERTIME_SIGNAL])
        looked_at, was_working = now, working


def _is_loading(thread: int) -> bool:
    """A kernel that is running has no frame of numba's beneath it."""
    stack = traceback.walk_stack(sys._current_frames()[thread])
    return any(str(frame.f_globals.get("__name__")).startswith(_LOADERS) for frame, _ in stack)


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
