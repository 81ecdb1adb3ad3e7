"""Evaluation in child processes, for the code that holds the GIL."""

import os
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from multiprocessing import resource_tracker
from pathlib import Path
from typing import cast

from joblib.externals.loky import ProcessPoolExecutor

from crowdsweep.executors.executor import Job
from crowdsweep.writing.files import writing_errors
from crowdsweep_common.grid import Combination
from crowdsweep_common.kinds import KINDS, Answerer
from crowdsweep_common.plan import Plan
from crowdsweep_common.scoring.sums import Aggregate
from crowdsweep_common.study.codec import decode_study, encode_study, hash_study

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
