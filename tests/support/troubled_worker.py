"""The real worker, with the troubles that the variable TROUBLES asks for, as JSON.

hold, kill_child, kill_worker, exhaust_memory: the combinations that match these values wait for a file `gate`,
kill, or ask for more memory than there is. hold_after: all wait for `gate` once the fleet has started this many.
delay: seconds added to each evaluation. scoring_version: pretend to have this one. spawn: start processes as on macOS.
turn: the tasks in a sweep's turn. geos: pretend that Shapely has this version of GEOS.
Each evaluation that starts is noted in a file `starts`. Both files are in the working directory.
"""

import json
import math
import os
import signal
import time
from dataclasses import replace
from pathlib import Path

from crowdsweep_common.clustering.registry import ALGORITHMS
from crowdsweep_common.evaluator import Evaluator
from crowdsweep_worker import app, router

__all__ = ["app"]

troubles = json.loads(os.environ["TROUBLES"])
if "scoring_version" in troubles:
    ALGORITHMS["dbscan"] = replace(ALGORITHMS["dbscan"], version=troubles["scoring_version"])
if "geos" in troubles:
    import shapely

    shapely.geos_version_string = troubles["geos"]
if "turn" in troubles:
    router.TASKS_IN_A_TURN = troubles["turn"]
if "spawn" in troubles:
    app.conf.worker_pool_start_method = "spawn"
evaluate = Evaluator.aggregate


def note_start(combination):
    """Returns its number in the whole fleet."""
    with Path("starts").open("a+b", buffering=0) as starts:
        starts.write(json.dumps({"pid": os.getpid(), "worker": os.getppid(), **combination}).encode() + b"\n")
        return Path("starts").read_bytes()[: starts.tell()].count(b"\n") if "hold_after" in troubles else 0


def troubled(evaluator, combination):
    def matches(trouble):
        return trouble in troubles and troubles[trouble].items() <= combination.items()

    is_held = note_start(combination) > troubles.get("hold_after", math.inf) or matches("hold")
    while is_held and not Path("gate").exists():
        time.sleep(0.02)
    if matches("kill_worker"):
        os.killpg(os.getppid(), signal.SIGKILL)  # The worker leads its own group.
    if matches("kill_child"):
        os.kill(os.getpid(), signal.SIGKILL)
    if matches("exhaust_memory"):
        bytearray(2**60)
    time.sleep(troubles.get("delay", 0))
    return evaluate(evaluator, combination)


Evaluator.aggregate = troubled
