"""What the two executors have in common."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from crowdsweep.executors.collector import Collector
from crowdsweep.store.manifest import Manifest
from crowdsweep_common.evaluator import Evaluator
from crowdsweep_common.study.study import Study


@dataclass(frozen=True)
class Job:
    manifest: Manifest
    # Aligned.
    study: Study
    # Positions in the grid, in working order.
    pending: list[int]

    @cached_property
    def evaluator(self) -> Evaluator:
        """For work in this process."""
        return Evaluator(self.study, self.manifest.plan, self.manifest.grid.ranges)


class Executor(Protocol):
    """Made for one job."""

    # How often it tries a combination before it gives up.
    attempts: int

    def run(self, collector: Collector) -> None:
        """Deliver each pending combination: its aggregate, or why it was given up."""

    def close(self) -> None:
        """End whatever it has started."""
