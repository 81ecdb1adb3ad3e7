"""Simulated crowds of many kinds, on which consensus with no setting is held against a tuned DBSCAN."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

import crowdsweep

_SIDE = 1000
_BOX_IN_ERRORS = 14


@dataclass(frozen=True)
class Crowd:
    shape: str = "point"
    viewers: int = 7
    # On an image, on average.
    objects: float = 6
    # The standard deviation of a click on an object of the usual size.
    error: float = 3
    # The largest objects are so many times the size of the smallest, and are marked that much less exactly.
    size_range: float = 1
    # The chance of finding an object, and the stray marks that a viewer makes for each object.
    recall: float = 0.8
    strays: float = 0.1
    # The share of the volunteers who ignore the objects, and whether they all click about the image's middle.
    spammers: float = 0
    spam_clusters: bool = False
    # If above 0, each image has one object, and a viewer marks either it, with this chance, or one of three decoys.
    choosing: float = 0
    # The chance that a viewer marks an object twice.
    repeats: float = 0

    def simulate(self, seed=0, marks=6000):
        """The volunteers' table, with about so many marks, and the expert's."""
        random = np.random.default_rng(seed)
        pool = 4 * self.viewers
        is_spammer = np.arange(pool) < self.spammers * pool
        hands = random.lognormal(0, 0.25, pool)
        images = int(np.clip(marks / self.viewers / (1 if self.choosing else self.objects), 10, 400))
        drawn = []
        true = []
        for image in range(images):
            things = self._things(random, 4 if self.choosing else random.poisson(self.objects))
            real = things[:1] if self.choosing else things
            true += _rows(image, None, self._as_drawn(random, real, 0))
            for user in random.choice(pool, self.viewers, replace=False):
                meant = self._spam(random) if is_spammer[user] else self._seen(random, things)
                drawn += _rows(image, user, self._as_drawn(random, meant, hands[user]))
        columns = ["file_rad", "user", "x", "y", "width", "height"]
        unused = ["width", "height"] if self.shape == "point" else []
        volunteers = pd.DataFrame(drawn, columns=columns).drop(columns=unused)
        return volunteers, pd.DataFrame(true, columns=columns).drop(columns=["user", *unused])

    def _things(self, random, count):
        """Rows of x, y, and the error with which a thing is marked."""
        errors = self.error * self.size_range ** random.uniform(-0.5, 0.5, count)
        return np.column_stack([random.uniform(0, _SIDE, (count, 2)), errors])

    def _seen(self, random, things):
        if self.choosing:
            return things[[0 if random.random() < self.choosing else random.integers(1, 4)]]
        found = things[random.random(len(things)) < self.recall]
        again = found[random.random(len(found)) < self.repeats]
        return np.vstack([found, again, self._things(random, random.poisson(self.strays * self.objects))])

    def _spam(self, random):
        clicks = self._things(random, 1 + random.poisson(self.objects))
        if self.spam_clusters:
            clicks[:, :2] = random.normal(_SIDE / 2, 5 * self.error, (len(clicks), 2))
        return clicks

    def _as_drawn(self, random, things, hand):
        errors = things[:, 2:]
        exact = np.hstack([things[:, :2], _BOX_IN_ERRORS * errors, _BOX_IN_ERRORS * errors])
        marks = exact + hand * errors * random.normal(size=exact.shape)
        marks[:, 2:] = np.maximum(marks[:, 2:], 1)
        return marks.round(2)


def _rows(image, user, marks):
    """An image with no marks gets a blank row."""
    return [(image, user, *mark) for mark in marks.tolist()] or [(image, user, *[np.nan] * 4)]


class Contest(NamedTuple):
    """Pooled F1."""

    dbscan: float
    consensus: float
    # Whether `apply` refuses to hand over the catalogue of consensus.
    doubted: bool


def matching(crowd):
    if crowd.shape == "box":
        return {"shape": "box"}
    return {"max_distance": 4 * crowd.error * crowd.size_range**0.5}


def tuned_dbscan(crowd, tables):
    """Its score on held-out images."""
    sizes = np.unique(np.geomspace(1, crowd.viewers, 9).round()).astype(int).tolist()
    grid = {"min_samples": sizes, "epsilon": "0.2:0.9:0.1"}
    if crowd.shape == "point":
        epsilon = crowd.error * np.geomspace(0.7, 7 * crowd.size_range**0.5, 12)
        grid |= {"epsilon": epsilon.round(2).tolist(), "shape_weight": 1}
    result = crowdsweep.sweep(*tables, objective="pooled_F1", min_f1=0, jobs=1, **matching(crowd), **grid)
    return result.validation["held_out"]


def default_consensus(crowd, tables):
    totals = crowdsweep.evaluate(*tables, algorithm="consensus", **matching(crowd)).sum(numeric_only=True)
    return 2 * totals.matches / (totals.clusters + totals.experts)


def is_doubted(volunteers):
    try:
        crowdsweep.apply(volunteers)
    except crowdsweep.InputError:
        return True
    return False


def contest(crowd, seed=0):
    tables = crowd.simulate(seed)
    return Contest(tuned_dbscan(crowd, tables), default_consensus(crowd, tables), is_doubted(tables[0]))


# Each kind of crowd, in several degrees.
KINDS = {
    "Usual": [Crowd(viewers=viewers, shape=shape) for viewers in (3, 5, 10, 30) for shape in ("point", "box")],
    "Two viewers": [Crowd(viewers=2, recall=recall, strays=strays) for recall in (0.6, 0.95) for strays in (0.05, 0.5)],
    "Most objects missed": [
        Crowd(viewers=viewers, recall=recall, strays=strays)
        for viewers, recall in ((3, 0.4), (5, 0.3), (10, 0.2), (30, 0.15))
        for strays in (0.02, 0.2)
    ],
    "Many stray marks": [Crowd(viewers=viewers, strays=strays) for viewers in (3, 5, 15) for strays in (1, 4)],
    "One place chosen, and few agree": [
        Crowd(viewers=viewers, choosing=chance) for viewers in (3, 5, 10) for chance in (0.4, 0.6)
    ],
    "Dense": [
        Crowd(viewers=viewers, objects=objects, shape=shape)
        for viewers in (3, 10)
        for objects, shape in ((300, "point"), (2000, "point"), (200, "box"))
    ],
    "Sparse": [Crowd(viewers=viewers, objects=0.3, strays=strays) for viewers in (3, 10) for strays in (0.2, 2)],
    "Loose": [Crowd(viewers=viewers, objects=objects, error=25) for viewers in (3, 10) for objects in (1, 6)],
    "Objects of very unlike sizes": [
        Crowd(viewers=viewers, size_range=size_range, objects=3, shape=shape)
        for viewers in (3, 10)
        for size_range, shape in ((10, "point"), (50, "point"), (50, "box"))
    ],
    "Spammers at random": [Crowd(viewers=viewers, spammers=share) for viewers in (5, 15) for share in (0.3, 0.6)],
    "Spammers who cluster": [
        Crowd(viewers=viewers, spammers=share, spam_clusters=True, objects=objects)
        for viewers in (5, 15)
        for share in (0.2, 0.4)
        for objects in (1, 6)
    ],
    "Objects marked twice": [Crowd(viewers=viewers, repeats=chance) for viewers in (3, 10) for chance in (0.1, 0.4)],
}
