"""scikit-learn's HDBSCAN on the weighted distance."""

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.clustering.algorithm import Algorithm
from crowdsweep_common.grid import MIN_SAMPLES, SHAPE_WEIGHT, Axis
from crowdsweep_common.reference import NOISE, compute_custom_distance_matrix

MIN_CLUSTER_SIZE = Axis("min_cluster_size", "The fewest marks in a cluster", whole=True, above=1)


def _cluster_image(points: Floats, min_cluster_size: int, min_samples: int, shape_weight: float) -> Integers:
    from sklearn import cluster

    if len(points) < max(min_cluster_size, min_samples):
        return np.full(len(points), NOISE)
    model = cluster.HDBSCAN(
        min_cluster_size=min_cluster_size,
        min_samples=min_samples,
        metric="precomputed",
        allow_single_cluster=True,  # Otherwise an image with one object is split or left as noise.
        copy=False,
    )
    return np.asarray(model.fit_predict(compute_custom_distance_matrix(points, shape_weight)))


HDBSCAN = Algorithm(
    name="hdbscan",
    citation="scikit-learn's HDBSCAN (Campello et al. 2013), allowing a single cluster",
    axes={MIN_CLUSTER_SIZE: "3:9", MIN_SAMPLES: "3:9", SHAPE_WEIGHT: "0.9:1.9:0.1"},
    cluster_image=_cluster_image,
)
