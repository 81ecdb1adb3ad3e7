"""What the expert would have counted on the unchecked images, from how the crowd's counts fare on the checked ones.

This is the ratio estimator, with corrections that are shrunk towards nothing: a ridge regression of what the ratio
leaves. Whatever the sample cannot tell widens the interval. That is mostly on its upper side, since a crowd can miss
any number of objects, but cannot invent more than it marked. docs/reference/totals.md gives the measured coverage.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from crowdsweep.store.draw import inclusion_chances
from crowdsweep_common.arrays import Flags, Floats, Integers

# These complete sentences of the methods paragraph.
METHOD = (
    "a ratio estimator (Cochran 1977; Angelopoulos et al. 2023), with ridge corrections for a constant error on each "
    "image and for a ratio that changes with the count"
)
INTERVAL = (
    "uses Student's t and the residuals of the checked images, and allows for miscounts that the sample may have "
    "missed, and for what it cannot tell of those corrections"
)

_FEWEST_FOR_A_RATIO = 5

# Before the sample is seen, the standard deviation of each correction, as a share of the count.
_CONSTANT_PRIOR = 0.5
_RATIO_PRIOR = 0.5
_TREND_PRIOR = 0.1
_STEP_PRIOR = 0.1
_DRAW_PRIOR = 0.25
_GROUP_PRIOR = 0.25
# The priors and the variance of the residuals depend on each other, and settle in so many rounds.
_ROUNDS = 3

# An image's variance grows as its count, and from this count on as the square.
_CROWDED = 50
# A small sample often holds no miscount at all, so this many are allowed for.
_UNSEEN_MISCOUNTS = 2
# An image that alone settles a correction has no residual, and is taken to be this share of its count out.
_UNSEEN_ERROR = 0.3
# At an odd site the crowd may miss this further share of its count, or add half as much.
_ODD_GROUP = 0.8
# On images more crowded than any that was checked, the crowd may miss a further share of its count: from the
# first of these on an empty image, to the second on a crowded one ...
_MISSED_BEYOND = (0.2, 0.5)
# ... and this many times the rise that the sample shows between its sparser and its most crowded images.
_MISSED_FOR_A_RISE = 4
_MOST_MISSED = 2
# A flock that the crowd overlooks is taken to be as large as the count at this quantile, less the median.
_FLOCK_QUANTILE = 7 / 8
# A draw by count is taken to hide so many of them, since an image that looks empty stands for two average ones.
_FLOCKS_OVERLOOKED = 3

# For Student's t. Miscounts are so skewed that a large sample earns no more than the most.
_FEWEST_DEGREES = 4
_MOST_DEGREES = 15


@dataclass(frozen=True, eq=False)
class Design:
    """Which images were checked, and how they were chosen."""

    # The places of the checked images among all.
    checked: Integers
    # Each image's group, from 0.
    groups: Integers
    # Each image's chance of being drawn was in proportion to this.
    weights: Floats
    # Whether each image is one of the most crowded, all of which are checked. Those need not have been drawn.
    is_census: Flags

    @classmethod
    def of(cls, crowd: Floats, checked: Integers, groups: Integers, weights: Floats) -> "Design":
        most_unchecked = np.delete(crowd, checked).max(initial=-1)
        return cls(checked, groups, weights, is_census=crowd > most_unchecked)

    @cached_property
    def group_count(self) -> int:
        return int(self.groups.max()) + 1

    @cached_property
    def is_unchecked(self) -> Flags:
        flags = np.ones(len(self.groups), bool)
        flags[self.checked] = False
        return flags

    @cached_property
    def chances(self) -> Floats:
        """Each image's chance of being checked."""
        drawn = len(self.checked) - int(self.is_census.sum())
        chances = np.ones(len(self.groups))
        chances[~self.is_census] = inclusion_chances(self.weights[~self.is_census], max(drawn, 1))
        return chances

    def sum_unchecked(self, values: Floats | float) -> Floats:
        """Over the unchecked images of each group, and last over all of them."""
        return _with_sum(np.asarray(np.bincount(self.groups, values * self.is_unchecked)))


class Prediction(NamedTuple):
    """For the unchecked images of each group, and last for all of them."""

    objects: Floats
    # How far the 95% interval reaches on either side.
    below: Floats
    above: Floats


