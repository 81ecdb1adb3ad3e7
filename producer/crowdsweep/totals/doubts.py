"""Reasons to believe that a total's interval does not hold what it should.

Two are doubts, which stop the command: the sample is plainly not random, or it says too little of the images that
hold the objects. The rest are warnings, as the data cannot tell whether they matter.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, bdtrc

from crowdsweep.store.draw import Draw, inclusion_chances
from crowdsweep.store.review_folder import ReviewFolder
from crowdsweep.totals.estimator import Design
from crowdsweep.totals.sample import Sample, Survey, Tally
from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.errors import counted, name_some
from crowdsweep_common.findings import Finding, Severity, doubt, warn
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.study import Study

# The topic of a finding after which the sample may not be called random.
NOT_RANDOM = "not random"

FEWEST_CHECKED = 20
# At most these shares of truly random samples are stopped, and are warned of.
_FALSE_DOUBTS = 0.0001
_FALSE_WARNINGS = 0.005
# The most crowded images may be checked on purpose, if at least so many others are drawn.
_FEWEST_DRAWN = 10
# Where this share of the images had no chance of being checked, the others do not speak for them.
_MANY_LEFT_OUT = 0.2
# An image is beyond the sample if it has over this many times the objects of any checked one.
_BEYOND = 3
# The sample says too little if most of the objects are beyond it, and they are at least so many.
_FEWEST_BEYOND = 20
# A table may have left out its empty images if a random sample would hold this many ...
_EXPECTED_EMPTY = 3
# ... or if this share of its images are one object short of empty.
_NEARLY_EMPTY = 0.25
_FAR_APART = 5
# An expert who finds nothing where the crowd has so many objects may have signed off too soon.
_MANY_ON_AN_EMPTY_IMAGE = 10
# For each checked image, a review may pass over this many.
_FEW_PASSED_OVER = 0.1


def examine_sample(survey: Survey, design: Design, marks: Integers, judged: Collection[str] = ()) -> list[Finding]:
    """The sample's doubts, and a warning if it is merely odd. None of them has been said.

    `marks` is the number of the volunteers' marks on each image, and `judged` names the images with verdicts.
    """
    if not design.is_unchecked.any():
        return []
    doubts = list(_of_crowded_images(survey, design))
    oddity = _oddity(survey, design, marks, judged)
    if oddity.chance > _FALSE_WARNINGS:
        return doubts
    text = f"The checked images do not look like a random sample: {oddity.evidence}. {oddity.remedy}"
    is_checked = ~design.is_unchecked
    # Then the total is mostly counted, and only its smaller part is predicted.
    mostly_checked = is_checked.mean() > 0.5 and survey.counts[is_checked].sum() >= survey.counts.sum() / 2
    if oddity.chance > _FALSE_DOUBTS or mostly_checked:
        return [Finding(Severity.WARNING, text, NOT_RANDOM), *doubts]
    return [doubt(text, NOT_RANDOM), *doubts]


# Is the sample random?


class _Oddity(NamedTuple):
    """The way in which a sample is least like a random one."""

    # That a random sample would be as odd in some way.
    chance: float
    evidence: str
    remedy: str


class _Kinds(NamedTuple):
    """A way to sort the images."""

    # Each image's place in `words`, or any later place for the images of no kind.
    of_image: Integers | Flags
    # Each completes "... of the checked images".
    words: Sequence[str]
    remedy: str = (
        "The crowd may do better or worse on the others. Have the expert check images chosen at random, as `review` "
        "does, and keep those that are empty. If these come from a review, give its folder."
    )


def _oddity(survey: Survey, design: Design, marks: Integers, judged: Collection[str]) -> _Oddity:
    """Under whichever fair way of drawing the sample explains it best."""
    sortings = list(_sortings(survey, marks, judged))
    oddities = []
    for drawn, chances in _fair_draws(design):
        oddities.append(_test(sortings, drawn, chances))
        if oddities[-1].chance > _FALSE_WARNINGS:
            break
    return oddities[0]._replace(chance=max(each.chance for each in oddities))


def _fair_draws(design: Design) -> Iterator[tuple[Integers, Floats]]:
    """For each way of drawing that the estimator allows for: the images that were drawn, and every image's chance."""
    yield design.checked, inclusion_chances(design.weights, len(design.checked))

    # The most crowded images were checked on purpose, and the others were drawn.
    drawn = design.checked[~design.is_census[design.checked]]
    if len(drawn) < _FEWEST_DRAWN:
        return
    chances = np.where(design.is_census, 0, design.chances)
    yield drawn, chances

    # So many were drawn from each group.
    drawn_in_group = np.bincount(design.groups[drawn], minlength=design.group_count)[design.groups]
    if np.mean(drawn_in_group == 0) < _MANY_LEFT_OUT:
        expected_in_group = np.bincount(design.groups, chances)[design.groups]
        yield drawn, chances * drawn_in_group / np.maximum(expected_in_group, np.finfo(float).tiny)


