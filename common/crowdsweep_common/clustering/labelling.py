"""Chooses how a study's marks get their labels: compiled, or image by image."""

from functools import partial

import numpy as np

from crowdsweep_common.arrays import Integers
from crowdsweep_common.clustering.algorithm import Algorithm, FastEngine, Labeller
from crowdsweep_common.clustering.registry import find_algorithm
from crowdsweep_common.errors import InputError, require_choice
from crowdsweep_common.grid import MIN_VOLUNTEERS, Combination, Ranges
from crowdsweep_common.memory import require_matrix
from crowdsweep_common.reference import require_volunteers
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.viewers import UNKNOWN_USER

ENGINES = ("fast", "sklearn")


def fast_engine(algorithm: str, engine: str) -> FastEngine | None:
    require_choice("--engine", engine, ENGINES)
    return find_algorithm(algorithm).fast_engine if engine == "fast" else None


def check_labelling(marks: Marks, algorithm: str, engine: str, ranges: Ranges) -> None:
    """Refuse what cannot be done, before any work starts."""
    if MIN_VOLUNTEERS.name in ranges and (unknown := int((marks.users == UNKNOWN_USER).sum())):
        raise InputError(
            f"--min-volunteers needs the user of every mark, and {unknown:,} of {len(marks.users):,} marks "
            "have none. Fill a `user` column, or name it with --user-column."
        )
    if compiled := fast_engine(algorithm, engine):
        compiled.check_memory(marks, ranges)
    else:
        largest = int(marks.sizes.argmax())
        require_matrix(int(marks.sizes[largest]), marks.names[largest])


def make_labeller(marks: Marks, algorithm: str, engine: str, ranges: Ranges) -> Labeller:
    check_labelling(marks, algorithm, engine, ranges)
    if compiled := fast_engine(algorithm, engine):
        return compiled.make_labeller(marks, ranges)
    return partial(_label_image_by_image, marks, find_algorithm(algorithm))


def _label_image_by_image(marks: Marks, algorithm: Algorithm, combination: Combination) -> Integers:
    parameters = dict(combination)
    min_volunteers = parameters.pop(MIN_VOLUNTEERS.name, 1)
    labels = np.empty(len(marks.xy), np.int32)
    for image in np.flatnonzero(marks.sizes).tolist():
        rows = marks.rows(image)
        labels[rows] = algorithm.cluster_image(marks.xy[rows], **parameters)
        if min_volunteers > 1:
            labels[rows] = require_volunteers(labels[rows], marks.users[rows], min_volunteers)
    return labels
