"""Which image falls into which fold."""

import hashlib
from collections import Counter

import numpy as np

from crowdsweep_common.arrays import Integers
from crowdsweep_common.study.study import Study


def possible_folds(study: Study, wanted: int) -> int:
    """Groups are few by nature, so each becomes a fold if need be. Too few images give 1: no validation."""
    if len(study.experts.names) < wanted:
        return 1
    return min(wanted, len(set(study.groups or study.experts.names)))


def assign_folds(study: Study, wanted: int, seed: int) -> Integers:
    """Shuffle the groups (or lone images), and give each in turn to the smallest fold.

    The shuffle is a hash, which no version of any library can change: workers on different
    machines, and a folder resumed years later, must all find the same folds.
    """
    groups = study.groups or study.experts.names
    sizes = Counter(groups)
    filled = [0] * possible_folds(study, wanted)
    fold_of_group = {}
    for group in sorted(sizes, key=lambda name: hashlib.sha256(f"{seed}:{name}".encode()).digest()):
        fold_of_group[group] = smallest = filled.index(min(filled))
        filled[smallest] += sizes[group]
    return np.array([fold_of_group[group] for group in groups])
