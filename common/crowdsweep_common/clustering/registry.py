"""The algorithms on offer. Their axes become options and columns by being listed here."""

from crowdsweep_common.clustering.algorithm import Algorithm
from crowdsweep_common.clustering.consensus import CONSENSUS
from crowdsweep_common.clustering.dbscan import DBSCAN
from crowdsweep_common.clustering.given import GIVEN
from crowdsweep_common.clustering.hdbscan import HDBSCAN
from crowdsweep_common.errors import require_choice

ALGORITHMS = {algorithm.name: algorithm for algorithm in (DBSCAN, HDBSCAN, CONSENSUS, GIVEN)}


def find_algorithm(name: str) -> Algorithm:
    require_choice("--algorithm", name, ALGORITHMS)
    return ALGORITHMS[name]
