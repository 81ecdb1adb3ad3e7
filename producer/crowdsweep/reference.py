"""The public reference functions that take tables."""

import numpy as np
import pandas as pd

from crowdsweep.reading.marks import read_marks
from crowdsweep_common.arrays import Floats
from crowdsweep_common.memory import require_matrix
from crowdsweep_common.reference import (
    compute_delta,
    compute_f1_score,
    dbscan_labels,
    get_cluster_centroids,
    greedy_match,
    mean_in_order,
)


def _points_by_image(table: pd.DataFrame) -> dict[str, Floats]:
    if table.empty:
        return {}
    marks = read_marks(table).by_image()
    return {name: marks.of_image(image) for image, name in enumerate(marks.names)}


def _f1_and_delta(
    image: str, volunteers: dict[str, Floats], experts: dict[str, Floats], *parameters: float
) -> tuple[float, float]:
    points, expert_points = (marks.get(image, np.empty((0, 2))) for marks in (volunteers, experts))
    require_matrix(len(points), image)
    min_samples, epsilon, shape_weight = parameters
    labels = dbscan_labels(points, int(min_samples), epsilon, shape_weight)
    centroids = get_cluster_centroids(points, labels)
    matches, distances = greedy_match(centroids, expert_points)
    return compute_f1_score(len(centroids), len(expert_points), len(matches)), compute_delta(distances)


def evaluate_image(
    image_id: object,
    citsci_df: pd.DataFrame,
    expert_df: pd.DataFrame,
    min_samples: int,
    epsilon: float,
    shape_weight: float,
) -> tuple[float, float]:
    """(F1, delta) of one image. Both tables have the columns `file_rad`, `x` and `y`."""
    volunteers, experts = _points_by_image(citsci_df), _points_by_image(expert_df)
    return _f1_and_delta(str(image_id), volunteers, experts, min_samples, epsilon, shape_weight)


def evaluate_all_images(
    citsci_df: pd.DataFrame, expert_df: pd.DataFrame, min_samples: int, epsilon: float, shape_weight: float
) -> tuple[float, float]:
    """The mean (F1, delta) over the images of the expert table."""
    volunteers, experts = _points_by_image(citsci_df), _points_by_image(expert_df)
    scores = [_f1_and_delta(name, volunteers, experts, min_samples, epsilon, shape_weight) for name in experts]
    return mean_in_order(f1 for f1, _ in scores), mean_in_order(delta for _, delta in scores)


def evaluate_single_hyperparams(
    min_samples: int, epsilon: float, shape_weight: float, citsci_df: pd.DataFrame, expert_df: pd.DataFrame
) -> tuple[float, float, int, float, float]:
    """One row of the final table, unrounded: (F1, delta, min_samples, epsilon, shape_weight)."""
    f1, delta = evaluate_all_images(citsci_df, expert_df, min_samples, epsilon, shape_weight)
    return f1, delta, min_samples, epsilon, shape_weight