def _sortings(survey: Survey, marks: Integers, judged: Collection[str]) -> Iterator[_Kinds]:
    for noun, counts in ("object", survey.counts), ("mark", marks):
        quantiles = np.quantile(counts, [0.05, 0.25, 0.5, 0.75, 0.9], method="lower")
        for most in np.unique([0, *quantiles]):
            yield _Kinds(counts <= most, [f"have more than {counted(int(most), noun)} of the crowd's"])
    yield _Kinds(survey.groups, [f"are in the group {name!r}" for name in survey.group_names])
    quarters = 4 * np.arange(len(survey.names)) // len(survey.names)
    yield _Kinds(quarters, [f"are in the {which} quarter by name" for which in ("first", "second", "third", "last")])
    if judged:
        lacks_verdicts = np.array([name not in judged for name in survey.names])
        remedy = "The crowd then looks better there than it is on the others. Leave out --corrections."
        yield _Kinds(lacks_verdicts, ["have verdicts in the corrections"], remedy)


def _test(sortings: Sequence[_Kinds], drawn: Integers, chances: Floats) -> _Oddity:
    """Binomial tests of how many drawn images are of each kind. They err on the safe side without replacement."""
    size = len(drawn)
    tests = sum(len(kinds.words) for kinds in sortings)
    oddities = []
    for kinds in sortings:
        count = len(kinds.words)
        if not count:
            continue
        found = np.bincount(kinds.of_image[drawn], minlength=count)[:count]
        shares = np.bincount(kinds.of_image, chances, minlength=count)[:count] / chances.sum()
        shares = shares.clip(0, 1)
        tails = np.minimum(bdtr(found, size, shares), bdtrc(found - 1, size, shares))
        worst = tails.argmin()
        evidence = (
            f"{found[worst]:,} of the {size:,} {kinds.words[worst]}, where about {shares[worst] * size:,.0f} would "
            "by chance"
        )
        oddities.append(_Oddity(2 * tests * tails[worst], evidence, kinds.remedy))
    return min(oddities, key=lambda oddity: oddity.chance)


# Does it speak for the images that hold the objects?


def _of_crowded_images(survey: Survey, design: Design) -> Iterator[Finding]:
    crowd = survey.counts
    most = int(crowd[design.checked].max())
    beyond = np.flatnonzero(crowd > _BEYOND * most)
    objects = crowd[beyond].sum()
    if objects < _FEWEST_BEYOND or objects <= crowd.sum() / 2:
        return
    names = [survey.names[image] for image in beyond[np.argsort(-crowd[beyond], kind="stable")]]
    yield doubt(
        f"The sample says too little of the images that hold the objects: {objects / crowd.sum():.0%} of the crowd's "
        f"are on {counted(len(names), 'image')} far more crowded than any that is checked, where the most is "
        f"{most:,}. Have the expert check the most crowded too, in this order: {name_some(names, 5)}."
    )


def examine_draw(review: ReviewFolder, draw: Draw, sample: Sample) -> list[Finding]:
    """Whether a review's sign-offs follow its order. Gives the doubts, which have not been said."""
    if sample.is_complete:
        return []
    survey = sample.survey
    is_new = draw.weights_of(survey.names) == 0
    if is_new.mean() > _MANY_LEFT_OUT:
        text = (
            f"{is_new.sum():,} of the {len(is_new):,} images came after the review's last export, so none of those "
            f"could be checked. Resume the review in {review.path} on this table, and sign off the images that it "
            "offers first."
        )
        return [doubt(text, NOT_RANDOM)]
    signed_off = set(sample.study.experts.names)
    passed_over = draw.including(survey.names, survey.counts).passed_over(survey.names, signed_off)
    if len(passed_over) > _FEW_PASSED_OVER * len(signed_off):
        warn(
            f"The review passed over {counted(len(passed_over), 'image')} of its random order: "
            f"{name_some(passed_over, 3)}. They had no picture, were skipped, or came with a newer export. Unless that "
            "was by chance, the checked images are no fair sample. Sign those off too, with any missing pictures added."
        )
    return []


# Warnings.


def warn_of_review(review: ReviewFolder, checked: Collection[str]) -> None:
    """Of how these images were signed off."""
    record = review.read_record()
    led = set(record.led).intersection(checked)
    if led:
        warn(
            f"{len(led):,} of the {counted(len(checked), 'checked image')} began from the crowd's objects when they "
            "were signed off. What the crowd missed is then easily missed again, which pulls the total towards the "
            "crowd's. For a fair sample, review them blind."
        )
    changed = sorted(set(review.changed_since_sign_off(record)).intersection(checked))
    if changed:
        warn(
            f"{counted(len(changed), 'image')} changed after being signed off: {name_some(changed, 3)}. The total "
            "counts what was signed off. To count the changes, sign off again in the review's Mark view."
        )


