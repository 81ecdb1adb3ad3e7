"""How long the parts of a fleet wait for each other, and how long Redis keeps things."""

import os
from enum import Enum

# How often a worker looks for new sweeps, and how long it waits at the lanes that it knows.
LOOK_SECONDS = 0.2
# Long enough for a detached sweep to outlast a long weekend.
KEEP_SECONDS = 7 * 24 * 3600

# Tests shorten all the timers alike, in every process, through this variable.
SCALE_VARIABLE = "CROWDSWEEP_TIMER_SCALE"


class Timer(Enum):
    """A span in seconds, and what it is for."""

    # Without timeouts, a connection whose packets are dropped would hang for a quarter of an hour.
    CONNECT = 3, "for Redis to accept a connection"
    SOCKET = 8, "for Redis to answer"
    BEAT = 1, "between a worker's reports of the tasks that it holds"
    ALIVE = 6, "for which such a report lasts"
    AUDIT = 1, "between the collector's searches for lost tasks"
    # Several beats: a task just taken from the queue is not in its worker's report until the next.
    LOST = 4, "for which a task may be nowhere"
    OUTAGE_PAUSE = 0.5, "between tries while Redis is in trouble"
    RECONNECT = 2, "at most, between a worker's tries"
    REPUBLISH = 5, "between replacements of a damaged study"
    # Otherwise a worker that refuses everything, being the quickest, would take most of the queue.
    REFUSAL_PAUSE = 0.25, "before a worker refuses a task"
    REST = 30, "for which a worker first leaves a sweep that it keeps failing"
    SETTLED = 5, "within which a process that dies would only die again"

    @property
    def seconds(self) -> float:
        return float(self.value[0]) * float(os.environ.get(SCALE_VARIABLE, 1))

    @property
    def milliseconds(self) -> int:
        return round(1000 * self.seconds)
