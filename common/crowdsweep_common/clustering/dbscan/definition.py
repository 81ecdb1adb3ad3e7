"""DBSCAN on the weighted distance."""

from crowdsweep_common.clustering.algorithm import Algorithm, FastEngine, Labeller
from crowdsweep_common.grid import MIN_SAMPLES, SHAPE_WEIGHT, Axis, Ranges
from crowdsweep_common.memory import require_memory
from crowdsweep_common.reference import dbscan_labels
from crowdsweep_common.study.marks import Marks

EPSILON = Axis("epsilon", "The distance within which marks are neighbours")


def index_depth(marks: Marks, ranges: Ranges) -> int:
    """How many neighbours the index keeps for a mark. Past the largest image, more change nothing."""
    return max(2, min(int(max(ranges["min_samples"])), int(marks.sizes.max()) + 1))


def _check_memory(marks: Marks, ranges: Ranges) -> None:
    two_indexes = 2 * 12 * (index_depth(marks, ranges) + 1) * len(marks.xy)
    purpose = f"Keeping {max(ranges['min_samples']):,} neighbours for each of {len(marks.xy):,} marks"
    require_memory(two_indexes, purpose, "Lower the largest --min-samples.")


def _make_labeller(marks: Marks, ranges: Ranges) -> Labeller:
    from crowdsweep_common.clustering.dbscan.compiled import CompiledDbscan

    return CompiledDbscan(marks, ranges)


DBSCAN = Algorithm(
    name="dbscan",
    citation="DBSCAN (Ester et al. 1996)",
    axes={MIN_SAMPLES: "3:9", EPSILON: "4:24:2", SHAPE_WEIGHT: "0.9:1.9:0.1"},
    cluster_image=dbscan_labels,
    fast_engine=FastEngine(_check_memory, _make_labeller),
)
