"""Simulated counts of a crowd and an expert on every image, and how the interval of a total fares on samples."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from crowdsweep.store.draw import weights_by_count
from crowdsweep.totals.doubts import NOT_RANDOM, examine_sample
from crowdsweep.totals.estimator import Design, predict_unchecked
from crowdsweep.totals.sample import Survey, Tally

_IMAGES = 1000
MOSTLY_EMPTY = "90% empty"
LONG_TAIL = "a long tail of crowded images, ever more missed"


class Population(NamedTuple):
    # The crowd's counts under each setting, of shape (settings, images).
    crowd: np.ndarray
    expert: np.ndarray
    groups: np.ndarray

    @classmethod
    def of(cls, crowd, expert, groups=None):
        if groups is None:
            groups = np.zeros(len(expert), int)
        return cls(np.atleast_2d(crowd).astype(float), np.asarray(expert, float), groups)


def simulated_populations(seed=0):
    random = np.random.default_rng(seed)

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

    def flocks(share, typical, spread):
        return on_some(share, np.ceil(random.lognormal(np.log(typical), spread, _IMAGES)).astype(int))

    def overlooked(objects, share, strays):
        """The crowd all but misses whole flocks, the smaller the oftener, and sees some where there are none."""
        is_missed = random.random(_IMAGES) < share / (1 + objects / (4 * objects.mean()))
        false_flocks = on_some(strays, random.geometric(1 / (1 + objects.mean() / 2), _IMAGES))
        return seen(objects, np.where(is_missed, 0.1, 0.8), false_flocks, 0.25)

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
    populations[LONG_TAIL] = seen(sizes, 0.95 / (1 + sizes / 100), 0.2, 0.1)
    populations[MOSTLY_EMPTY] = seen(on_some(0.1, 1 + random.poisson(4, _IMAGES)), 0.8, 0.02)
    populations["flocks on half, some overlooked or imagined"] = overlooked(flocks(0.5, 4.5, 1.2), 0.25, 0.05)
    populations["small flocks, a third overlooked"] = overlooked(flocks(0.4, 2.7, 1), 0.4, 0)
    crowd = flocks(0.5, 2.7, 1.4)
    hidden = np.where(crowd < 2, on_some(0.12, random.geometric(0.1, _IMAGES)), 0)
    expert = random.poisson(1.1 * crowd * random.lognormal(0, 0.2, _IMAGES)) + hidden
    populations["flocks, and more on an eighth of the images that look empty"] = Population.of(crowd, expert)
    return populations


def survey_of(crowd, groups):
    """With the images named in their order."""
    names = tuple(f"{image:05}" for image in range(len(crowd)))
    group_names = [str(group) for group in range(groups.max() + 1)] if groups.any() else []
    return Survey(names, Tally.of(len(crowd), np.arange(len(crowd)), crowd), groups, group_names)


class Coverage(NamedTuple):
    # The share of intervals that hold the truth, for each group and last for the whole. It is the lower of the shares
    # among all the samples and among those that are not refused, so refusing cannot raise it.
    covered: np.ndarray
    # Than Student's interval from the expert's counts alone on as many evenly drawn images, by the mean widths.
    narrower: float
    # The mean half width, as a share of the total.
    width: float
    # The shares of samples that are refused for either reason, and for not being random, which they all are.
    refused: float
    false_alarms: float


def coverage(population, checks, samples, by_count=False):
    """Of several settings, each sample chooses that with the least squared error on its own images."""
    crowd, expert, groups = population
    images = len(expert)
    random = np.random.default_rng(0)
    folds = np.arange(checks) % 5
    surveys = [survey_of(counts, groups) for counts in crowd]
    weights = np.ones(images)
    if by_count:
        weights = weights_by_count(np.median(crowd, axis=0))

    hits = []
    widths = []
    widths_alone = []
    topics = []
    for _ in range(samples):
        checked = random.permutation(np.argsort(random.random(images) / weights)[:checks])
        errors = (crowd[:, checked] - expert[checked]) ** 2
        held_out = None
        if len(crowd) > 1:
            choices = np.array([errors[:, folds != fold].sum(axis=1).argmin() for fold in range(5)])
            held_out = crowd[choices[folds], checked]
        survey = surveys[errors.sum(axis=1).argmin()]
        design = Design.of(survey.counts, checked, groups, weights)
        findings = examine_sample(survey, design, survey.counts)
        topics.append([finding.topic for finding in findings if finding.severity == "doubt"])

        found, below, above = predict_unchecked(design, survey.counts, expert[checked], held_out)
        truth = design.sum_unchecked(expert)
        hits.append((found - below <= truth) & (truth <= found + above))
        widths.append(above[-1] + min(below[-1], found[-1]))
        spread = random.choice(expert, checks, replace=False).std(ddof=1)
        widths_alone.append(2 * stdtrit(checks - 1, 0.975) * spread * np.sqrt(images * (images - checks) / checks))

    is_refused = np.array([bool(each) for each in topics])
    return Coverage(
        covered=np.minimum(np.mean(hits, axis=0), np.array(hits)[~is_refused].mean(axis=0)),
        narrower=np.mean(widths_alone) / np.mean(widths),
        width=np.mean(widths) / 2 / expert.sum(),
        refused=is_refused.mean(),
        false_alarms=np.mean([NOT_RANDOM in each for each in topics]),
    )


class TiledSurvey(NamedTuple):
    crowd: pd.DataFrame
    experts: pd.DataFrame
    tiles: pd.DataFrame
    objects: int


def tiled_survey(across, step, box=0):
    """A simulated scene in square tiles of 200 pixels, whose corners are `step` apart. Its objects are points, or boxes
    of this size. The crowd's are merged already: on each tile it finds four in five, and adds a few."""
    random = np.random.default_rng(0)
    side = step * (across - 1) + 200
    cells = np.mgrid[: side // 50, : side // 50].reshape(2, -1).T
    is_held = random.random(len(cells)) < 0.4 * (1 + np.sin(cells[:, 0] / 5) * np.sin(cells[:, 1] / 7))
    # The grid keeps objects apart. Its offset lays some of them on the tiles' borders.
    places = (50 * cells[is_held] + random.uniform(-8, 8, (is_held.sum(), 2)) + [0, 25]).clip(1, side - 1)

    def drawn(name, user, centres):
        corners = centres[:, None] + [[-box / 2], [box / 2]]
        corners = corners[(corners[:, 0] < 200 - box / 5).all(axis=1) & (corners[:, 1] >= box / 5).all(axis=1)]
        corners = (corners + random.normal(0, 1, (len(corners), 1, 2))).clip(0, 200)
        marks = pd.DataFrame(corners.mean(axis=1), columns=["x", "y"])
        if box:
            marks[["width", "height"]] = corners[:, 1] - corners[:, 0]
        return marks.reindex(range(max(len(marks), 1))).assign(file_rad=name, user=user)

    tiles = []
    crowd = []
    experts = []
    for number, corner in enumerate(step * np.mgrid[:across, :across].reshape(2, -1).T):
        name = f"{number:04}"
        tiles.append((name, 200, 200, *corner, "lake", "west" if corner[0] < side / 2 else "east"))
        found = places[random.random(len(places)) < 0.8] - corner
        crowd.append(drawn(name, "crowd", np.vstack([found, random.uniform(0, 200, (random.poisson(0.3), 2))])))
        experts.append(drawn(name, "expert", places - corner))
    columns = ["file_rad", "width", "height", "left", "top", "scene", "shore"]
    return TiledSurvey(pd.concat(crowd), pd.concat(experts), pd.DataFrame(tiles, columns=columns), len(places))
