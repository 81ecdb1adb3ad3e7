"""An image's gain: the errors that one more viewer is expected to remove.

It comes from the image's viewers so far, and from what the other folds of images teach. No expert is near it.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from crowdsweep_common.arrays import Floats, Integers, run_of_item, take_runs
from crowdsweep_common.clustering.consensus_learning import learn, obstacle
from crowdsweep_common.clustering.labelling import fit
from crowdsweep_common.evaluator import Scorer, find_objects, make_objects
from crowdsweep_common.grid import Combination
from crowdsweep_common.plan import Plan, Space
from crowdsweep_common.scoring.filters import FILTERS
from crowdsweep_common.scoring.objects import NOISE, Objects
from crowdsweep_common.scoring.sums import assign_folds
from crowdsweep_common.shapes.shape import MAX_COORDINATE, Shape
from crowdsweep_common.study.marks import UNKNOWN_USER, Marks, Viewers
from crowdsweep_common.study.study import Fitted, Study
from crowdsweep_common.study.turns import first_viewers, random_turns

# What consensus makes of some marks by itself, as `apply` gives it.


def own_setting(shape: Shape, plan: Plan, fitted: Fitted | None) -> Combination:
    return Space(plan.algorithm, shape).combination({}, fitted)


def catalogue(marks: Marks, plan: Plan, images: tuple[str, ...] | None = None) -> Objects:
    """Fitted to all the marks, and found on these images. Where nobody can be compared, each mark is an object."""
    marks = _without_absent_users(marks)
    shown = marks if images is None or images == marks.names else marks.select(images)
    if obstacle(marks):
        return make_objects(shown, shown.within_image(np.arange(len(shown))), None, plan)
    fitted = fit(marks, plan)
    return find_objects(shown, plan, fitted, own_setting(marks.shape, plan, fitted))


def _without_absent_users(marks: Marks) -> Marks:
    """A table of just these rows would not name them."""
    present, viewers = np.unique(marks.viewers.users, return_inverse=True)
    return replace(
        marks,
        users=np.searchsorted(present, marks.users).astype(np.int32),
        viewers=replace(marks.viewers, users=viewers.astype(np.int32)),
        user_names=tuple(marks.user_names[user] for user in present.tolist()),
    )


def as_reference(objects: Objects) -> Marks:
    """The objects as if an expert had marked them."""
    marks = objects.marks
    users, viewers = np.full(len(objects), UNKNOWN_USER, np.int32), Viewers.unknown(len(marks.names))
    found = replace(marks, starts=objects.starts, geometry=objects.geometry, classes=objects.classes)
    return replace(found, users=users, viewers=viewers, user_names=())


# Raised whenever a change moves a stop or an order.
GAIN_VERSION = 1
_DIGITS = 4
# A lesson is one image with some of its viewers. There are about as many as teachers, and fewer where they are large.
_USUAL_LESSONS, _FEWEST_LESSONS, _MARKS_IN_LESSONS = (300, 3000), 40, 200_000
_LEAST_CROWD = 0.25
_SOLVER = {"solver": "newton-cholesky", "tol": 1e-8}


def same_thing(plan: Plan, radius: float) -> Plan:
    """How two of the crowd's own catalogues are matched, where the user's match is not to count."""
    return replace(plan, matching="greedy", max_distance=min(radius / 2, MAX_COORDINATE), min_iou=Plan.min_iou)


class Forecaster:
    """Learns from some images how the groups of the first viewers turn out once all have looked."""

    def __init__(self, teachers: Marks, plan: Plan) -> None:
        from sklearn.linear_model import LogisticRegression, PoissonRegressor

        self._plan, self._fitted = plan, learn(teachers, plan.compiled)
        self._worth = self._fitted.weight / self._fitted.weight[teachers.viewers.users].mean()
        setting = own_setting(teachers.shape, plan, self._fitted)
        self._grouping = {name: value for name, value in setting.items() if name not in FILTERS}

        images, lessons = _lessons(teachers, np.random.default_rng(plan.seed))
        final = as_reference(find_objects(teachers, plan, self._fitted, setting)).take(images)
        groups = find_objects(lessons, plan, self._fitted, self._grouping)
        partners = Scorer(Study(lessons, final), same_thing(plan, setting["radius"])).match(groups).partners
        found, image_of_object = partners != NOISE, final.image_of_mark()
        lasts = np.zeros(len(groups))
        lasts[(groups.starts[image_of_object] + partners)[found]] = 1
        unmarked = np.bincount(image_of_object[~found], minlength=len(images))
        of_groups, of_images, _ = self._describe(groups)
        self._lasting = _coefficients(LogisticRegression(**_SOLVER), of_groups, lasts)
        self._unmarked = _coefficients(PoissonRegressor(alpha=1 / len(images), **_SOLVER), of_images, unmarked)

    def _describe(self, groups: Objects) -> tuple[Floats, Floats, Floats]:
        """The features of the groups and of the images, and what each image's viewers are worth in average ones."""
        viewers = groups.marks.viewers
        listed = np.bincount(run_of_item(viewers.starts), self._worth[viewers.users], len(viewers.counts))
        crowd = np.maximum(listed + viewers.counts - np.diff(viewers.starts), _LEAST_CROWD)
        own, lone = crowd[groups.images], np.bincount(groups.images, groups.volunteers == 1, len(crowd))
        of_groups = np.log(own), np.log(groups.volunteers), groups.share, groups.share * np.sqrt(own)
        return np.column_stack(of_groups), np.column_stack([np.log(crowd), np.log1p(lone)]), crowd

    def gains(self, marks: Marks) -> Floats:
        """Errors fall about as 1 / crowd, so one more viewer removes 1 / (crowd + 1) of them."""
        groups = find_objects(marks, self._plan, self._fitted, self._grouping)
        of_groups, of_images, crowd = self._describe(groups)
        unlikelier = (1 - np.tanh(np.abs(of_groups @ self._lasting[1:] + self._lasting[0]) / 2)) / 2
        unmarked = np.exp(of_images @ self._unmarked[1:] + self._unmarked[0])
        gains = (np.bincount(groups.images, unlikelier, len(crowd)) + unmarked) / (crowd + 1)
        return np.array([float(f"{gain:.{_DIGITS}g}") for gain in gains.tolist()])