def predict_unchecked(design: Design, crowd: Floats, expert: Floats, held_out: Floats | None = None) -> Prediction:
    """`crowd` has a count for each image, and `expert` one for each checked image.

    If the setting was tuned on those, `held_out` has the crowd's counts there under settings that were not.
    """
    if not design.is_unchecked.any():
        return Prediction(*np.zeros((3, design.group_count + 1)))
    tuned = _predict(design, crowd, expert)
    if held_out is None:
        return tuned
    # Tuning flatters the counts, but the held-out ones mix several settings. The truth lies between.
    untuned_crowd = crowd.copy()
    untuned_crowd[design.checked] = held_out
    untuned = _predict(design, untuned_crowd, expert)
    below = np.maximum(tuned.below, (tuned.below + untuned.below) / 2)
    above = np.maximum(tuned.above, (tuned.above + untuned.above) / 2)
    return Prediction(tuned.objects, below, above)


def _predict(design: Design, crowd: Floats, expert: Floats) -> Prediction:
    seen = crowd[design.checked]
    ratio = _ratio(seen, expert, design.chances[design.checked])
    errors = expert - ratio * seen
    # What the crowd's counts are worth in the expert's, for the size of whatever may go wrong.
    scale = max(ratio, 1)
    noise = _relative_variance(crowd, when_empty=min(crowd.mean(), 3) + 0.05)

    corrections = _corrections(design, crowd, scale)
    fit = _fit(corrections, errors, noise[design.checked])
    objects = np.maximum(ratio * design.sum_unchecked(crowd) + fit.influence @ errors, 0)
    objects[-1] = objects[:-1].sum()

    # Each checked image's variance: its residual or, as far as it has none, what is usual for such an image.
    usual = fit.variance * noise[design.checked]
    usual = np.maximum(usual, fit.leverage**3 * (_UNSEEN_ERROR * np.maximum(expert, seen)) ** 2)
    image_variances = fit.residuals**2 * (1 + fit.leverage) + fit.leverage * usual
    unseen_miscounts = max(_UNSEEN_MISCOUNTS, (_UNSEEN_ERROR * crowd.mean()) ** 2)

    of_the_sample = fit.influence**2 @ image_variances
    of_the_unchecked = (
        design.sum_unchecked(noise) * (image_variances.sum() + unseen_miscounts) / noise[design.checked].sum()
    )
    either_side = of_the_sample + of_the_unchecked + fit.prior_variance

    # One miscount in the sample would stand for so many in each group.
    stands_for = design.sum_unchecked(1.0) / len(design.checked)
    too_many = unseen_miscounts * (stands_for * _rarity_of_marked_images(design, crowd)) ** 2
    odd_group = scale * _odd_group(design, crowd)
    too_many += (odd_group / 2) ** 2
    too_few = unseen_miscounts * stands_for**2 + odd_group**2
    too_few += (scale * stands_for * _overlooked_flock(design, crowd)) ** 2
    too_few += (scale * _missed_beyond_the_sample(design, crowd, expert)) ** 2

    t = _t_quantiles(fit.influence, seen)
    below = t * np.sqrt(either_side + too_many)
    above = t * np.sqrt(either_side + too_few)
    shrinkage = _shrinkage(corrections, fit.residuals)
    return Prediction(objects, below + np.maximum(-shrinkage, 0), above + np.maximum(shrinkage, 0))


def _ratio(seen: Floats, expert: Floats, chances: Floats) -> float:
    """Of the expert's count to the crowd's. An image that was likelier to be drawn stands for fewer others."""
    if seen.sum() < _FEWEST_FOR_A_RATIO:
        return 1
    return float((expert / chances).sum() / (seen / chances).sum())


def _relative_variance(counts: Floats, when_empty: float) -> Floats:
    return (counts + when_empty) * (1 + counts / _CROWDED)


# The ridge regression.


@dataclass(frozen=True)
class _Corrections:
    """What a correction of size 1 would add to each checked image, and to each sum of unchecked ones."""

    # Those that all the groups share, each in units of its prior: (checked, corrections), (groups + 1, corrections).
    shared: Floats
    shared_unchecked: Floats
    # Each group's own ratio: (checked,) and (groups,), with the group of each checked image.
    own: Floats
    own_unchecked: Floats
    groups: Integers

    def sum_by_group(self, values: Floats) -> Floats:
        """Of a value, or a row of values, for each checked image."""
        sums = np.zeros((len(self.own_unchecked), *values.shape[1:]))
        np.add.at(sums, self.groups, values)
        return sums


