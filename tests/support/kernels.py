"""Compiles the kernels that the tests use, so that their many processes do not each do it. `make test` runs this."""

import logging
from concurrent.futures import ProcessPoolExecutor

import crowdsweep
from tests.support.drawings import drawn_study
from tests.support.studies import simulated

SETTINGS = [
    {"algorithm": "dbscan", "min_samples": 3, "epsilon": 0.5, "min_volunteers": 2},
    {"algorithm": "hdbscan", "min_samples": 3, "min_cluster_size": 3, "matching": "optimal"},
    {"algorithm": "consensus"},
]


def compile_for(shape):
    logging.disable()
    tables = drawn_study(shape, images=2) if shape == "polygon" else simulated(3, shape=shape, classes=2)
    for setting in SETTINGS:
        crowdsweep.evaluate(*tables, shape=shape, class_column="class", **setting)


if __name__ == "__main__":
    with ProcessPoolExecutor(2) as pool:
        list(pool.map(compile_for, ["point", "polygon", "box", "circle"]))
