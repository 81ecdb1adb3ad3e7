"""What crowdsweep is measured against, each given every fair advantage."""

import os
from collections.abc import Callable

import joblib
import numpy as np

from benchmarks.measuring import seconds
from benchmarks.workloads import Workload
from crowdsweep import stepwise
from crowdsweep_common.arrays import Floats
from crowdsweep_common.clustering.dbscan import dbscan_labels
from crowdsweep_common.grid import Combination
from crowdsweep_common.study.study import Study

Images = list[tuple[Floats, Floats]]


def grouped(study: Study) -> Images:
    return [
        (study.volunteers.of_image(image), study.experts.of_image(image)) for image in range(len(study.experts.names))
    ]


def with_scikit_learn(images: Images, max_distance: float, combination: Combination) -> list[tuple[float, float]]:
    """The reference engine, spared pair_F."""
    scores = []
    for points, experts in images:
        matrix = stepwise.compute_custom_distance_matrix(points, combination["shape_weight"])
        labels = dbscan_labels(matrix, combination["min_samples"], combination["epsilon"]) if len(points) else []
        centroids = stepwise.get_cluster_centroids(points, labels)
        matches, distances = stepwise.greedy_match(centroids, experts, max_distance)
        f1 = stepwise.compute_f1_score(len(centroids), len(experts), len(matches))
        scores.append((f1, stepwise.compute_delta(distances)))
    return scores


def whole_grid_with_joblib(workload: Workload, sample: int) -> float:
    """Seconds on all cores, scaled up from a sample, and spared reading the files and starting the pool."""
    images = grouped(workload.study)
    task = joblib.delayed(with_scikit_learn)
    with joblib.Parallel(n_jobs=-1) as pool:

        def run(size: int) -> None:
            pool(task(images, workload.max_distance, combination) for combination in workload.sample(size))

        run(2 * joblib.cpu_count())
        return seconds(lambda: run(sample)) * len(workload.grid) / sample


def dbscan_package(study: Study) -> list[Callable[[Combination], object]]:
    """Labels alone, in two ways: a call for each image, and one call for all of them laid side by side."""
    os.environ["PARLAY_NUM_THREADS"] = "1"
    from dbscan import DBSCAN

    marks = study.volunteers
    spacing = 10 * np.ptp(marks.xy[:, 0]) + 1000
    side_by_side = marks.xy + np.outer(marks.image_of_mark(), (spacing, 0))
    each = [points for points, _ in grouped(study) if len(points)]

    def label(points: Floats, min_samples: int, epsilon: float, shape_weight: float) -> object:
        return DBSCAN(points * (shape_weight, 2 - shape_weight), eps=float(epsilon), min_samples=min_samples)

    return [
        lambda combination: [label(points, **combination) for points in each],
        lambda combination: label(side_by_side, **combination),
    ]
