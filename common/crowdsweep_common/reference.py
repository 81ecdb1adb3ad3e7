"""The definitions, written plainly on NumPy and scikit-learn.

This is `--engine sklearn`, the oracle of the tests and the baseline of the benchmarks.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.errors import InputError
from crowdsweep_common.grid import SHAPE_WEIGHT
from crowdsweep_common.memory import require_matrix
from crowdsweep_common.scoring.aggregate import Sums

NOISE = -1
DEFAULT_MAX_DISTANCE = 100


def _as_points(points: ArrayLike) -> Floats:
    array = np.asarray(points, dtype=np.float64)
    if array.size and (array.ndim != 2 or array.shape[1] != 2):
        raise InputError(f"Points must have shape (n, 2); got {array.shape}.")
    if not np.isfinite(array).all():
        raise InputError("Points must be finite; got NaN or infinity.")
    return array.reshape(-1, 2)


def _distances(first: Floats, second: Floats, shape_weight: float = 1) -> Floats:
    squares = (shape_weight * (first[:, None, 0] - second[None, :, 0])) ** 2
    squares += ((2 - shape_weight) * (first[:, None, 1] - second[None, :, 1])) ** 2
    return np.sqrt(squares, out=squares)


def compute_custom_distance_matrix(points: ArrayLike, shape_weight: float) -> Floats:
    """The (n, n) distances `sqrt((w*dx)**2 + ((2-w)*dy)**2)` between points of shape (n, 2).

    >>> compute_custom_distance_matrix([(0, 0), (3, 4)], shape_weight=1).tolist()
    [[0.0, 5.0], [5.0, 0.0]]
    """
    SHAPE_WEIGHT.parse(shape_weight)
    marks = _as_points(points)
    require_matrix(len(marks))
    return _distances(marks, marks, float(shape_weight))


def dbscan_labels(points: Floats, min_samples: int, epsilon: float, shape_weight: float) -> Integers:
    from sklearn.cluster import DBSCAN

    if not len(points):
        return np.empty(0, np.int64)
    model = DBSCAN(eps=epsilon, min_samples=min_samples, metric="precomputed")
    return np.asarray(model.fit_predict(compute_custom_distance_matrix(points, shape_weight)))


def require_volunteers(labels: Integers, users: Integers, min_volunteers: float) -> Integers:
    """Clusters with too few distinct users become noise; the others close ranks."""
    clusters = np.unique(labels[labels != NOISE])
    kept = [cluster for cluster in clusters if len(set(users[labels == cluster])) >= min_volunteers]
    numbers = {cluster: number for number, cluster in enumerate(kept)}
    return np.array([numbers.get(label, NOISE) for label in labels], dtype=np.int64)


def get_cluster_centroids(points: ArrayLike, labels: ArrayLike) -> Floats:
    """The (clusters, 2) mean positions, by rising label. Label -1 is noise, which has none.

    >>> get_cluster_centroids([(0, 0), (2, 4), (9, 9)], [0, 0, -1]).tolist()
    [[1.0, 2.0]]
    """
    marks, clusters = _as_points(points), np.asarray(labels)
    if clusters.shape != (len(marks),):
        raise InputError(f"There are {len(marks)} points, but the labels have shape {clusters.shape}.")
    members = (marks[clusters == cluster] for cluster in np.unique(clusters[clusters != NOISE]))
    # cumsum adds in file order; sum is free to add in pairs.
    return np.array([group.cumsum(axis=0)[-1] / len(group) for group in members]).reshape(-1, 2)


def greedy_match(
    centroids: ArrayLike, expert_points: ArrayLike, max_distance: float = DEFAULT_MAX_DISTANCE
) -> tuple[list[tuple[int, int]], list[float]]:
    """The (centroid, expert) index pairs, closest first, and their distances.

    >>> greedy_match([(60, 0), (170, 0)], [(0, 0), (100, 0)])
    ([(0, 1)], [40.0])
    """
    first, second = _as_points(centroids), _as_points(expert_points)
    require_matrix(math.isqrt(len(first) * len(second)))
    distances = _distances(first, second)
    matches, match_distances = [], []
    for _ in range(min(distances.shape)):
        # argmin takes the first of equals: the lower cluster, then the earlier expert mark.
        centroid, expert = divmod(int(distances.argmin()), len(second))
        if distances[centroid, expert] > max_distance:
            break
        matches.append((centroid, expert))
        match_distances.append(float(distances[centroid, expert]))
        distances[centroid, :] = distances[:, expert] = np.inf
    return matches, match_distances


def compute_f1_score(n_clusters: int, n_experts: int, n_matches: int) -> float:
    """The harmonic mean of precision and recall; 0 when any count is 0."""
    if not (n_clusters and n_experts and n_matches):
        return 0.0
    precision, recall = n_matches / n_clusters, n_matches / n_experts
    return 2 * precision * recall / (precision + recall)


def compute_delta(match_distances: Sequence[float]) -> float:
    """The mean distance of the matched pairs; NaN when there are none."""
    return mean_in_order(match_distances)


def mean_in_order(values: Iterable[float]) -> float:
    """The mean of the values that are not NaN, added in order."""
    numbers = [value for value in values if not math.isnan(value)]
    return float(np.cumsum(numbers, dtype=np.float64)[-1] / len(numbers)) if numbers else math.nan


def _pair_f(points: Floats, labels: Integers, experts: Floats, max_distance: float) -> float:
    nearest = np.full(len(points), NOISE)
    if len(experts):
        distances = _distances(points, experts)
        nearest = np.where(distances.min(axis=1) <= max_distance, distances.argmin(axis=1), NOISE)

    def pairs(groups: Integers, noise: Flags) -> int:
        return int((np.unique(groups[~noise], return_counts=True)[1] ** 2).sum() + noise.sum())

    in_both = pairs(labels * len(experts) + nearest, (labels == NOISE) | (nearest == NOISE))
    in_first, in_second = (pairs(groups, groups == NOISE) - in_both for groups in (nearest, labels))
    return 2 * in_both / (2 * in_both + in_first + in_second)


def score_image(points: Floats, labels: Integers, experts: Floats, max_distance: float) -> Sums[float]:
    """What one image adds to the sums."""
    centroids = get_cluster_centroids(points, labels)
    matches, distances = greedy_match(centroids, experts, max_distance)
    return Sums(
        images=1,
        f1=compute_f1_score(len(centroids), len(experts), len(matches)),
        delta=compute_delta(distances) if matches else 0,
        images_with_matches=bool(matches),
        pair_f=_pair_f(points, labels, experts, max_distance) if len(points) else 0,
        images_with_marks=bool(len(points)),
        matches=len(matches),
        clusters=len(centroids),
        experts=len(experts),
    )
