import tracemalloc

import numpy as np
import pandas as pd
import pytest

from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.study import read_study
from crowdsweep.sweeps import matches as experts
from crowdsweep.sweeps.matches import class_scores, confusion
from crowdsweep_common.evaluator import Scorer, make_objects
from crowdsweep_common.plan import Plan


def study_of(size, column):
    """Each mark has a class or a user of its own. Neighbours are 60 apart, and so within reach."""
    marks = pd.DataFrame({"file_rad": "a", "x": np.arange(size) * 60, "y": 0, column: np.arange(size)})
    return read_study(marks, marks, ReadOptions(class_column="class" if column == "class" else None))


def growth(work, size):
    """Of the peak of memory, for twice the size."""
    work(3)
    peaks = []
    for each in size, 2 * size:
        tracemalloc.start()
        work(each)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    return peaks[1] / peaks[0]


def test_the_scores_of_many_classes_need_no_square_table():
    def work(size):
        study = study_of(size, "class")
        objects = make_objects(study.volunteers, np.arange(size), None, Plan())
        assert class_scores(Scorer(study, Plan()), objects)["F1"] == [1] * size
        assert confusion(study, Plan(), objects, 2).amounts.tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 0]]

    assert growth(work, 1000) < 2.5


def test_the_pairs_of_many_experts_are_not_held_at_once(monkeypatch):
    def work(size):
        assert experts.expert_agreement(study_of(size, "user"), Plan()) == pytest.approx(2 / size)

    monkeypatch.setattr(experts, "_MARKS_AT_ONCE", 4000)
    assert growth(work, 100) < 2.5
