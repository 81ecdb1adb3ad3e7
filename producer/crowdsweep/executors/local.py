"""Evaluates combinations on this machine's cores, with no server.

Threads do the work where kernels release the GIL. For code that holds it, such as scikit-learn's or a user's own,
each thread hands its combinations to a child process.
"""

import itertools
import os
import pickle
import queue
import signal
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache, partial
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any

import numpy as np

from crowdsweep.executors.executor import Collector, Job
from crowdsweep.writing.files import writing_errors
from crowdsweep_common.arrays import Integers
from crowdsweep_common.clustering import own_code
from crowdsweep_common.clustering.algorithm import CACHED_KEYS
from crowdsweep_common.clustering.labelling import labels_are_compiled, make_labeller
from crowdsweep_common.errors import IncompleteSweepError, InputError, WorkStoppedError
from crowdsweep_common.grid import Combination, ranges_of
from crowdsweep_common.kinds import KINDS, Answerer, Outcome, outcome_of
from crowdsweep_common.memory import matrix_bytes, threads_that_fit, usable_bytes
from crowdsweep_common.plan import Plan
from crowdsweep_common.study.codec import decode_study, encode_study, hash_study
from crowdsweep_common.study.marks import Marks

_IDLE_FLUSH_SECONDS = 0.25
_HAND_OVER_SECONDS = 0.0002
_PARTS_PER_CORE = 16
_WORTH_CHILDREN_SECONDS = 8.0
# Or a child would take a file such as numbers.py in the working directory for a library.
_SAFE_PATH = "PYTHONSAFEPATH"

# The positions that one thread evaluates in one go.
Task = tuple[int, ...]
Evaluate = Callable[[list[Combination]], list[Outcome]]


def all_cores() -> int:
    """Those that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class LocalExecutor:
    # Here, what fails once fails again.
    attempts = 1

    def __init__(self, job: Job, pending: list[int], jobs: int) -> None:
        self.warm = job.warm
        self._job = job
        self._grid = job.manifest.grid
        self._pending = pending
        self._jobs = min(jobs, len(pending))
        self._started = ExitStack()
        self._todo: queue.SimpleQueue[Task | None] = queue.SimpleQueue()
        self._finished: queue.SimpleQueue[tuple[Task, list[Outcome] | Exception]] = queue.SimpleQueue()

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

    def _prepare(self) -> tuple[Evaluate, list[list[Task]]]:
        """Choose how to evaluate. The tasks come in batches, each of which needs one entry of the threads' cache."""
        job = self._job
        plan = job.manifest.plan
        marks = job.needed.volunteers
        sharing_a_cache = self._split_by_cache()
        batches: list[list[Task]]
        if labels_are_compiled(plan):
            self._jobs = threads_that_fit(self._jobs, len(marks))
            batches = [[(position,) for position in positions] for positions in sharing_a_cache]
        elif own_code.is_own(plan.algorithm):
            # The costly labels are then made once for all the values of the filters.
            self._jobs = min(self._jobs, len(sharing_a_cache))
            batches = [sharing_a_cache]
        else:
            matrices_that_fit = usable_bytes() // max(1, matrix_bytes(int(marks.sizes.max())))
            self._jobs = max(1, min(self._jobs, matrices_that_fit))
            batches = [[(position,) for position in self._pending]]

        if labels_are_compiled(plan) or self._jobs == 1:
            self.warm = job.answerer()
            return partial(_outcomes_of, self.warm), batches
        children = self._started.enter_context(closing(ChildProcesses(plan, self._jobs)))
        return partial(children.call, _evaluate_in_child, _store_for_children(job, children)), batches

    def _split_by_cache(self) -> list[Task]:
        cached_by = self._job.manifest.cached_by
        runs = itertools.groupby(self._pending, lambda position: self._grid.group_of(position, cached_by))
        return [tuple(positions) for _, positions in runs]

    def _work(self, evaluate: Evaluate) -> None:
        for task in iter(self._todo.get, None):
            try:
                self._finished.put((task, evaluate([self._grid[position] for position in task])))
            except Exception as error:
                self._finished.put((task, error))

    def _hand_out(self, batches: list[list[Task]], collector: Collector) -> None:
        """No more batches are under way than the cache holds, which bounds the memory at any number of threads."""
        waiting = deque(batches)
        under_way: deque[set[Task]] = deque()
        while waiting or under_way:
            if waiting and len(under_way) < CACHED_KEYS:
                under_way.append(set(waiting[0]))
                for task in waiting.popleft():
                    self._todo.put(task)
            elif not under_way[0]:
                under_way.popleft()
            else:
                with suppress(queue.Empty):
                    task, result = self._finished.get(timeout=_IDLE_FLUSH_SECONDS)
                    _deliver(task, result, collector)
                    for batch in under_way:
                        batch.discard(task)
                collector.flush()

    def _stop(self, collector: Collector) -> None:
        """Withdraw what has not begun, and keep what has finished."""
        with suppress(queue.Empty):
            while True:
                self._todo.get_nowait()
        for _ in range(self._jobs):
            self._todo.put(None)
        while not self._finished.empty():
            task, result = self._finished.get()
            if not isinstance(result, Exception):
                _deliver(task, result, collector)


def _outcomes_of(answerer: Answerer, combinations: list[Combination]) -> list[Outcome]:
    return [outcome_of(answerer, combination) for combination in combinations]


