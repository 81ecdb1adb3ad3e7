"""HDBSCAN is scikit-learn's, on the shape's distance."""

from dataclasses import replace

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.axes import MIN_SAMPLES, SHAPE_WEIGHT, Axis
from crowdsweep_common.clustering.algorithm import NOISE, Algorithm, on_distances
from crowdsweep_common.geometry.shapes import BOX, CIRCLE, POINT

MIN_CLUSTER_SIZE = Axis("min_cluster_size", "The fewest marks in a cluster", "3:9", whole=True, above=1)
_FOR_OVERLAPS = MIN_CLUSTER_SIZE, replace(MIN_SAMPLES, default="2:6")


def _cluster_image(distances: Floats, min_cluster_size: int, min_samples: int) -> Integers:
    from sklearn import cluster

    if len(distances) < max(min_cluster_size, min_samples):
        return np.full(len(distances), NOISE)
    model = cluster.HDBSCAN(
        min_cluster_size=min_cluster_size,
        min_samples=min_samples,
        metric="precomputed",
        allow_single_cluster=True,  # Otherwise an image with one object is split or left as noise.
        copy=False,
    )
    return np.asarray(model.fit_predict(distances))


HDBSCAN = Algorithm(
    name="hdbscan",
    title="HDBSCAN",
    method="scikit-learn's HDBSCAN (Campello et al. 2013), allowing a single cluster",
    axes={POINT: (MIN_CLUSTER_SIZE, MIN_SAMPLES, SHAPE_WEIGHT), BOX: _FOR_OVERLAPS, CIRCLE: _FOR_OVERLAPS},
    prepare=on_distances(_cluster_image),
)
