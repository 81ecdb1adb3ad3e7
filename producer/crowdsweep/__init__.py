"""Turn a crowd's marks on images into a catalogue and a total, checked against experts.

Only the names in `__all__` are public. Each is imported on first use, which keeps start-up short.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from crowdsweep_common import __version__ as __version__

if TYPE_CHECKING:
    from crowdsweep.catalogue.apply import apply as apply
    from crowdsweep.efforts.effort import effort as effort
    from crowdsweep.efforts.result import EffortResult as EffortResult
    from crowdsweep.pairs.clusterings import Cluster as Cluster
    from crowdsweep.pairs.counting import compare_clusterings as compare_clusterings
    from crowdsweep.pairs.counting import count_pairs as count_pairs
    from crowdsweep.pairs.counting import count_sorted_pairs as count_sorted_pairs
    from crowdsweep.pairs.counting import f_measure as f_measure
    from crowdsweep.pairs.counting import iter_pairs as iter_pairs
    from crowdsweep.reading.zooniverse.extract import extract as extract
    from crowdsweep.stepwise import compute_custom_distance_matrix as compute_custom_distance_matrix
    from crowdsweep.stepwise import compute_delta as compute_delta
    from crowdsweep.stepwise import compute_f1_score as compute_f1_score
    from crowdsweep.stepwise import evaluate_all_images as evaluate_all_images
    from crowdsweep.stepwise import evaluate_image as evaluate_image
    from crowdsweep.stepwise import evaluate_single_hyperparams as evaluate_single_hyperparams
    from crowdsweep.stepwise import get_cluster_centroids as get_cluster_centroids
    from crowdsweep.stepwise import greedy_match as greedy_match
    from crowdsweep.sweeps.collect import collect as collect
    from crowdsweep.sweeps.collect import write_report as write_report
    from crowdsweep.sweeps.evaluate import evaluate as evaluate
    from crowdsweep.sweeps.loading import load as load
    from crowdsweep.sweeps.rank import rank as rank
    from crowdsweep.sweeps.result import SweepResult as SweepResult
    from crowdsweep.sweeps.sweep import sweep as sweep
    from crowdsweep.totals.total import total as total
    from crowdsweep_common.errors import IncompleteSweepError as IncompleteSweepError
    from crowdsweep_common.errors import InputError as InputError

_EXPORTS = {
    "crowdsweep.efforts.result": ["EffortResult"],
    "crowdsweep.pairs.counting": [
        "compare_clusterings",
        "count_pairs",
        "count_sorted_pairs",
        "f_measure",
        "iter_pairs",
    ],
    "crowdsweep.pairs.clusterings": ["Cluster"],
    "crowdsweep.stepwise": [
        "compute_custom_distance_matrix",
        "compute_delta",
        "compute_f1_score",
        "evaluate_all_images",
        "evaluate_image",
        "evaluate_single_hyperparams",
        "get_cluster_centroids",
        "greedy_match",
    ],
    "crowdsweep.sweeps.loading": ["load"],
    "crowdsweep.sweeps.result": ["SweepResult"],
    "crowdsweep.catalogue.apply": ["apply"],
    "crowdsweep.sweeps.collect": ["collect", "write_report"],
    "crowdsweep.efforts.effort": ["effort"],
    "crowdsweep.sweeps.evaluate": ["evaluate"],
    "crowdsweep.reading.zooniverse.extract": ["extract"],
    "crowdsweep.sweeps.rank": ["rank"],
    "crowdsweep.sweeps.sweep": ["sweep"],
    "crowdsweep.totals.total": ["total"],
    "crowdsweep_common.errors": ["IncompleteSweepError", "InputError"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'crowdsweep' has no attribute {name!r}")
        return getattr(import_module(_MODULE_OF[name]), name)

    def __dir__() -> list[str]:
        return __all__