def _corrections(design: Design, crowd: Floats, scale: float) -> _Corrections:
    doublings = np.log2(np.maximum(crowd, 1))
    usual_doublings = (doublings * crowd).sum() / max(crowd.sum(), 1)
    shared = [
        np.full(len(crowd), _CONSTANT_PRIOR * (crowd.mean() + 1)),
        _RATIO_PRIOR * crowd,
        _TREND_PRIOR * crowd * (doublings - usual_doublings),
    ]
    shared += [_STEP_PRIOR * crowd * (doublings - step).clip(0, 1) for step in range(1, int(doublings.max()) + 1)]
    if np.ptp(design.weights):
        # The draw went by other counts than these, if they were an older export's, or those of all classes together.
        drawn_by = crowd.mean() * (2 * design.weights / design.weights.mean() - 1)
        shared.append(_DRAW_PRIOR * (drawn_by - crowd))

    exposure = np.zeros(len(crowd))
    if design.group_count > 1:
        exposure = scale * (crowd + crowd.mean() / 4)
    return _Corrections(
        shared=scale * np.column_stack([values[design.checked] for values in shared]),
        shared_unchecked=scale * np.column_stack([design.sum_unchecked(values) for values in shared]),
        own=exposure[design.checked],
        own_unchecked=design.sum_unchecked(exposure)[:-1],
        groups=design.groups[design.checked],
    )


class _Ridge:
    """The regression, under a precision for each checked image and a prior variance for each group's ratio.

    No image is in two groups, so their block of the normal equations is diagonal. It is eliminated first, which makes
    a thousand groups cheap.
    """

    def __init__(self, corrections: _Corrections, precision: Floats, group_priors: Floats) -> None:
        self._corrections = corrections
        self._precision = precision
        own = corrections.own
        groups = corrections.groups
        self._group_precision = corrections.sum_by_group(precision * own**2) + 1 / group_priors
        # From each image's error to its group's ratio, were there no shared corrections.
        self._to_own = precision * own / self._group_precision[groups]
        # How much of each shared correction each group's ratio would take up.
        self._absorbed = corrections.sum_by_group(self._to_own[:, None] * corrections.shared)
        weighted = (corrections.shared - own[:, None] * self._absorbed[groups]).T * precision
        self._covariance = np.linalg.inv(weighted @ corrections.shared + np.eye(len(weighted)))
        self._to_shared = self._covariance @ weighted

    def solve(self, errors: Floats) -> tuple[Floats, Floats]:
        """The groups' ratios, and the residuals."""
        corrections = self._corrections
        shared = self._to_shared @ errors
        ratios = corrections.sum_by_group(self._to_own * errors) - self._absorbed @ shared
        return ratios, errors - corrections.shared @ shared - corrections.own * ratios[corrections.groups]

    def leverages(self) -> tuple[Floats, Floats]:
        """How far each image draws its own fitted value: through the shared corrections, and through its group's."""
        corrections = self._corrections
        taken_back = (self._absorbed[corrections.groups] * self._to_shared.T).sum(axis=1)
        return (corrections.shared * self._to_shared.T).sum(axis=1), corrections.own * (self._to_own - taken_back)

    def predictions(self) -> tuple[Floats, Floats]:
        """The `influence` and the `prior_variance` of a fit."""
        corrections = self._corrections
        exposures = corrections.own_unchecked
        wanted = corrections.shared_unchecked - _with_sum(exposures[:, None] * self._absorbed)
        influence = wanted @ self._to_shared
        direct = exposures[corrections.groups] * self._to_own
        influence[corrections.groups, np.arange(len(direct))] += direct
        influence[-1] += direct
        posterior = (wanted @ self._covariance * wanted).sum(axis=1) + _with_sum(exposures**2 / self._group_precision)
        return influence, np.maximum(posterior - influence**2 @ (1 / self._precision), 0)


def _with_sum(by_group: Floats) -> Floats:
    return np.concatenate([by_group, by_group.sum(axis=0, keepdims=True)])


class _Fit(NamedTuple):
    # What an error of 1 on each checked image adds to each predicted sum: (groups + 1, checked).
    influence: Floats
    residuals: Floats
    leverage: Floats
    # Of an image whose relative variance is 1.
    variance: float
    # Of each predicted sum, from what the sample leaves unknown of the corrections.
    prior_variance: Floats


