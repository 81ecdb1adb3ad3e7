"""The task ids of releases 1.0 and 1.1, under which Redis may still hold the answers of a sweep that they detached.

Such an id has a combination's values without the axes' names, and its answer does not say what it is for.
"""

from crowdsweep.store.manifest import Manifest
from crowdsweep_common.grid import Combination

_SWEEP_ID_LENGTH = 12
_ALWAYS_THERE = {"min_samples", "epsilon", "shape_weight", "min_cluster_size", "radius", "skill"}
# One is written as 1 and the other as 1.0. HDBSCAN's cluster_selection_epsilon can pass for either.
_TOLD_APART = {"min_volunteers", "min_share"}


def were_sent(manifest: Manifest) -> bool:
    return len(manifest.dispatch.sweep_id or "") == _SWEEP_ID_LENGTH


def are_kept(manifest: Manifest) -> bool:
    """Only where no other grid in the same folder could have had the same ids."""
    optional = manifest.grid.axes.keys() - _ALWAYS_THERE
    return were_sent(manifest) and optional <= (set() if manifest.plan.algorithm == "hdbscan" else _TOLD_APART)


def ending(combination: Combination) -> str:
    return "_".join(map(str, combination.values()))
