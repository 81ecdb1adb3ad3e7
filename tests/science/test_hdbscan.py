import pandas as pd
from sklearn.cluster import HDBSCAN

import crowdsweep
from tests.support.studies import simulated, table


def test_hdbscan_is_scikit_learn_s_on_the_weighted_distance(tmp_path):
    volunteers, _ = simulated(images=1)
    settings = {"min_cluster_size": 5, "min_samples": 3}
    crowdsweep.apply(volunteers, algorithm="hdbscan", shape_weight=1.4, labels=tmp_path / "labels.csv", **settings)
    distances = crowdsweep.compute_custom_distance_matrix(volunteers[["x", "y"]], 1.4)
    expected = HDBSCAN(metric="precomputed", allow_single_cluster=True, copy=True, **settings).fit_predict(distances)
    assert pd.read_csv(tmp_path / "labels.csv").cluster.tolist() == expected.tolist()
    assert expected.max() > 0


def test_hdbscan_finds_a_lone_cluster_and_calls_too_few_marks_noise():
    marks = table(one=[0], few=[0, 1], lone=[0, 1, 2, 3], same=[5] * 4)
    catalogue = crowdsweep.apply(marks, algorithm="hdbscan", min_cluster_size=3, min_samples=2)
    assert catalogue.file_rad.tolist() == ["lone", "same"]
