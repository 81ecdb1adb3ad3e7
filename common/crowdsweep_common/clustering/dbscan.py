"""DBSCAN on the weighted distance."""

from crowdsweep_common.annotations.marks import Marks
from crowdsweep_common.clustering.algorithm import Algorithm, FastEngine, Labeller
from crowdsweep_common.grid import MIN_SAMPLES, SHAPE_WEIGHT, Axis, Combination
from crowdsweep_common.memory import require_memory
from crowdsweep_common.reference import dbscan_labels

EPSILON = Axis("epsilon", "The distance within which marks are neighbours")


def index_depth(marks: Marks, ceiling: Combination) -> int:
    """How many neighbours the index keeps for a mark. Past the largest image, more change nothing."""
    return max(2, min(int(ceiling["min_samples"]), int(marks.sizes.max()) + 1))


def _check_memory(marks: Marks, ceiling: Combination) -> None:
    two_indexes = 2 * 12 * (index_depth(marks, ceiling) + 1) * len(marks.xy)
    purpose = f"Keeping {ceiling['min_samples']:,} neighbours for each of {len(marks.xy):,} marks"
    require_memory(two_indexes, purpose, "Lower the largest --min-samples.")


def _make_labeller(marks: Marks, ceiling: Combination) -> Labeller:
    from crowdsweep_common.clustering.compiled_dbscan import CompiledDbscan

    return CompiledDbscan(marks, ceiling)


DBSCAN = Algorithm(
    name="dbscan",
    citation="DBSCAN (Ester et al. 1996)",
    axes={MIN_SAMPLES: "3:9", EPSILON: "4:24:2", SHAPE_WEIGHT: "0.9:1.9:0.1"},
    cluster_image=dbscan_labels,
    fast_engine=FastEngine(_check_memory, _make_labeller),
)
