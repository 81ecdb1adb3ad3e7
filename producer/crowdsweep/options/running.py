"""Where and how the work is done. None of it changes a result."""

from typing import Annotated

from crowdsweep.options.declaring import Option, group
from crowdsweep_common.plan import ENGINES, Plan

DEFAULT_TIME_LIMIT = 3600
_HEADING = "Where it runs"


@group()
class ProgressOptions:
    progress: Annotated[bool, Option("Show progress bars.", python_only=True)] = False


@group(_HEADING)
class EngineOptions:
    engine: Annotated[str, Option("Compiled, or the plain definition.", choices=ENGINES)] = Plan.engine


@group(_HEADING)
class LocalOptions(ProgressOptions):
    jobs: Annotated[int | None, Option("Cores to use here.", "N", otherwise="all")] = None


@group(_HEADING)
class ExecutorOptions(LocalOptions):
    broker: Annotated[str | None, Option("A fleet's redis://HOST:PORT.", "URL", variable="CROWDSWEEP_BROKER")] = None
    detach: Annotated[bool, Option("Send every task to the fleet, and return at once.")] = False
    time_limit: Annotated[float, Option("The seconds for one task on a fleet's worker.", "SECONDS")] = (
        DEFAULT_TIME_LIMIT
    )
