"""The algorithms on offer. Their axes become options and columns by being listed here."""

from crowdsweep_common.clustering.algorithm import Algorithm
from crowdsweep_common.clustering.consensus import CONSENSUS
from crowdsweep_common.clustering.dbscan import DBSCAN
from crowdsweep_common.clustering.given import GIVEN
from crowdsweep_common.clustering.hdbscan import HDBSCAN
from crowdsweep_common.clustering.own import own_algorithm
from crowdsweep_common.clustering.own_code import is_own
from crowdsweep_common.errors import InputError

ALGORITHMS = {algorithm.name: algorithm for algorithm in (DBSCAN, HDBSCAN, CONSENSUS, GIVEN)}


def find_algorithm(name: str) -> Algorithm:
    """One of ours, or a user's own, whose code is not imported for this."""
    if is_own(name):
        return own_algorithm(name)
    if name not in ALGORITHMS:
        raise InputError(f"--algorithm must be one of {', '.join(ALGORITHMS)}, or MODULE:NAME; got {name!r}.")
    return ALGORITHMS[name]
