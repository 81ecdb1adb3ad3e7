"""Clocks, meters and the lines of output."""

import json
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.support.processes import CROWDSWEEP, Lab

_LONGEST_COMMAND_SECONDS = 3600


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


class Metered:
    """A command of crowdsweep, or of another `program`, started now."""

    def __init__(
        self, lab: Lab, *arguments: object, env: dict[str, str] | None = None, program: Sequence[object] = CROWDSWEEP
    ) -> None:
        self._file = fresh_path(lab)
        meter = Path(__file__).with_name("metered.py")
        self.process = lab.start(sys.executable, meter, self._file, *program, *arguments, env=env)

    def cost(self) -> Cost:
        self.process.ends_with(0, _LONGEST_COMMAND_SECONDS)
        return Cost(*json.loads(self._file.read_text()))


def peak_megabytes(pid: int) -> float:
    """Of a process that is still running, by Linux's own count."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def fresh_path(lab: Lab) -> Path:
    return lab.folder / f"run-{time.monotonic_ns()}"


def seconds(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    started = clock()
    work()
    return clock() - started


def side_by_side(rounds: int, *measures: Callable[[], float]) -> list[float]:
    """The median of each. They take turns, so that a slow spell of the machine hits all alike."""
    results = [[measure() for measure in measures] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*results, strict=True)]


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Threads and processes started inside inherit the limit."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def show(
    what: str, value: float, unit: str, detail: str = "", *, least: float | None = None, most: float | None = None
) -> None:
    verdict = ""
    if least is not None:
        verdict = f"target {least:,} or more: {'met' if value >= least else 'MISSED'}"
    elif most is not None:
        verdict = f"target {most:,} or less: {'met' if value <= most else 'MISSED'}"
    figure = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    print(f"  {what}: {figure} {unit}", *(f"({note})" for note in (detail, verdict) if note), flush=True)
