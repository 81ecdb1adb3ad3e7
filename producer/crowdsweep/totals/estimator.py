"""What the expert would have counted on the unchecked images, from how the crowd's counts fare on the checked ones.

This is the ratio estimator, with corrections that are shrunk towards nothing: a ridge regression of what the ratio
leaves. Whatever the sample cannot tell of a correction widens the interval. The benchmark `coverage` measures it.
"""

from typing import NamedTuple

import numpy as np

from crowdsweep.sweeps.units import t_quantile
from crowdsweep_common.arrays import Floats, Integers

# Completes "The other images were predicted from the crowd's counts by ..." in the methods paragraph.
METHOD = (
    "a ratio estimator (Cochran 1977; Angelopoulos et al. 2023), with ridge corrections for a constant error on each "
    "image and for a ratio that changes with the count"
)
INTERVAL = (
    "uses Student's t and the residuals of the checked images, and allows for two miscounted objects that the sample "
    "may have missed, and for what it cannot tell of those corrections"
)

_FEWEST_FOR_A_RATIO = 5
# Before the sample is seen, the standard deviation of each correction, as a share of the count. The ratio changes
# with each doubling of the count by a steady trend, and by a step of its own.
_CONSTANT, _RATIO, _TREND, _STEP, _GROUP = 0.5, 0.5, 0.1, 0.1, 0.25
# A small sample often holds no miscount at all.
_UNSEEN_MISCOUNTS = 2
# An image that alone settles a correction has no residual, and is taken to be this share of its count out.
_UNSEEN_ERROR = 0.3
# An image's variance grows as its count, and from this count on as the square.
_CROWDED = 50
# Of freedom, for Student's t. Miscounts are so skewed that a large sample earns no more than this.
_DEGREES = 4, 15
_ROUNDS = 3


class Prediction(NamedTuple):
    """For the unchecked images of each group, and last for all of them."""

    objects: Floats
    # Half the width of the 95% interval.
    margins: Floats


def predict_unchecked(
    crowd: Floats, checked: Integers, expert: Floats, groups: Integers, held_out: Floats | None = None
) -> Prediction:
    """`crowd` and `groups` have an entry for each image, and `expert` one for each of the images `checked`.

    If the setting was tuned on those, `held_out` has the crowd's counts there under settings that were not.
    """
    found = _predict(crowd, checked, expert, groups)
    if held_out is None:
        return found
    # Tuning flatters the counts, but the held-out ones mix several settings. The truth lies between.
    untuned = crowd.copy()
    untuned[checked] = held_out
    between = (found.margins + _predict(untuned, checked, expert, groups).margins) / 2
    return found._replace(margins=np.maximum(found.margins, between))


def _predict(crowd: Floats, checked: Integers, expert: Floats, groups: Integers) -> Prediction:
    unchecked, seen = np.ones(len(crowd)), crowd[checked]
    unchecked[checked] = 0

    def rest(values: Floats) -> Floats:
        by_group = np.bincount(groups, values * unchecked)
        return np.append(by_group, by_group.sum())

    ratio = expert.sum() / seen.sum() if seen.sum() >= _FEWEST_FOR_A_RATIO else 1
    shared = max(ratio, 1) * _shared_corrections(crowd)
    exposure = max(ratio, 1) * (crowd + _GROUP * crowd.mean()) * bool(groups.any())
    members = np.eye(len(rest(crowd)) - 1)
    known = np.hstack([shared[:, checked].T, members[groups[checked]] * exposure[checked, None]])
    wanted = np.column_stack([*map(rest, shared), np.vstack([members, members.sum(axis=0)]) * rest(exposure)[:-1]])
    noise = _relative_variance(crowd, min(crowd.mean(), 3) + 0.05)

    fit = _fit(known, expert - ratio * seen, noise[checked], len(shared))
    weights = wanted @ fit.solution
    objects = np.maximum(ratio * rest(crowd) + weights @ (expert - ratio * seen), 0)
    objects[-1] = objects[:-1].sum()

    unseen = np.maximum(fit.variance * noise[checked], fit.leverage**3 * (_UNSEEN_ERROR * expert.clip(seen)) ** 2)
    variances = fit.residuals**2 * (1 + fit.leverage) + fit.leverage * unseen
    floor = max(_UNSEEN_MISCOUNTS, (_UNSEEN_ERROR * crowd.mean()) ** 2)
    variance = (
        weights**2 @ variances
        + floor * (rest(unchecked) / len(checked)) ** 2
        + ((weights @ known - wanted) ** 2) @ fit.priors
        + rest(noise) * (variances.sum() + floor) / noise[checked].sum()
    )
    return Prediction(objects, _t_quantiles(weights, seen) * np.sqrt(variance))


def _shared_corrections(crowd: Floats) -> Floats:
    """A row for each, with what one standard deviation of it adds to each image."""
    doublings = np.log2(np.maximum(crowd, 1))
    usual = (doublings * crowd).sum() / max(crowd.sum(), 1)
    steps = (_STEP * crowd * (doublings - step).clip(0, 1) for step in range(1, int(doublings.max()) + 1))
    constant = np.full(len(crowd), _CONSTANT * (crowd.mean() + 1))
    return np.array([constant, _RATIO * crowd, _TREND * crowd * (doublings - usual), *steps])


def _relative_variance(counts: Floats, when_empty: float) -> Floats:
    return (counts + when_empty) * (1 + counts / _CROWDED)


class _Fit(NamedTuple):
    # From the checked images' errors to the corrections.
    solution: Floats
    residuals: Floats
    leverage: Floats
    # Of an image whose relative variance is 1, and of each correction.
    variance: float
    priors: Floats


def _fit(known: Floats, errors: Floats, noise: Floats, shared: int) -> _Fit:
    """The columns after the `shared` ones are the groups'. Where they differ much, they are let differ more."""
    variance = ((errors**2).sum() + _UNSEEN_MISCOUNTS) / noise.sum()
    between = np.full(known.shape[1] - shared, _GROUP**2)
    for _ in range(_ROUNDS):
        priors = np.append(np.ones(shared), between)
        weighted = known.T / (variance * noise)
        solution = np.linalg.solve(weighted @ known + np.diag(1 / priors), weighted)
        corrections, shares = solution @ errors, known * solution.T
        residuals, leverage = errors - known @ corrections, shares.sum(axis=1)
        variance = ((residuals**2 / noise).sum() + _UNSEEN_MISCOUNTS / noise.mean()) / max((1 - leverage).sum(), 1)
        squares, learned = corrections[shared:] ** 2, shares[:, shared:].sum(axis=0)
        between = _GROUP**2 + np.maximum(squares.sum() / max(learned.sum(), 1), squares / learned.clip(0.25))
    return _Fit(solution, residuals, leverage, variance, priors)


def _t_quantiles(weights: Floats, seen: Floats) -> Floats:
    """For as many images as really carry each variance. Empty ones carry little."""
    parts = weights**2 * _relative_variance(seen, 0.1)
    degrees = parts.sum(axis=1) ** 2 / np.maximum((parts**2).sum(axis=1), np.finfo(float).tiny)
    degrees = degrees.clip(*_DEGREES).clip(max=max(len(seen) - 1, 1))
    return np.array([t_quantile(round(each) + 1) for each in degrees.tolist()])
