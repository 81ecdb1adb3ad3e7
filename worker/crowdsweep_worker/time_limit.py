"""--time-limit. Celery's own clock would also count the libraries and kernels that a process loads on first use."""

import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from crowdsweep_common.queue.celery_internals import in_pool_process
from crowdsweep_common.queue.messages import OVERTIME_SIGNAL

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