def _deliver(task: Task, result: list[Outcome] | Exception, collector: Collector) -> None:
    if isinstance(result, MemoryError | BrokenExecutor | InputError):  # No fault of these combinations.
        raise result
    if isinstance(result, Exception):
        for position in task:
            collector.give_up(position, f"{type(result).__name__}: {result}")
    else:
        for position, outcome in zip(task, result, strict=True):
            collector.succeed(position, outcome)


def label_on_all_cores(marks: Marks, plan: Plan, jobs: int, combination: Combination) -> Integers:
    """The labels of one setting of a user's own algorithm, for a catalogue.

    It starts in this process, and brings in children once the rest promises to take longer than starting them.
    """
    edges = np.unique(np.linspace(0, len(marks.names), _PARTS_PER_CORE * jobs + 1).astype(int)).tolist()
    waiting = deque(marks.batch(first, end) for first, end in itertools.pairwise(edges))
    labels: list[Integers] = [np.empty(0, np.int32)]
    seconds = 0.0
    while waiting and seconds * len(waiting) < _WORTH_CHILDREN_SECONDS:
        started = time.monotonic()
        labels.append(_label(waiting.popleft(), plan, combination))
        if len(labels) > 2:  # The first part also pays for imports.
            seconds = time.monotonic() - started
    if waiting:
        try:
            # The children are ended first, so that an error or Ctrl-C does not wait for their work.
            with ThreadPoolExecutor(jobs) as threads, closing(ChildProcesses(plan, jobs)) as children:
                labels += threads.map(lambda part: children.call(_label, part, plan, combination), waiting)
        except BrokenExecutor as error:
            raise WorkStoppedError("A process ran out of memory or was killed. Try fewer --jobs.") from error
    return np.concatenate(labels)


def _label(marks: Marks, plan: Plan, combination: Combination) -> Integers:
    return make_labeller(marks, plan, ranges_of(combination))(combination)


class ChildProcesses:
    """Processes that can run a plan's algorithm, a user's own included. Threads may share them.

    They are loky's, which, unlike multiprocessing's, need no `__main__` guard in a script.
    """

    def __init__(self, plan: Plan, count: int) -> None:
        from joblib.externals.loky import ProcessPoolExecutor

        self._folder = tempfile.TemporaryDirectory()
        self._code_file = None
        if own_code.is_own(plan.algorithm):
            self._code_file = self.store("code", own_code.pack(own_code.find(plan.algorithm, plan.code)))
        # loky's manager thread crashes if it is told to kill the children before it has taken up every call.
        self._handing_over = threading.Lock()
        # One core for each process: a library's own threads would only compete with the others.
        environment = {_SAFE_PATH: "1", "OMP_NUM_THREADS": "1"}
        with _safe_path():
            self._pool = ProcessPoolExecutor(count, initializer=_follow, initargs=(os.getpid(),), env=environment)
            if hasattr(signal, "pthread_sigmask"):
                resource_tracker.ensure_running()  # Starting it clears the mask, so loky must find it running.

    def store(self, name: str, content: bytes) -> Path:
        """A private file for something that every child needs. loky hangs if one dies while being handed much."""
        file = Path(self._folder.name, name)
        with writing_errors(file):
            file.write_bytes(content)
        return file

    def call(self, function: Callable[..., Any], *arguments: object) -> Any:
        """Call a module's function in a child, and wait for it. Not from the main thread, which would miss Ctrl-C."""
        # Children start from this thread and inherit its mask, so Ctrl-C cannot hit them while they import.
        if hasattr(signal, "pthread_sigmask"):
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        with self._handing_over:
            call = self._pool.submit(_call_in_child, self._code_file, function, *arguments)
            while not (call.running() or call.done()):
                time.sleep(_HAND_OVER_SECONDS)
        return call.result()

    def close(self) -> None:
        with self._folder, self._handing_over:
            self._pool.shutdown(kill_workers=True)


@contextmanager
def _safe_path() -> Iterator[None]:
    """For the helper processes of loky and multiprocessing, which can only inherit their environment."""
    was_set = _SAFE_PATH in os.environ
    os.environ.setdefault(_SAFE_PATH, "1")
    try:
        yield
    finally:
        if not was_set:
            del os.environ[_SAFE_PATH]


def _store_for_children(job: Job, children: ChildProcesses) -> Path:
    """The file from which `_answerer_in_child` makes the job's answerer."""
    manifest = job.manifest
    study = job.needed
    work = (encode_study(study), hash_study(study), manifest.kind.name, manifest.plan, manifest.grid.ranges)
    return children.store("job", pickle.dumps(work))


# These run in the children.


def _follow(parent: int) -> None:
    """End when the parent does, even if that is killed outright."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _call_in_child(code_file: Path | None, function: Callable[..., Any], *arguments: object) -> Any:
    if code_file:
        _load_code(code_file)
    return function(*arguments)


@cache
def _load_code(file: Path) -> None:
    own_code.unpack(file.read_bytes())


@cache
def _answerer_in_child(file: Path) -> Answerer:
    encoded_study, study_hash, kind, plan, ranges = pickle.loads(file.read_bytes())
    return KINDS[kind].answerer(decode_study(encoded_study, study_hash), plan, ranges)


def _evaluate_in_child(file: Path, combinations: list[Combination]) -> list[Outcome]:
    return _outcomes_of(_answerer_in_child(file), combinations)
