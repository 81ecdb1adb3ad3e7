"""Evaluates combinations on this machine's cores, with no server."""

import itertools
import os
import queue
import signal
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from multiprocessing import resource_tracker
from pathlib import Path
from typing import cast

from joblib.externals.loky import ProcessPoolExecutor

from crowdsweep.executors.executor import Collector, Job
from crowdsweep.writing.files import writing_errors
from crowdsweep_common.clustering.algorithm import CACHED_KEYS
from crowdsweep_common.clustering.labelling import labels_are_compiled
from crowdsweep_common.errors import IncompleteSweepError, InputError
from crowdsweep_common.grid import Combination
from crowdsweep_common.kinds import KINDS, Answerer
from crowdsweep_common.memory import matrix_bytes, threads_that_fit, usable_bytes
from crowdsweep_common.plan import Plan
from crowdsweep_common.scoring.sums import Aggregate
from crowdsweep_common.study.codec import decode_study, encode_study, hash_study

# Evaluation in child processes, for the code that holds the GIL.

_HAND_OVER_SECONDS = 0.0002
# Or a child would take a file such as numbers.py in the working directory for a library.
_SAFE_PATH = {"PYTHONSAFEPATH": "1"}


class ChildProcesses:
    """loky, unlike multiprocessing, needs no `__main__` guard in a script. Threads may share one."""

    def __init__(self, job: Job, count: int) -> None:
        # The study goes in a file: loky hangs if a child dies while being handed large start-up arguments.
        self._folder = tempfile.TemporaryDirectory()
        file = Path(self._folder.name, "study.npz")
        with writing_errors(file):
            file.write_bytes(encode_study(job.needed))
        manifest = job.manifest
        self._task = (
            file,
            hash_study(job.needed),
            manifest.kind.name,
            manifest.plan,
            tuple(manifest.grid.ranges.items()),
        )
        # loky's manager thread crashes if it is told to kill the children before it has taken up every call.
        self._handing_over = threading.Lock()
        with _safe_path():
            self._pool = ProcessPoolExecutor(count, initializer=_start_child, initargs=(os.getpid(),), env=_SAFE_PATH)
            if hasattr(signal, "pthread_sigmask"):
                resource_tracker.ensure_running()  # Starting it clears the mask, so loky must find it running.

    def aggregate(self, combination: Combination) -> Aggregate:
        # Children start from this thread and inherit its mask, so Ctrl-C cannot hit them while they import.
        if hasattr(signal, "pthread_sigmask"):
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        with self._handing_over:
            call = self._pool.submit(_evaluate_in_child, combination, *self._task)
            while not (call.running() or call.done()):
                time.sleep(_HAND_OVER_SECONDS)
        return cast(Aggregate, call.result())

    def close(self) -> None:
        with self._folder, self._handing_over:
            self._pool.shutdown(kill_workers=True)


@contextmanager
def _safe_path() -> Iterator[None]:
    """For the helper processes of loky and multiprocessing, which can only inherit their environment."""
    added = [name for name in _SAFE_PATH if name not in os.environ]
    os.environ.update({name: _SAFE_PATH[name] for name in added})
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


def _start_child(parent: int) -> None:
    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()


@cache
def _answerer(
    file: Path, study_hash: str, kind: str, plan: Plan, ranges: tuple[tuple[str, tuple[float, ...]], ...]
) -> Answerer:
    return KINDS[kind].answerer(decode_study(file.read_bytes(), study_hash), plan, dict(ranges))


def _evaluate_in_child(combination: Combination, *task: object) -> Aggregate:
    return _answerer(*task).aggregate(combination)


_IDLE_FLUSH_SECONDS = 0.25

Evaluate = Callable[[Combination], Aggregate]


def all_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class LocalExecutor:
    # Here, what fails once fails again.
    attempts = 1

    def __init__(self, job: Job, pending: list[int], jobs: int) -> None:
        self._job, self._grid, self._pending, self._jobs = job, job.manifest.grid, pending, min(jobs, len(pending))
        self.warm = job.warm
        self._started = ExitStack()
        self._todo: queue.SimpleQueue[int | None] = queue.SimpleQueue()
        self._finished: queue.SimpleQueue[tuple[int, Aggregate | Exception]] = queue.SimpleQueue()

    def run(self, collector: Collector) -> None:
        try:
            evaluate, batches = self._prepare()
            # Daemons, unlike a ThreadPoolExecutor's threads, do not make Ctrl-C wait for a slow combination.
            for _ in range(self._jobs):
                threading.Thread(target=self._work, args=(evaluate,), daemon=True).start()
            self._hand_out(batches, collector)
        except (MemoryError, BrokenExecutor) as error:
            raise IncompleteSweepError(
                "A process ran out of memory or was killed. Finished work is kept; try again with fewer --jobs."
            ) from error
        finally:
            self._stop(collector)

    def close(self) -> None:
        self._started.close()

    def _prepare(self) -> tuple[Evaluate, list[list[int]]]:
        """The pending positions come in batches, each of which needs one entry of the threads' cache."""
        job, plan = self._job, self._job.manifest.plan
        if labels_are_compiled(plan):
            self._jobs = threads_that_fit(self._jobs, len(job.needed.volunteers))
        else:
            room = usable_bytes() // max(1, matrix_bytes(int(job.needed.volunteers.sizes.max())))
            self._jobs = max(1, min(self._jobs, room))
            if self._jobs > 1:
                return self._started.enter_context(closing(ChildProcesses(job, self._jobs))).aggregate, [self._pending]
        cached_by = job.manifest.cached_by
        batches = itertools.groupby(self._pending, lambda position: self._grid.group_of(position, cached_by))
        self.warm = job.answerer()
        return self.warm.aggregate, [list(batch) for _, batch in batches]

    def _work(self, evaluate: Evaluate) -> None:
        while (position := self._todo.get()) is not None:
            try:
                self._finished.put((position, evaluate(self._grid[position])))
            except Exception as error:
                self._finished.put((position, error))

    def _hand_out(self, batches: list[list[int]], collector: Collector) -> None:
        """No more batches are under way than the cache holds, which bounds the memory at any number of threads."""
        waiting, under_way = deque(batches), deque[set[int]]()
        while waiting or under_way:
            if waiting and len(under_way) < CACHED_KEYS:
                under_way.append(set(waiting[0]))
                for position in waiting.popleft():
                    self._todo.put(position)
            elif not under_way[0]:
                under_way.popleft()
            else:
                with suppress(queue.Empty):
                    position, outcome = self._finished.get(timeout=_IDLE_FLUSH_SECONDS)
                    _deliver(position, outcome, collector)
                    for batch in under_way:
                        batch.discard(position)
                collector.flush()

    def _stop(self, collector: Collector) -> None:
        """Withdraw what has not begun, and keep what has finished."""
        with suppress(queue.Empty):
            while True:
                self._todo.get_nowait()
        for _ in range(self._jobs):
            self._todo.put(None)
        while not self._finished.empty():
            position, outcome = self._finished.get()
            if not isinstance(outcome, Exception):
                collector.succeed(position, outcome)


def _deliver(position: int, outcome: Aggregate | Exception, collector: Collector) -> None:
    if isinstance(outcome, MemoryError | BrokenExecutor | InputError):  # No fault of this one combination.
        raise outcome
    if isinstance(outcome, Exception):
        collector.give_up(position, f"{type(outcome).__name__}: {outcome}")
    else:
        collector.succeed(position, outcome)