def warn_of_sample(sample: Sample, given: Study) -> None:
    """`given` has all the expert's images, whether or not a volunteer saw them."""
    checked = set(sample.study.experts.names)
    unseen = [name for name in given.experts.names if name not in checked]
    if unseen:
        warn(
            f"The expert's images that no volunteer saw are left out: {len(unseen):,} ({name_some(unseen, 3)}). "
            "If they were seen and nothing was marked, the total is too low: give every such image a blank row in the "
            "volunteers' table, checked or not."
        )
    _warn_of_unmarked_images(sample)
    if sample.is_complete:
        return
    _warn_of_the_size(sample)
    _warn_of_the_gap(sample)
    _warn_of_empty_images(sample, Tally.of_experts(given).on_each())
    _warn_of_the_experts_own_marks(sample.study.aligned)


def _warn_of_unmarked_images(sample: Sample) -> None:
    checked = sample.design.checked
    is_odd = (sample.expert.on_each() == 0) & (sample.survey.counts[checked] >= _MANY_ON_AN_EMPTY_IMAGE)
    names = [sample.survey.names[image] for image in checked[is_odd]]
    if names:
        warn(
            f"The expert has no object on {counted(len(names), 'image')} where the crowd has "
            f"{_MANY_ON_AN_EMPTY_IMAGE} or more: {name_some(names, 3)}. If that was a slip, the total is too low."
        )


def _warn_of_the_size(sample: Sample) -> None:
    survey = sample.survey
    checked = sample.design.checked
    if len(checked) < FEWEST_CHECKED:
        warn(
            f"Too few images are checked to trust the interval: {len(checked):,}, where it needs {FEWEST_CHECKED}. "
            "Have the expert check more, chosen at random."
        )
    unchecked = [survey.group_names[group] for group in np.setdiff1d(survey.groups, survey.groups[checked])]
    if unchecked:
        warn(
            f"No image is checked in {counted(len(unchecked), 'group')}: {name_some(unchecked)}. Such a total rests on "
            "the other groups, and its interval fails if the crowd does very differently there."
        )


def _warn_of_the_gap(sample: Sample) -> None:
    crowd = round(sample.survey.counts[sample.design.checked].sum())
    expert = round(sample.expert.on_each().sum())
    if max(crowd, expert) > _FAR_APART * (min(crowd, expert) + 1):
        warn(
            f"On the checked images the crowd has {counted(crowd, 'object')} and the expert {expert:,}. So wide a gap "
            "is more likely a mistake than a bias: check the setting, and that both count the same thing."
        )


def _warn_of_empty_images(sample: Sample, expert: Floats) -> None:
    """The volunteers' table may lack its empty images too, so the crowd's counts do not always show it."""
    if not expert.all():
        return
    is_empty = sample.survey.counts == 0
    expected = sample.design.chances[is_empty].sum()
    are_missing = expected >= max(_EXPECTED_EMPTY, 2 * is_empty[sample.design.checked].sum())
    if are_missing or _NEARLY_EMPTY <= np.mean(expert <= 1) < 1:
        warn(
            "The expert's table has no empty image, though many images have one object or none. If it leaves out "
            "those that the expert found empty, the total is too high. Give each a blank row, or a count of 0."
        )


def _warn_of_the_experts_own_marks(study: Study) -> None:
    in_both = sorted({name for _, name in _views(study.volunteers) & _views(study.experts)})
    if in_both:
        sign = f"both tables name {name_some(in_both)}"
    elif _has_a_copy(study):
        sign = "on most checked images it has an exact copy of them"
    else:
        return
    warn(
        f"The volunteers' table seems to hold the expert's own marks: {sign}. The crowd then looks better on the "
        "checked images than it is on the others. Take those marks out."
    )


def _views(marks: Marks) -> set[tuple[int, str]]:
    """Each image with the name of each of its viewers."""
    images = range(len(marks.names))
    return {(image, marks.user_names[user]) for image in images for user in marks.viewers.of_image(image).tolist()}


def _has_a_copy(study: Study) -> bool:
    """Whether one user, or the marks without any, have just an expert's places on most of their marked images."""
    references = study.references
    of_experts = set(_places(references.marks, references.images))
    by_user = study.volunteers.split(study.volunteers.users)
    is_copy = [places in of_experts for places in _places(by_user.marks, by_user.images)]
    copies = np.bincount(by_user.keys[is_copy] + 1).max(initial=0)
    marked_images = len(np.unique(references.images[references.marks.sizes > 0]))
    return bool(copies > max(marked_images / 2, 1))


def _places(parts: Marks, images: Integers) -> Iterator[tuple[int, frozenset[complex]]]:
    """For each part of an image, such as one person's marks: the image, and where the marks are."""
    points = (parts.xy.round(6) @ [1, 1j]).tolist()
    for part, image in enumerate(images.tolist()):
        yield image, frozenset(points[parts.rows(part)])
