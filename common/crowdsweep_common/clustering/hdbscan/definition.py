"""HDBSCAN is scikit-learn's algorithm on the shape's distance, with tied edges in an order that no CPU changes."""

from dataclasses import replace

from crowdsweep_common.arrays import Integers
from crowdsweep_common.axes import MAX_LENGTH, MIN_SAMPLES, SHAPE_WEIGHT, Axis, numbers_of_marks, spreads
from crowdsweep_common.clustering.algorithm import Algorithm, Axes, Labeller, on_distances
from crowdsweep_common.clustering.hdbscan.plain import hdbscan_labels
from crowdsweep_common.errors import counted
from crowdsweep_common.grid import Combination, Ranges
from crowdsweep_common.memory import require_memory
from crowdsweep_common.study.marks import Marks

MIN_CLUSTER_SIZE = Axis(
    "min_cluster_size", "The fewest marks in an object", "3:9", auto=numbers_of_marks, whole=True, above=1
)
SELECTION_EPSILON = Axis(
    "cluster_selection_epsilon",
    "The distance below which a group is not split",
    neutral=0,
    below=MAX_LENGTH,
    closed=True,
)
_FOR_LENGTHS = MIN_CLUSTER_SIZE, MIN_SAMPLES, SHAPE_WEIGHT, replace(SELECTION_EPSILON, auto=spreads(0, 1, 2))
_FOR_OVERLAPS = MIN_CLUSTER_SIZE, replace(MIN_SAMPLES, default="2:6"), replace(SELECTION_EPSILON, below=1)


def _core_ranks(marks: Marks, ranges: Ranges) -> range:
    """The values of min_samples whose core distances are kept. Past the largest image, all is noise."""
    return range(int(min(ranges["min_samples"])), min(int(max(ranges["min_samples"])), int(marks.sizes.max())) + 1)


def _check_memory(marks: Marks, ranges: Ranges) -> None:
    ranks = len(_core_ranks(marks, ranges))
    purpose = f"Keeping {ranks:,} core distances for each of {len(marks):,} marks"
    require_memory(2 * 8 * ranks * len(marks), purpose, "Narrow the range of --min-samples.")


def _prepare_compiled(marks: Marks, ranges: Ranges) -> Labeller:
    from crowdsweep_common.clustering.hdbscan.compiled import CompiledHdbscan

    return CompiledHdbscan(marks, _core_ranks(marks, ranges))


def _caution(combination: Combination, objects: Integers) -> str | None:
    """Only an image that is never split gives one object. It matters where those are over a twentieth of all."""
    alone = int((objects == 1).sum())
    if combination.get(SELECTION_EPSILON.name) or 20 * alone <= objects.sum():
        return None
    return (
        f"{alone:,} of the {counted(int(objects.sum()), 'object')} stood alone in an image. There HDBSCAN keeps only "
        "the densest marks, and can take strays for an object. To prevent both, set --cluster-selection-epsilon to "
        "about the width of an object's marks."
    )


HDBSCAN = Algorithm(
    name="hdbscan",
    title="HDBSCAN",
    method="HDBSCAN (Campello et al. 2013) as in scikit-learn, allowing a single cluster, with ties in a stable order",
    axes=Axes(_FOR_LENGTHS, _FOR_OVERLAPS),
    prepare=on_distances(hdbscan_labels),
    prepare_compiled=_prepare_compiled,
    check_memory=_check_memory,
    cached_by=("shape_weight", "min_samples"),
    version=2,
    caution=_caution,
)
