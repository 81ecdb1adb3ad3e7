"""The public reference functions: the scores of points under DBSCAN, step by step, on NumPy and scikit-learn."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from crowdsweep.reading.marks import read_marks
from crowdsweep.reading.options import ReadOptions
from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.clustering.dbscan import dbscan_labels
from crowdsweep_common.errors import InputError, name_some
from crowdsweep_common.grid import SHAPE_WEIGHT
from crowdsweep_common.memory import require_matrix
from crowdsweep_common.scoring.matching import DEFAULT_MAX_DISTANCE, match_greedily
from crowdsweep_common.scoring.objects import NOISE
from crowdsweep_common.scoring.scorer import f1_score, mean_in_order
from crowdsweep_common.shapes.point import POINT
from crowdsweep_common.shapes.shape import Members

if TYPE_CHECKING:
    import pandas as pd

_NO_POINTS = np.zeros((0, 2))


def _as_points(points: ArrayLike) -> Floats:
    array = np.asarray(points, dtype=np.float64)
    if array.size and (array.ndim != 2 or array.shape[1] != 2):
        raise InputError(f"Points must have shape (n, 2); got {array.shape}.")
    if not np.isfinite(array).all():
        raise InputError("Points must be finite; got NaN or infinity.")
    return array.reshape(-1, 2)


def compute_custom_distance_matrix(points: ArrayLike, shape_weight: float) -> Floats:
    """The distances `sqrt((w*dx)**2 + ((2-w)*dy)**2)` between points.

    Parameters
    ----------
    points : array of shape (n, 2)
    shape_weight : float
        w, above 0 and below 2.

    Returns
    -------
    array of shape (n, n)

    Examples
    --------
    >>> compute_custom_distance_matrix([(0, 0), (3, 4)], shape_weight=1).tolist()
    [[0.0, 5.0], [5.0, 0.0]]
    """
    SHAPE_WEIGHT.parse(shape_weight)
    marks = _as_points(points)
    require_matrix(len(marks))
    return POINT.distances(marks, marks, shape_weight=float(shape_weight))


def get_cluster_centroids(points: ArrayLike, labels: ArrayLike) -> Floats:
    """The mean position of each cluster.

    Parameters
    ----------
    points : array of shape (n, 2)
    labels : array of shape (n,)
        Each point's cluster. -1 is noise, which has no centroid.

    Returns
    -------
    array of shape (clusters, 2)
        By rising label.

    Examples
    --------
    >>> get_cluster_centroids([(0, 0), (2, 4), (9, 9)], [0, 0, -1]).tolist()
    [[1.0, 2.0]]
    """
    marks = _as_points(points)
    clusters = np.asarray(labels)
    if clusters.shape != (len(marks),):
        raise InputError(f"There are {len(marks)} points, but the labels have shape {clusters.shape}.")
    is_clustered = clusters != NOISE
    distinct, owners = np.unique(clusters[is_clustered], return_inverse=True)
    return POINT.mean(Members(marks[is_clustered], owners, len(distinct)))


def greedy_match(
    centroids: ArrayLike, expert_points: ArrayLike, max_distance: float = DEFAULT_MAX_DISTANCE
) -> tuple[list[tuple[int, int]], list[float]]:
    """Pair off the closest centroid and expert mark, then the closest of the rest.

    Parameters
    ----------
    centroids : array of shape (n, 2)
    expert_points : array of shape (m, 2)
    max_distance : float
        The longest match.

    Returns
    -------
    matches : list of (centroid, expert mark) positions
        Closest first.
    distances : list of float

    Examples
    --------
    >>> greedy_match([(60, 0), (170, 0)], [(0, 0), (100, 0)])
    ([(0, 1)], [40.0])
    """
    objects = _as_points(centroids)
    experts = _as_points(expert_points)
    require_matrix(math.isqrt(len(objects) * len(experts)))
    distances = POINT.distances(objects, experts)
    matches = match_greedily(distances, max_distance)
    return matches, [float(distances[pair]) for pair in matches]


def compute_f1_score(n_clusters: int, n_experts: int, n_matches: int) -> float:
    """The harmonic mean of precision and recall.

    Parameters
    ----------
    n_clusters, n_experts, n_matches : int
        One image's clusters, expert marks and matches.

    Returns
    -------
    float
        0 when any count is 0.

    Examples
    --------
    >>> compute_f1_score(n_clusters=2, n_experts=2, n_matches=1)
    0.5
    """
    return f1_score(n_clusters, n_experts, n_matches)


def compute_delta(match_distances: Sequence[float]) -> float:
    """The mean distance of the matched pairs.

    Parameters
    ----------
    match_distances : sequence of float

    Returns
    -------
    float
        NaN when there are none.

    Examples
    --------
    >>> compute_delta([3, 5])
    4.0
    """
    return mean_in_order(match_distances)


def _points_by_image(table: pd.DataFrame) -> dict[str, Floats]:
    if table.empty:
        return {}
    marks = read_marks(table, ReadOptions(pool_experts=True), of_experts=True).by_image()
    return {name: marks.of_image(image) for image, name in enumerate(marks.names)}


def _image_name(image_id: object) -> str:
    """The name that the reader gives a cell with this value."""
    import pandas as pd

    [name] = _points_by_image(pd.DataFrame({"file_rad": [image_id], "x": 0, "y": 0}))
    return name


def _score_image(
    image: str,
    volunteers: dict[str, Floats],
    experts: dict[str, Floats],
    min_samples: int,
    epsilon: float,
    shape_weight: float,
) -> tuple[float, float]:
    """Its F1 and delta. Either table may lack the image."""
    points = volunteers.get(image, _NO_POINTS)
    expert_points = experts.get(image, _NO_POINTS)
    require_matrix(len(points), image)
    labels: Integers = np.zeros(0, np.int64)
    if len(points):
        labels = dbscan_labels(compute_custom_distance_matrix(points, shape_weight), int(min_samples), epsilon)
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
    """Cluster one image's marks with DBSCAN, and score them.

    Parameters
    ----------
    image_id : str or number
        A value of `file_rad` in either table.
    citsci_df, expert_df : DataFrame
        With the columns `file_rad`, `x` and `y`. All the expert marks are taken as one expert's.
    min_samples, epsilon, shape_weight : number

    Returns
    -------
    F1, delta : float

    Examples
    --------
    >>> import pandas as pd
    >>> marks = pd.DataFrame({"file_rad": "a", "x": [0, 1, 2], "y": 0})
    >>> evaluate_image("a", marks, pd.DataFrame({"file_rad": ["a"], "x": 4, "y": 4}), 3, 2, 1)
    (1.0, 5.0)
    """
    volunteers = _points_by_image(citsci_df)
    experts = _points_by_image(expert_df)
    image = _image_name(image_id)
    names = experts | volunteers
    if image not in names:
        raise InputError(f"Neither table has the image {image_id!r}. They have {name_some(names, 3) or 'none'}.")
    return _score_image(image, volunteers, experts, min_samples, epsilon, shape_weight)


def evaluate_all_images(
    citsci_df: pd.DataFrame, expert_df: pd.DataFrame, min_samples: int, epsilon: float, shape_weight: float
) -> tuple[float, float]:
    """The means of `evaluate_image` over the images of the expert table.

    Parameters
    ----------
    citsci_df, expert_df, min_samples, epsilon, shape_weight
        As in `evaluate_image`.

    Returns
    -------
    F1, delta : float
        delta is the mean over the images that have a match.

    Examples
    --------
    >>> import pandas as pd
    >>> marks = pd.DataFrame({"file_rad": "a", "x": [0, 1, 2], "y": 0})
    >>> evaluate_all_images(marks, pd.DataFrame({"file_rad": ["a", "b"], "x": 4, "y": 4}), 3, 2, 1)
    (0.5, 5.0)
    """
    volunteers = _points_by_image(citsci_df)
    experts = _points_by_image(expert_df)
    scores = [_score_image(name, volunteers, experts, min_samples, epsilon, shape_weight) for name in experts]
    return mean_in_order(f1 for f1, _ in scores), mean_in_order(delta for _, delta in scores)


def evaluate_single_hyperparams(
    min_samples: int, epsilon: float, shape_weight: float, citsci_df: pd.DataFrame, expert_df: pd.DataFrame
) -> tuple[float, float, int, float, float]:
    """One row of a sweep's table, unrounded.

    Parameters
    ----------
    min_samples, epsilon, shape_weight, citsci_df, expert_df
        As in `evaluate_image`.

    Returns
    -------
    F1, delta, min_samples, epsilon, shape_weight

    Examples
    --------
    >>> import pandas as pd
    >>> marks = pd.DataFrame({"file_rad": "a", "x": [0, 1, 2], "y": 0})
    >>> evaluate_single_hyperparams(3, 2, 1, marks, pd.DataFrame({"file_rad": ["a"], "x": 4, "y": 4}))
    (1.0, 5.0, 3, 2, 1)
    """
    f1, delta = evaluate_all_images(citsci_df, expert_df, min_samples, epsilon, shape_weight)
    return f1, delta, min_samples, epsilon, shape_weight
