"""Small studies for efforts, and what `apply` makes of their first viewers."""

import numpy as np
import pandas as pd

import crowdsweep
from tests.support.studies import simulated

OPTIONS = {"max_distance": 15, "orders": 1, "folds": 2, "jobs": 1}
FILES = "effort.csv", "stops.csv", "images.csv", "settled.txt", "effort.json"


def first_viewers(rows, most):
    """`most` is a number, or a Series with one for each image."""
    turns = rows.groupby("file_rad").user.transform(lambda users: pd.factorize(users)[0])
    return rows[turns < (rows.file_rad.map(most) if isinstance(most, pd.Series) else most)]


def small_study(images=8, viewers=5, **design):
    """In no order, and with a viewer who marked nothing. The expert has not seen the first image."""
    volunteers, experts = simulated(images, volunteers=24, **design)
    idle = volunteers[["file_rad"]].drop_duplicates().iloc[::2].assign(user=99)
    rows = pd.concat([first_viewers(volunteers, viewers), idle]).sample(frac=1, random_state=0)
    return rows.reset_index(drop=True), experts[experts.file_rad != experts.file_rad.iloc[0]]


def pooled_f1(objects, reference, **matching):
    """Each row of `objects` is taken as it is."""
    totals = crowdsweep.evaluate(objects, reference, min_samples=1, epsilon=1e-9, **matching).sum(numeric_only=True)
    return 2 * totals.matches / (totals.clusters + totals.experts)


def catalogue_of(rows, **options):
    lone = np.all(rows.dropna().groupby("file_rad").user.nunique() == 1)
    return rows.dropna() if lone else crowdsweep.apply(rows, algorithm="consensus", **options)


def files_of(folder, names=FILES):
    return {name: (folder / name).read_bytes() for name in names}
