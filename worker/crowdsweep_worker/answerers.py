"""What each worker process keeps between tasks."""

import json
from functools import lru_cache

from crowdsweep_common.kinds import KINDS, Answerer
from crowdsweep_common.plan import Plan
from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.queue.study_store import fetch_study

# Each holds a study and up to two neighbour indexes. The router gives sweeps long turns.
CACHED_SWEEPS = 2


@lru_cache(CACHED_SWEEPS)
def answerer_for(broker: Broker, kind: str, study_hash: str, plan: Plan, ranges_json: str) -> Answerer:
    with broker.client() as client:
        study = fetch_study(client, study_hash)
    return KINDS[kind].answerer(study, plan, json.loads(ranges_json))


def import_compiler(**_: object) -> None:
    """While a process is still idle. Each kernel is loaded when a task first needs it."""
    import crowdsweep_common.kernels.jit  # noqa: F401
