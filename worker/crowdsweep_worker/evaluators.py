"""What each worker process keeps between tasks."""

import json
from functools import lru_cache

import numpy as np

from crowdsweep_common.evaluate import Evaluator
from crowdsweep_common.grid import ranges_of
from crowdsweep_common.plan import Plan
from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.queue.study_store import fetch_study
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.study import Study
from crowdsweep_common.study.viewers import Viewers

# Each holds a study and up to two neighbour indexes. Sweeps take turns in long runs of tasks.
CACHED_SWEEPS = 2


@lru_cache(CACHED_SWEEPS)
def evaluator_for(broker: Broker, study_hash: str, plan: Plan, ranges_json: str) -> Evaluator:
    with broker.client() as client:
        study = fetch_study(client, study_hash)
    return Evaluator(study, plan, json.loads(ranges_json))


def load_kernels(**_: object) -> None:
    """Run each kernel before the pool forks, so that no child compiles, on a task's time or twice."""
    marks = Marks(("warm-up",), np.array([0, 1]), np.zeros((1, 2)), np.zeros(1, np.int32), Viewers.unknown(1))
    combination = {"min_samples": 1, "epsilon": 1, "shape_weight": 1.0, "min_volunteers": 2}
    Evaluator(Study(marks, marks), Plan(), ranges_of(combination)).aggregate(combination)
