"""Evaluates combinations on this machine's cores, with no server."""

import os
import queue
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from typing import cast

from crowdsweep.executors.collector import Collector
from crowdsweep.store.manifest import Manifest
from crowdsweep_common.arrays import Floats
from crowdsweep_common.clustering.labelling import fast_engine
from crowdsweep_common.errors import IncompleteSweepError
from crowdsweep_common.evaluate import Evaluator, Plan
from crowdsweep_common.grid import Combination
from crowdsweep_common.memory import matrix_bytes, usable_bytes
from crowdsweep_common.study.study import Study

Evaluate = Callable[[Combination], Floats]

_IDLE_FLUSH_SECONDS = 0.25
_HAND_OVER_SECONDS = 0.0002


def all_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_locally(study: Study, manifest: Manifest, pending: list[int], jobs: int, collector: Collector) -> None:
    plan, jobs = manifest.plan, min(jobs, len(pending))
    threads_suffice = fast_engine(plan.algorithm, plan.engine) is not None
    if not threads_suffice:
        jobs = max(1, min(jobs, usable_bytes() // max(1, matrix_bytes(int(study.volunteers.sizes.max())))))
    try:
        if threads_suffice or jobs == 1:
            _run_threads(Evaluator(study, plan).aggregate, manifest, pending, jobs, collector)
        else:
            with _child_processes(study, plan, jobs) as evaluate:
                _run_threads(evaluate, manifest, pending, jobs, collector)
    except (MemoryError, BrokenExecutor) as error:
        raise IncompleteSweepError(
            "A process ran out of memory or was killed. Finished work is kept; try again with fewer --jobs."
        ) from error


def _run_threads(evaluate: Evaluate, manifest: Manifest, pending: list[int], jobs: int, collector: Collector) -> None:
    todo = deque(pending)
    finished: queue.SimpleQueue[tuple[int, Floats] | Exception] = queue.SimpleQueue()

    def work() -> None:
        while True:
            try:
                position = todo.popleft()
            except IndexError:
                return
            try:
                finished.put((position, evaluate(manifest.grid[position])))
            except Exception as error:
                finished.put(error)
                return

    # Daemons, unlike a ThreadPoolExecutor's threads, do not make Ctrl-C wait for a slow combination.
    for _ in range(jobs):
        threading.Thread(target=work, daemon=True).start()
    awaited = len(pending)
    try:
        while awaited:
            with suppress(queue.Empty):
                outcome = finished.get(timeout=_IDLE_FLUSH_SECONDS)
                if isinstance(outcome, Exception):
                    raise outcome
                collector.succeed(*outcome)
                awaited -= 1
            collector.flush()
    finally:
        todo.clear()
        while not finished.empty():
            if not isinstance(outcome := finished.get(), Exception):
                collector.succeed(*outcome)


@contextmanager
def _child_processes(study: Study, plan: Plan, jobs: int) -> Iterator[Evaluate]:
    """scikit-learn holds the GIL. loky, unlike multiprocessing, needs no `__main__` guard in a script."""
    from joblib.externals.loky import ProcessPoolExecutor

    def evaluate(combination: Combination) -> Floats:
        # Children start from this thread and inherit its mask, so Ctrl-C cannot hit them while they import.
        if hasattr(signal, "pthread_sigmask"):
            resource_tracker.ensure_running()  # Starting it clears the mask, so loky must find it running.
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        with handing_over:
            # The study goes with each call: loky hangs if a child dies while being handed large start-up arguments.
            call = pool.submit(_evaluate_in_child, study, plan, combination)
            while not (call.running() or call.done()):
                time.sleep(_HAND_OVER_SECONDS)
        return cast(Floats, call.result())

    # loky's manager thread crashes if it is told to kill the children before it has taken up every call.
    handing_over = threading.Lock()
    pool = ProcessPoolExecutor(jobs, initializer=_start_child, initargs=(os.getpid(),))
    try:
        yield evaluate
    finally:
        with handing_over:
            pool.shutdown(kill_workers=True)


def _start_child(parent: int) -> None:
    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()


def _evaluate_in_child(study: Study, plan: Plan, combination: Combination) -> Floats:
    return Evaluator(study, plan).aggregate(combination)
