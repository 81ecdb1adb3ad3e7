"""The kinds of sweep. The folder, the journal, the executors and the workers know no more of a kind than this."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

from crowdsweep_common.clustering.registry import find_algorithm
from crowdsweep_common.effort.gain import GAIN_VERSION
from crowdsweep_common.effort.replay import Replayer
from crowdsweep_common.evaluator import Evaluator
from crowdsweep_common.grid import Combination, Grid, Ranges
from crowdsweep_common.plan import Plan, in_working_order
from crowdsweep_common.scoring.sums import Aggregate
from crowdsweep_common.study.study import Study


class Answerer(Protocol):
    """Threads may share one."""

    def aggregate(self, combination: Combination) -> Aggregate: ...


@dataclass(frozen=True)
class Kind:
    # The command that begins one, and what it calls a point of its grid.
    name: str
    task: str
    # What its answerer is given of a study.
    needs: Callable[[Study], Study]
    answerer: Callable[[Study, Plan, Ranges], Answerer]
    # These three take the algorithm's name. Rows of different versions are never mixed.
    version: Callable[[str], int]
    # The axes that decide what an answerer keeps between tasks.
    cached_by: Callable[[str], tuple[str, ...]]
    in_working_order: Callable[[str, Grid, Iterable[int]], list[int]]


SWEEP = Kind(
    name="sweep",
    task="combination",
    needs=lambda study: study.aligned,
    answerer=Evaluator,
    version=lambda algorithm: find_algorithm(algorithm).version,
    cached_by=lambda algorithm: find_algorithm(algorithm).cached_by,
    in_working_order=in_working_order,
)
EFFORT = Kind(
    name="effort",
    task="replay",
    needs=lambda study: study,
    answerer=lambda study, plan, ranges: Replayer(study, plan),
    version=lambda algorithm: 100_000 * GAIN_VERSION + SWEEP.version(algorithm),
    cached_by=lambda algorithm: ("order",),
    in_working_order=lambda algorithm, grid, positions: sorted(positions),
)
KINDS = {kind.name: kind for kind in (SWEEP, EFFORT)}
