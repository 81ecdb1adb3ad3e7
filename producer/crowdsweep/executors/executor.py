"""What the two executors have in common."""

from dataclasses import dataclass
from typing import Protocol

from crowdsweep.executors.collector import Collector
from crowdsweep.store.manifest import Manifest
from crowdsweep_common.kinds import Answerer
from crowdsweep_common.study.study import Study


@dataclass(frozen=True)
class Job:
    manifest: Manifest
    study: Study
    # One that has been made already, with whatever it keeps.
    warm: Answerer | None = None

    @property
    def needed(self) -> Study:
        return self.manifest.kind.needs(self.study)

    def answerer(self) -> Answerer:
        """For work in this process."""
        return self.warm or self.manifest.kind.answerer(self.needed, self.manifest.plan, self.manifest.grid.ranges)


class Executor(Protocol):
    """Made for one job, and its pending positions in working order."""

    # How often it tries a combination before it gives up.
    attempts: int
    # The answerer that it has used in this process, or else the job's.
    warm: Answerer | None

    def run(self, collector: Collector) -> None:
        """Deliver each pending combination: its aggregate, or why it was given up."""

    def close(self) -> None:
        """End whatever it has started."""
