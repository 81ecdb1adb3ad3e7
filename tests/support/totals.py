"""Simulated counts of a crowd and an expert on every image, and how the interval of a total fares on samples."""

from typing import NamedTuple

import numpy as np

from crowdsweep.sweeps.units import t_quantile
from crowdsweep.totals.estimator import predict_unchecked

_IMAGES = 1000
# The interval does not cover here: the images that matter most are rare, and the crowd misses most of their objects.
BEYOND_IT = "a long tail of crowded images, ever more missed"


class Population(NamedTuple):
    # The crowd's counts under each setting, of shape (settings, images).
    crowd: np.ndarray
    expert: np.ndarray
    groups: np.ndarray

    @classmethod
    def of(cls, crowd, expert, groups=None):
        expert = np.asarray(expert, float)
        return cls(np.atleast_2d(crowd).astype(float), expert, np.zeros(len(expert), int) if groups is None else groups)


def simulated_populations():
    random = np.random.default_rng(0)

    def seen(objects, found, strays, unevenness=0.0, groups=None):
        found = np.minimum(found * np.exp(random.normal(0, unevenness, _IMAGES)), 1)
        return Population.of(random.binomial(objects, found) + random.poisson(strays, _IMAGES), objects, groups)

    def on_some(share, counts):
        return np.where(random.random(_IMAGES) < share, counts, 0)

    def sites(*found):
        shares = 1 / np.arange(1, len(found) + 1)
        groups = random.choice(len(found), _IMAGES, p=shares / shares.sum())
        objects = random.poisson(random.uniform(3, 8, len(found))[groups])
        return seen(objects, np.array(found)[groups], 0.15, groups=groups)

    colonies = on_some(0.02, random.integers(100, 600, _IMAGES))
    others = random.poisson(2, _IMAGES)
    populations = {
        "97% empty": seen(on_some(0.03, 1 + random.poisson(4, _IMAGES)), 0.75, 0.01),
        "85% empty, the rest uneven": seen(on_some(0.15, random.geometric(0.15, _IMAGES)), 0.75, 0.03, 0.2),
        "2% huge colonies": seen(colonies + others, 0.75, 0.05, 0.25),
        "2% huge colonies, 40% missed there": seen(colonies + others, np.where(colonies, 0.6, 0.95), 0.1, 0.1),
        "6 sites, 40% to 95% found": sites(0.95, 0.9, 0.4, 0.8, 0.6, 0.95),
        "8 sites, the smallest with half missed": sites(*[0.95] * 7, 0.5),
    }
    sizes = np.rint(random.lognormal(1.5, 1.5, _IMAGES)).astype(int)
    return populations | {BEYOND_IT: seen(sizes, 0.95 / (1 + sizes / 100), 0.2, 0.1)}


class Coverage(NamedTuple):
    # For each group, and last for the whole.
    covered: np.ndarray
    # Than Student's interval from the expert's counts alone, by the mean widths.
    narrower: float


def coverage(population, checks, samples):
    """Of several settings, each sample chooses that with the least squared error on its own images."""
    crowd, expert, groups = population
    random, images, folds = np.random.default_rng(0), len(expert), np.arange(checks) % 5
    hits, width, alone = [], 0, 0
    for _ in range(samples):
        checked, held_out = random.choice(images, checks, replace=False), None
        errors = (crowd[:, checked] - expert[checked]) ** 2
        if len(crowd) > 1:
            choices = np.array([errors[:, folds != fold].sum(axis=1).argmin() for fold in range(5)])
            held_out = crowd[choices[folds], checked]
        best = crowd[errors.sum(axis=1).argmin()]
        found, margins = predict_unchecked(best, checked, expert[checked], groups, held_out)
        rest = np.bincount(np.delete(groups, checked), np.delete(expert, checked), len(found) - 1)
        hits.append(np.abs(found - np.append(rest, rest.sum())) <= margins)
        width += margins[-1] + min(margins[-1], found[-1])
        alone += 2 * t_quantile(checks) * expert[checked].std(ddof=1) * np.sqrt(images * (images - checks) / checks)
    return Coverage(np.mean(hits, axis=0), alone / width)
