"""Reasons to believe that a total's interval does not hold what it should."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from crowdsweep.totals.sample import Counted, Sample
from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.errors import counted, name_some
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.study import Study

FEWEST_CHECKED = 20
# At most this share of truly random samples are taken for others.
_FALSE_ALARMS = 0.005
# A table is suspected of leaving out the empty images if a random sample would hold this many, or if this share
# of its images are one object short of empty.
_EXPECTED_EMPTY, _NEARLY_EMPTY = 3, 0.25
# An image is beyond the sample if it has this many times the objects of any checked one.
_BEYOND, _MUCH = 3, 0.2
_FAR_APART = 5
# For each checked image, a review may pass over this many.
_FEW_PASSED_OVER = 0.1


def find_cautions(
    sample: Sample, given: Study, corrected: Collection[str], led: Collection[str], passed_over: Sequence[str]
) -> list[str]:
    """`given` has all the expert's images.

    In a review, verdicts `corrected` some images, the crowd `led` the sign-off of some, and some were `passed_over`.
    """
    cautions, checked = [], set(sample.study.experts.names)
    if unseen := [name for name in given.experts.names if name not in checked]:
        cautions.append(
            f"The expert's images that no volunteer saw are left out: {len(unseen):,} ({name_some(unseen, 3)}). "
            "If they were seen and nothing was marked, the total is too low: give every such image a blank row in the "
            "volunteers' table, checked or not."
        )
    if flattering := checked.intersection(led):
        cautions.append(
            f"{len(flattering):,} of the {counted(len(checked), 'checked image')} began from the crowd's objects when "
            "they were signed off. What the crowd missed is then easily missed again, which pulls the total towards "
            "the crowd's. For a fair sample, mark the images with `review --blind`."
        )
    if len(checked) == len(sample.names):
        return cautions
    crowd, expert, _ = sample.counts()
    return [
        *cautions,
        *_of_the_size(sample),
        *_of_the_gap(crowd[sample.checked].sum(), expert.sum()),
        *_of_empty_images(sample, crowd, Counted.of_experts(given).on_each(len(given.experts.names))),
        *_of_the_order(sample, passed_over),
        *_of_the_choice(sample, crowd, corrected),
        *_of_crowded_images(sample, crowd),
        *_of_the_experts_own_marks(sample.study.aligned),
    ]


def _of_the_size(sample: Sample) -> Iterator[str]:
    if len(sample.checked) < FEWEST_CHECKED:
        yield (
            f"Too few images are checked to trust the interval: {len(sample.checked):,}, where it needs "
            f"{FEWEST_CHECKED}. Have the expert check more, chosen at random."
        )
    if unchecked := [sample.group_names[each] for each in np.setdiff1d(sample.groups, sample.groups[sample.checked])]:
        yield (
            f"No image is checked in {counted(len(unchecked), 'group')}: {name_some(unchecked)}. Such a total rests on "
            "the other groups, and its interval fails if the crowd does very differently there."
        )


def _of_the_gap(ours: float, theirs: float) -> Iterator[str]:
    if max(ours, theirs) > _FAR_APART * (min(ours, theirs) + 1):
        yield (
            f"On the checked images the crowd has {counted(round(ours), 'object')} and the expert {round(theirs):,}. "
            "So wide a gap is more likely a mistake than a bias: check the setting, and that both count the same thing."
        )


def _of_empty_images(sample: Sample, crowd: Floats, expert: Floats) -> Iterator[str]:
    """The volunteers' table may lack its empty images too, so the crowd's counts do not always show it."""
    empty, expected = crowd == 0, np.mean(crowd == 0) * len(sample.checked)
    are_missing = expected >= max(_EXPECTED_EMPTY, 2 * empty[sample.checked].sum())
    if expert.all() and (are_missing or _NEARLY_EMPTY <= np.mean(expert <= 1) < 1):
        yield (
            "The expert's table has no empty image, though many images have one object or none. If it leaves out "
            "those that the expert found empty, the total is too high. Give each a blank row, or a count of 0."
        )


def _of_the_order(sample: Sample, passed_over: Sequence[str]) -> Iterator[str]:
    if len(passed_over) > _FEW_PASSED_OVER * len(sample.checked):
        yield (
            f"The review passed over {counted(len(passed_over), 'image')} of its random order: "
            f"{name_some(passed_over, 3)}. They had no picture, were skipped, or came with a newer export. Unless that "
            "was by chance, the checked images are no fair sample. Sign those off too."
        )


def _kinds_of_image(sample: Sample, crowd: Floats, corrected: Collection[str]) -> Iterator[tuple[str, Flags]]:
    """Each with words that complete "... of the checked images"."""
    for noun, counts in ("object", crowd), ("mark", sample.objects.marks.sizes):
        for most in np.unique([0, *np.quantile(counts, [0.05, 0.25, 0.5, 0.75, 0.9], method="lower")]):
            yield f"have more than {counted(int(most), noun)} of the crowd's", counts > most
    for number, name in enumerate(sample.group_names):
        yield f"are in the group {name!r}", sample.groups == number
    quarters = 4 * np.arange(len(crowd)) // len(crowd)
    for number, which in enumerate(("first", "second", "third", "last")):
        yield f"are in the {which} quarter by name", quarters == number
    if corrected:
        yield "have verdicts in the corrections", np.array([name in corrected for name in sample.names])


def _of_the_choice(sample: Sample, crowd: Floats, corrected: Collection[str]) -> list[str]:
    from scipy.stats import hypergeom

    kinds = [(words, own.sum(), own[sample.checked].sum()) for words, own in _kinds_of_image(sample, crowd, corrected)]
    words, among_all, among_checked = map(np.array, zip(*kinds, strict=True))
    at_random = hypergeom(len(crowd), among_all, len(sample.checked))
    chances = 2 * len(kinds) * np.minimum(at_random.cdf(among_checked), at_random.sf(among_checked - 1))
    if chances[worst := chances.argmin()] > _FALSE_ALARMS:
        return []
    return [
        f"The checked images do not look like a random sample: {among_checked[worst]:,} of the {len(sample.checked):,} "
        f"{words[worst]}, where about {among_all[worst] * len(sample.checked) / len(crowd):,.0f} would by chance. "
        "The crowd may do better or worse on the others. Have the expert check images chosen at random."
    ]


def _of_crowded_images(sample: Sample, crowd: Floats) -> Iterator[str]:
    most = int(crowd[sample.checked].max())
    beyond = np.flatnonzero(crowd > _BEYOND * max(most, _BEYOND))
    if crowd[beyond].sum() > _MUCH * crowd.sum():
        names = [sample.names[image] for image in beyond[np.argsort(-crowd[beyond], kind="stable")]]
        yield (
            f"{crowd[beyond].sum() / crowd.sum():.0%} of the crowd's objects are on {counted(len(names), 'image')} far "
            f"more crowded than any that is checked, where the most is {most:,}. A crowd often misses more on those, "
            f"so have the expert check some too: {name_some(names, 3)}."
        )


def _of_the_experts_own_marks(study: Study) -> Iterator[str]:
    marks, experts = study.volunteers, study.experts
    viewers = ({(image, each.user_names[user]) for image, user in _views(each)} for each in (marks, experts))
    names = sorted({name for _, name in set.intersection(*viewers)})
    if names or _has_a_copy(marks, study.references.marks, study.references.images):
        sign = (
            f"both tables name {name_some(names)}" if names else "on most checked images it has an exact copy of them"
        )
        yield (
            f"The volunteers' table seems to hold the expert's own marks: {sign}. The crowd then looks better on the "
            "checked images than it is on the others. Take those marks out."
        )


def _views(marks: Marks) -> Iterator[tuple[int, int]]:
    return ((image, user) for image in range(len(marks.names)) for user in marks.viewers.of_image(image).tolist())


def _has_a_copy(marks: Marks, references: Marks, images: Integers) -> bool:
    """Whether one user, or the marks without any, have just an expert's places on most of their marked images."""

    def places(parts: Marks, of_image: Integers) -> list[tuple[int, bytes]]:
        own = (np.unique(parts.xy[parts.rows(part)], axis=0).round(6) for part in range(len(of_image)))
        return [(image, xy.tobytes()) for image, xy in zip(of_image.tolist(), own, strict=True)]

    parts, theirs = marks.split(marks.users), set(places(references, images))
    users = parts.keys[[each in theirs for each in places(parts.marks, parts.images)]]
    return bool(2 * np.bincount(users + 1).max(initial=0) > max(len(np.unique(images[references.sizes > 0])), 2))
