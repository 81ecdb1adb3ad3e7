"""The real worker, with the troubles that the variable TROUBLES asks for, as JSON.

hold, kill_child, kill_worker: the combinations that match these values wait for a file `gate`, or kill.
delay: seconds added to each evaluation. scoring_version: pretend to have this one.
Each evaluation that starts is noted in a file `starts`. Both files are in the working directory.
"""

import json
import os
import signal
import time
from dataclasses import replace
from pathlib import Path

from crowdsweep_common.clustering.registry import ALGORITHMS
from crowdsweep_common.evaluate import Evaluator
from crowdsweep_worker import app

__all__ = ["app"]

troubles = json.loads(os.environ["TROUBLES"])
if "scoring_version" in troubles:
    ALGORITHMS["dbscan"] = replace(ALGORITHMS["dbscan"], version=troubles["scoring_version"])
evaluate = Evaluator.aggregate


def troubled(evaluator, combination):
    def matches(trouble):
        return trouble in troubles and troubles[trouble].items() <= combination.items()

    if app.current_task:  # Not while the kernels are being loaded.
        with Path("starts").open("a") as starts:
            starts.write(json.dumps({"pid": os.getpid(), **combination}) + "\n")
        while matches("hold") and not Path("gate").exists():
            time.sleep(0.02)
        if matches("kill_worker"):
            os.killpg(os.getppid(), signal.SIGKILL)  # The worker leads its own group.
        if matches("kill_child"):
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(troubles.get("delay", 0))
    return evaluate(evaluator, combination)


Evaluator.aggregate = troubled
