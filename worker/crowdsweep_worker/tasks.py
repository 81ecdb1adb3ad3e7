"""The worker's Celery app, and its one task: a combination in, its aggregate out."""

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

import msgspec
from celery import Celery, signals

from crowdsweep_common.clustering import own_code
from crowdsweep_common.kinds import KINDS, Answerer, outcome_of
from crowdsweep_common.queue import celery_internals, messages
from crowdsweep_common.queue.broker import BROKER_VARIABLE, Broker
from crowdsweep_common.queue.messages import Answer, Cause, Refusal
from crowdsweep_common.queue.study_store import fetch_study
from crowdsweep_common.queue.timers import Timer
from crowdsweep_common.study.codec import DamagedStudyError
from crowdsweep_worker.heartbeat import Heartbeat
from crowdsweep_worker.router import Router

# Each holds a study and up to two neighbour indexes. The router gives sweeps long turns.
CACHED_SWEEPS = 2
# Flower needs only the scores, and spelling out the whole aggregate for it is slow.
_SHOWN_CHARACTERS = 200
_TICK_SECONDS = 0.05
_LOADERS = ("importlib", "numba")

# `celery --broker URL` sets this. Celery would prefer it to our settings, and miss the way into a private fleet.
if "CELERY_BROKER_URL" in os.environ:
    os.environ[BROKER_VARIABLE] = os.environ.pop("CELERY_BROKER_URL")
broker = Broker.from_environment() or Broker("localhost")
own_code.include_all([os.environ.get(own_code.INCLUDE_VARIABLE, "")])
router = Router(celery_internals.held_tasks)
heartbeat = Heartbeat(broker, router)
LaneOrder = celery_internals.queue_order(router.lanes_to_ask, router.polled)

settings = celery_internals.celery_settings(broker)
settings["broker_transport_options"]["queue_order_strategy"] = f"{__name__}:LaneOrder"
settings["override_backends"] = dict.fromkeys(("redis", "rediss"), f"{celery_internals.__name__}:OneTripBackend")
app = Celery("crowdsweep", config_source=settings, loader=celery_internals.InstalledOnlyLoader)
app.set_default()  # Other threads would make an app of their own, which reads celeryconfig.py.
app.steps["consumer"].update([celery_internals.BatchedEvents, celery_internals.MaskedBroker])
signals.worker_ready.connect(heartbeat.start)
signals.worker_shutdown.connect(heartbeat.stop)


@signals.worker_process_init.connect  # type: ignore[untyped-decorator]
def _import_compiler(**_: object) -> None:
    """While a process is still idle. Each kernel is loaded when a task first needs it."""
    import crowdsweep_common.compiler  # noqa: F401


@signals.task_received.connect  # type: ignore[untyped-decorator]
def _note_lane(request: Any, **_: object) -> None:
    router.took(request.id, celery_internals.queue_of(request))


@app.task(  # type: ignore[untyped-decorator]
    name=messages.TASK_NAME,
    Request=celery_internals.reporting_request(router.finished),
    resultrepr_maxsize=_SHOWN_CHARACTERS,
)
def evaluate(*arguments: str, **combination: Any) -> dict[str, Any]:
    """The one argument is the sweep's description. It has no name, so that an axis may have any."""
    (description,) = arguments
    objection = messages.objection_to(description)
    if objection:
        return _refuse(Cause.WORKER, objection)
    sweep = messages.read_description(description)
    try:
        answerer = _answerer_for(description)
        started = time.monotonic()
        with _time_limit(sweep.time_limit):
            outcome = outcome_of(answerer, combination)
    except DamagedStudyError as error:
        return _refuse(Cause.STUDY, str(error))
    except MemoryError as error:  # Celery would shut the whole worker down.
        raise RuntimeError("the worker ran out of memory") from error
    answer = Answer(outcome.aggregate, sweep.fingerprint(combination), time.monotonic() - started, outcome.labels)
    return messages.write_answer(sweep, answer)


@lru_cache(CACHED_SWEEPS)
def _answerer_for(description: str) -> Answerer:
    """What a process keeps between a sweep's tasks."""
    sweep = messages.read_description(description)
    with broker.client() as client:
        study = fetch_study(client, sweep.study_hash)
    return KINDS[sweep.kind].answerer(study, sweep.plan, sweep.ranges)


def _refuse(cause: Cause, detail: str) -> dict[str, Any]:
    time.sleep(Timer.REFUSAL_PAUSE.seconds)
    return dict(msgspec.to_builtins(Refusal(cause, detail)))


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """Ends the process when the time is up, as nothing less stops a kernel. The pool starts another.

    Celery's own clock would also count the libraries and kernels that a process loads on first use.
    """
    if not celery_internals.in_pool_process():
        yield
        return
    finished = threading.Event()
    watch = threading.Thread(target=_count_down, args=(seconds, threading.get_ident(), finished), daemon=True)
    watch.start()
    try:
        yield
    finally:
        finished.set()
        watch.join()


def _count_down(seconds: float, thread: int, finished: threading.Event) -> None:
    looked_at = time.monotonic()
    was_working = False
    while not finished.wait(_TICK_SECONDS):
        now = time.monotonic()
        working = not _is_loading(thread)
        if working and was_working:
            seconds -= now - looked_at
        if seconds < 0:
            os.kill(os.getpid(), signal.Signals[messages.OVERTIME_SIGNAL])
        looked_at = now
        was_working = working


def _is_loading(thread: int) -> bool:
    """A kernel that is running has no frame of numba's beneath it."""
    stack = traceback.walk_stack(sys._current_frames()[thread])
    return any(str(frame.f_globals.get("__name__")).startswith(_LOADERS) for frame, _ in stack)
