"""An image's gain: the number of errors that one more viewer is expected to remove from its catalogue.

Two regressions learn how the groups of an image's first viewers turn out once everyone has looked: which groups last,
and how many objects nobody has marked yet. They are trained on the other folds of images. So a gain uses neither an
expert nor the image's own later viewers.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from crowdsweep_common.arrays import Floats, Integers, run_of_item, take_runs
from crowdsweep_common.clustering.consensus_learning import learn, obstacle
from crowdsweep_common.evaluator import Scorer, find_objects
from crowdsweep_common.grid import Combination
from crowdsweep_common.plan import Plan, Space
from crowdsweep_common.scoring.filters import FILTERS
from crowdsweep_common.scoring.objects import NOISE, Objects
from crowdsweep_common.scoring.sums import assign_folds
from crowdsweep_common.shapes.shape import MAX_COORDINATE, Shape
from crowdsweep_common.study.marks import UNKNOWN_USER, Marks, Viewers
from crowdsweep_common.study.study import Fitted, Study
from crowdsweep_common.study.turns import first_viewers, random_turns

# Raised whenever a change moves a stop or an order.
GAIN_VERSION = 1
# Gains are rounded, so that the last bits of a solver move no stop.
_DIGITS = 4
_SOLVER = {"solver": "newton-cholesky", "tol": 1e-8}

# A training example is one image with only some of its viewers. There are as many as images, within these bounds ...
_FEWEST_EXAMPLES = 300
_MOST_EXAMPLES = 3000
# ... but where images are crowded, only so many as hold these marks.
_MARKS_IN_EXAMPLES = 200_000
_FEWEST_CROWDED_EXAMPLES = 40

# An image's viewers are never worth less than this many average ones.
_LEAST_CROWD = 0.25


def own_setting(shape: Shape, plan: Plan, fitted: Fitted | None) -> Combination:
    """The setting that consensus takes when none is given."""
    return Space(plan.algorithm, shape).combination({}, fitted)


def as_reference(objects: Objects) -> Marks:
    """The objects as if an expert had marked them, so that other objects can be scored against them."""
    return replace(
        objects.marks,
        starts=objects.starts,
        geometry=objects.geometry,
        classes=objects.classes,
        users=np.full(len(objects), UNKNOWN_USER, np.int32),
        viewers=Viewers.unknown(len(objects.marks.names)),
        user_names=(),
        frames=None,
    )


def matching_by_radius(plan: Plan, radius: float) -> Plan:
    """How two of the crowd's own catalogues are matched, where the user's match distance is not to count."""
    return replace(plan, matching="greedy", max_distance=min(radius / 2, MAX_COORDINATE), min_iou=Plan.min_iou)


class _Features(NamedTuple):
    """What the regressions see: a row for each group, and one for each image."""

    of_groups: Floats
    of_images: Floats
    # What each image's viewers are worth, in average ones.
    crowd: Floats


class Forecaster:
    """Learns from some images, and then gives the gain of any others."""

    def __init__(self, training: Marks, plan: Plan) -> None:
        from sklearn.linear_model import LogisticRegression, PoissonRegressor

        self._plan = plan
        self._fitted = learn(training, plan.compiled)
        self._worth = self._fitted.weight / self._fitted.weight[training.viewers.users].mean()
        setting = own_setting(training.shape, plan, self._fitted)
        self._unfiltered = {name: value for name, value in setting.items() if name not in FILTERS}

        images, examples = _examples(training, np.random.default_rng(plan.seed))
        final = as_reference(find_objects(training, plan, self._fitted, setting)).take(images)
        groups = find_objects(examples, plan, self._fitted, self._unfiltered)
        scorer = Scorer(Study(examples, final), matching_by_radius(plan, setting["radius"]))
        group_of_object = scorer.match(groups).partners
        is_marked = group_of_object != NOISE
        image_of_object = final.image_of_mark()
        lasts = np.zeros(len(groups))
        lasts[(groups.starts[image_of_object] + group_of_object)[is_marked]] = 1
        unmarked = np.bincount(image_of_object[~is_marked], minlength=len(images))

        features = self._features(groups)
        self._lasting = _fit(LogisticRegression(**_SOLVER), features.of_groups, lasts)
        self._unmarked = _fit(PoissonRegressor(alpha=1 / len(images), **_SOLVER), features.of_images, unmarked)

    def gains(self, marks: Marks) -> Floats:
        """Errors fall about as 1 / crowd, so one more viewer removes 1 / (crowd + 1) of them."""
        groups = find_objects(marks, self._plan, self._fitted, self._unfiltered)
        features = self._features(groups)
        log_odds = features.of_groups @ self._lasting.coef_[0] + self._lasting.intercept_
        # A group is kept or dropped as is likelier. This is the chance of the other outcome.
        misjudged = (1 - np.tanh(np.abs(log_odds) / 2)) / 2
        unmarked = np.exp(features.of_images @ self._unmarked.coef_ + self._unmarked.intercept_)
        errors = np.bincount(groups.images, misjudged, len(marks.names)) + unmarked
        gains = errors / (features.crowd + 1)
        return np.array([float(f"{gain:.{_DIGITS}g}") for gain in gains.tolist()])

    def _features(self, groups: Objects) -> _Features:
        viewers = groups.marks.viewers
        images = len(viewers.counts)
        worth_of_listed = np.bincount(run_of_item(viewers.starts), self._worth[viewers.users], images)
        # Viewers who are only counted are taken as average.
        crowd = np.maximum(worth_of_listed + viewers.counts - np.diff(viewers.starts), _LEAST_CROWD)
        crowd_of_group = crowd[groups.images]
        of_groups = [
            np.log(crowd_of_group),
            np.log(groups.volunteers),
            groups.share,
            groups.share * np.sqrt(crowd_of_group),
        ]
        lone_groups = np.bincount(groups.images, groups.volunteers == 1, images)
        of_images = [np.log(crowd), np.log1p(lone_groups)]
        return _Features(np.column_stack(of_groups), np.column_stack(of_images), crowd)


def _examples(training: Marks, random: np.random.Generator) -> tuple[Integers, Marks]:
    """Some images, and their marks from fewer than all their viewers: as often from 1 or 2 as from 4 to 11."""
    wanted = np.clip(len(training.names), _FEWEST_EXAMPLES, _MOST_EXAMPLES)
    affordable = max(_MARKS_IN_EXAMPLES // training.sizes.mean(), _FEWEST_CROWDED_EXAMPLES)
    images = random.choice(np.flatnonzero(training.viewers.counts > 1), int(min(wanted, affordable)))
    whole = training.take(images)
    viewers = (whole.viewers.counts ** random.random(len(images))).astype(np.int64)
    return images, first_viewers(whole, random_turns(whole.viewers, random), viewers)


def _fit(regression: Any, features: Floats, outcomes: Floats | Integers) -> Any:
    """Two further rows keep the coefficients finite where all the outcomes are alike."""
    blank_rows = np.zeros((2, features.shape[1]))
    return regression.fit(np.vstack([features, blank_rows]), np.append(outcomes, [0, 1]))


class Gains:
    """Of all a study's images, each by the forecaster of its fold. NaN where the other folds have nothing to teach."""

    def __init__(self, marks: Marks, plan: Plan) -> None:
        self._marks = marks
        self._folds: list[tuple[Integers, Forecaster]] = []
        folds = assign_folds(Study(marks, marks), min(plan.folds, len(marks.names)), plan.seed)
        for fold in np.unique(folds):
            training = marks.take(np.flatnonzero(folds != fold))
            if len(training) and not obstacle(training):
                self._folds.append((np.flatnonzero(folds == fold), Forecaster(training, plan)))

    def now(self) -> Floats:
        """With all the viewers so far."""
        gains = np.full(len(self._marks.names), np.nan)
        for images, forecaster in self._folds:
            gains[images] = forecaster.gains(self._marks.take(images))
        return gains

    def after(self, turns: Integers, viewers: int) -> Floats:
        """Once so many have looked, for the images that have further viewers."""
        gains = np.full(len(self._marks.names), np.nan)
        everyone = self._marks.viewers
        for fold, forecaster in self._folds:
            images = fold[everyone.counts[fold] > viewers]
            if len(images):
                _, rows = take_runs(everyone.starts, images)
                gains[images] = forecaster.gains(first_viewers(self._marks.take(images), turns[rows], viewers))
        return gains