def _lessons(teachers: Marks, random: np.random.Generator) -> tuple[Integers, Marks]:
    """Each has fewer than all of its image's viewers: as often 1 or 2 as 4 to 11."""
    affordable = max(_MARKS_IN_LESSONS // teachers.sizes.mean(), _FEWEST_LESSONS)
    count = min(np.clip(len(teachers.names), *_USUAL_LESSONS), affordable)
    images = random.choice(np.flatnonzero(teachers.viewers.counts > 1), int(count))
    whole = teachers.take(images)
    kept = (whole.viewers.counts ** random.random(len(images))).astype(np.int64)
    return images, first_viewers(whole, random_turns(whole.viewers, random), kept)


def _coefficients(model: Any, features: Floats, outcomes: Floats | Integers) -> Floats:
    """The intercept, then the slopes. Two further rows keep them finite where all the outcomes are alike."""
    model.fit(np.vstack([features, np.zeros((2, features.shape[1]))]), np.append(outcomes, [0, 1]))
    return np.append(model.intercept_, model.coef_)


class Gains:
    """Of all a study's images, each under the forecaster of its fold. NaN where the other folds teach nothing."""

    def __init__(self, marks: Marks, plan: Plan) -> None:
        self._marks, self._folds = marks, list[tuple[Integers, Forecaster]]()
        folds = assign_folds(Study(marks, marks), min(plan.folds, len(marks.names)), plan.seed)
        for fold in np.unique(folds):
            teachers = marks.take(np.flatnonzero(folds != fold))
            if len(teachers) and not obstacle(teachers):
                self._folds.append((np.flatnonzero(folds == fold), Forecaster(teachers, plan)))

    def now(self) -> Floats:
        gains = np.full(len(self._marks.names), np.nan)
        for images, forecaster in self._folds:
            gains[images] = forecaster.gains(self._marks.take(images))
        return gains

    def after(self, turns: Integers, viewers: int) -> Floats:
        """Once so many have looked, for the images that have further viewers."""
        gains, everyone = np.full(len(self._marks.names), np.nan), self._marks.viewers
        for images, forecaster in self._folds:
            if len(images := images[everyone.counts[images] > viewers]):
                own_turns = turns[take_runs(everyone.starts, images)[1]]
                gains[images] = forecaster.gains(first_viewers(self._marks.take(images), own_turns, viewers))
        return gains