def _fit(corrections: _Corrections, errors: Floats, noise: Floats) -> _Fit:
    """`noise` is each checked image's relative variance. Where the groups differ much, they are let differ more."""
    variance = ((errors**2).sum() + _UNSEEN_MISCOUNTS) / noise.sum()
    group_priors = np.full(len(corrections.own_unchecked), _GROUP_PRIOR**2)
    for _ in range(_ROUNDS):
        ridge = _Ridge(corrections, 1 / (variance * noise), group_priors)
        group_ratios, residuals = ridge.solve(errors)
        shared_leverage, own_leverage = ridge.leverages()
        leverage = shared_leverage + own_leverage

        degrees = max((1 - leverage).sum(), 1)
        variance = ((residuals**2 / noise).sum() + _UNSEEN_MISCOUNTS / noise.mean()) / degrees
        learned = corrections.sum_by_group(own_leverage)
        between_groups = (group_ratios**2).sum() / max(learned.sum(), 1)
        group_priors = _GROUP_PRIOR**2 + np.maximum(between_groups, group_ratios**2 / learned.clip(0.25))
    influence, prior_variance = ridge.predictions()
    return _Fit(influence, residuals, leverage, variance, prior_variance)


# What no residual shows.


def _odd_group(design: Design, crowd: Floats) -> Floats:
    """How far out each group may be, should it be unlike the rest. The whole has no such allowance."""
    if design.group_count == 1:
        return np.zeros(2)
    checked = np.bincount(design.groups[design.checked], minlength=design.group_count)
    return np.append(_ODD_GROUP * design.sum_unchecked(crowd)[:-1] / (1 + checked), 0)


def _shrinkage(corrections: _Corrections, residuals: Floats) -> Floats:
    """What each group would gain if it borrowed nothing from the others. Its interval reaches that much further."""
    exposures = corrections.sum_by_group(corrections.own)
    ratios = corrections.sum_by_group(residuals) / np.where(exposures > 0, exposures, np.inf)
    return np.append(ratios * corrections.own_unchecked, 0)


def _rarity_of_marked_images(design: Design, crowd: Floats) -> float:
    """How much less likely than the average the images that hold the crowd's objects were to be drawn."""
    if not crowd.any():
        return 1
    return float(np.average(design.weights.mean() / design.weights, weights=crowd))


def _overlooked_flock(design: Design, crowd: Floats) -> float:
    """A draw by count checks few of the images that look empty, so it may well hold none where the crowd was wrong."""
    median, large = np.quantile(crowd, [0.5, _FLOCK_QUANTILE])
    flock = max(large - median - np.sqrt(median) / 2, 0)  # Counts vary a little even where nothing flocks.
    # 0 in an even draw, and 1 where an empty image had half the average chance.
    neglect = design.weights.mean() / design.weights.min() - 1
    return float(_FLOCKS_OVERLOOKED * neglect * flock)


def _missed_beyond_the_sample(design: Design, crowd: Floats, expert: Floats) -> Floats:
    """People tire of a crowded image, so the ratio may climb steeply past the most crowded one that was checked."""
    seen = crowd[design.checked]
    is_crowded = seen > seen.max() / 2
    is_sparse = ~is_crowded & (seen > 0)

    def ratio_on(images: Flags) -> float:
        return float((expert[images].sum() + 10) / (seen[images].sum() + 10))  # A few objects show no rise.

    rise = max(ratio_on(is_crowded) / max(ratio_on(is_sparse), 1) - 1, 0)
    shares = np.interp(crowd, (0, _CROWDED), _MISSED_BEYOND) + _MISSED_FOR_A_RISE * rise
    return design.sum_unchecked(crowd * (crowd > seen.max()) * shares.clip(max=_MOST_MISSED))


def _t_quantiles(influence: Floats, seen: Floats) -> Floats:
    """For as many images as really carry each variance, after Satterthwaite. Empty ones carry little."""
    parts = influence**2 * _relative_variance(seen, when_empty=0.1)
    degrees = parts.sum(axis=1) ** 2 / np.maximum((parts**2).sum(axis=1), np.finfo(float).tiny)
    degrees = degrees.clip(_FEWEST_DEGREES, _MOST_DEGREES)
    return np.asarray(stdtrit(np.minimum(degrees, max(len(seen) - 1, 1)), 0.975))
