"""The kinds of work that run as a grid of tasks: a sweep, and an effort.

The folder, the journal, the executors and the workers know no more of a kind than this.
"""

import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from crowdsweep_common.arrays import Integers
from crowdsweep_common.clustering.own_code import is_own
from crowdsweep_common.clustering.registry import find_algorithm
from crowdsweep_common.effort.gain import GAIN_VERSION
from crowdsweep_common.effort.replay import Replayer
from crowdsweep_common.evaluator import Evaluator
from crowdsweep_common.grid import Combination, Grid, Ranges
from crowdsweep_common.plan import Plan, in_working_order
from crowdsweep_common.scoring.sums import Aggregate
from crowdsweep_common.study.study import Study


class Answerer(Protocol):
    """Does a kind's tasks on one study. Threads may share one."""

    def aggregate(self, combination: Combination) -> Aggregate: ...


class Outcome(NamedTuple):
    """What one task gives."""

    aggregate: Aggregate
    # Those of a user's own algorithm, packed. They are kept, so that it need not run again for the report.
    labels: bytes | None = None


def outcome_of(answerer: Answerer, combination: Combination) -> Outcome:
    aggregate = answerer.aggregate(combination)
    if isinstance(answerer, Evaluator) and is_own(answerer.plan.algorithm):
        labels = answerer.objects.groups(combination).labels
        return Outcome(aggregate, zlib.compress(labels.astype("<i4").tobytes()))
    return Outcome(aggregate)


def unpack_labels(packed: bytes) -> Integers:
    """Raises zlib.error if they are damaged."""
    return np.frombuffer(zlib.decompress(packed), "<i4").astype(np.int32)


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
