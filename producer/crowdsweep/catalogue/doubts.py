"""What can be told of a catalogue without any expert: signs that it is wrong, and things that its user should know."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from crowdsweep.catalogue.model import Model, ObjectTable
from crowdsweep.catalogue.setting import Setting
from crowdsweep.reading.checks import lacks_blank_rows
from crowdsweep.sweeps.spacing import spacing
from crowdsweep_common.clustering.consensus_learning import FittedConsensus
from crowdsweep_common.clustering.registry import find_algorithm
from crowdsweep_common.errors import counted
from crowdsweep_common.findings import Finding, Severity, doubt
from crowdsweep_common.study.marks import UNKNOWN_USER

# Fewer marks than this are taken in at a glance.
_FEWEST_MARKS = 20
# With fewer viewers than this, nobody can be outvoted.
_FEWEST_TO_OUTVOTE = 3
# The share of the objects that may be one person's alone although others looked.
_MOST_LONE = 0.5
# Sound crowds have over a third of their marks in shared objects. Where five in six clicks are strays, a sixth.
_LEAST_AGREEING = 0.1
# From this share, objects that nobody could confirm are worth a word.
_MANY_UNCONFIRMED = 0.2
# So many images, with typically so many viewers, show that the project had more than one or two for each.
_FEWEST_WELL_SEEN = 3
_MANY_VIEWERS = 6
# People mark a thing once, so an object with this many marks for each of its volunteers is several things.
_MERGED = 2
# Real studies reach a looseness of 0.15, and clicks at random mostly give 0.3 to 0.6. It takes some objects to tell.
_LOOSEST = 0.3
_FEWEST_OBJECTS = 30


def examine(objects: ObjectTable, model: Model, setting: Setting) -> Iterator[Finding]:
    """Each finding says what was seen, and what to do."""
    algorithm = find_algorithm(model.plan.algorithm)
    sample = objects.sample
    warnings = []
    if algorithm.warning:
        warnings.append(algorithm.warning(model.combination, _found_together(sample, model)))
    if setting.viewers:
        warnings.append(setting.viewers.warning(objects.marks))
    yield from (Finding(Severity.WARNING, text) for text in warnings if text)
    if not algorithm.merges:
        return
    yield from _of_the_viewers(objects, setting)
    if len(objects.marks) < _FEWEST_MARKS:
        return
    if not len(objects):
        yield doubt(
            f"None of the {len(objects.marks):,} marks is in an object. Check that the setting's distances are in the "
            "table's units, and that it asks for no more marks than an image has viewers."
        )
        return
    if isinstance(model.fitted, FittedConsensus) and "min_share" not in setting.values:
        yield from _of_agreement(sample, model.fitted)
    else:
        yield from _of_lone_marks(objects)
    yield from _of_merged_neighbours(objects) or _of_looseness(sample)


def _found_together(objects: ObjectTable, model: Model) -> np.ndarray:
    """The number of objects in each set of marks that was grouped alone, and gave any."""
    sets = objects.images
    if model.plan.classes == "separate" and objects.classes is not None:
        sets = sets * (len(objects.marks.class_names) + 1) + objects.classes
    return np.unique(sets, return_counts=True)[1]


def _of_the_viewers(objects: ObjectTable, setting: Setting) -> Iterator[Finding]:
    """An export from early in a project has few images that three people saw."""
    marks = objects.marks
    if not marks.users_are_known:
        return
    few_looked = marks.viewers.counts[objects.images] < _FEWEST_TO_OUTVOTE
    unconfirmed = int(np.count_nonzero(few_looked & (objects.volunteers == 1)))
    viewers_are_unknown = lacks_blank_rows(objects.sample.marks, setting.reading)
    remedy = "Give each of them a blank row, or name the number of viewers with --viewers-column."
    if viewers_are_unknown and unconfirmed > _MOST_LONE * len(objects) and _seems_mostly_empty(objects):
        yield doubt(
            f"{unconfirmed:,} of the {counted(len(objects), 'object')} are one person's alone, on images with little "
            "else, while many people marked the other images. The table has probably lost those who looked and marked "
            f"nothing, so that a stray mark seems unanimous. {remedy}"
        )
    elif unconfirmed > _MANY_UNCONFIRMED * len(objects):
        text = (
            f"Nobody confirms {unconfirmed:,} of the {counted(len(objects), 'object')}, since only one or two people "
            "looked at their images."
        )
        if viewers_are_unknown:
            text += f" If others looked too and marked nothing, those objects may be stray marks. {remedy}"
        yield Finding(Severity.NOTE, text)
    elif viewers_are_unknown and unconfirmed:
        text = f"The table shows nobody who looked and marked nothing. If some did, shares are too high. {remedy}"
        yield Finding(Severity.NOTE, text)


def _seems_mostly_empty(objects: ObjectTable) -> bool:
    """Whether images are either marked by many, or have a single object. An early export has all that lies between."""
    viewers = objects.marks.viewers.counts
    is_well_seen = viewers >= _FEWEST_TO_OUTVOTE
    if np.count_nonzero(is_well_seen) < _FEWEST_WELL_SEEN:
        return False
    return bool(np.median(viewers[is_well_seen]) >= _MANY_VIEWERS and np.median(objects.counts[~is_well_seen]) == 1)


def _of_lone_marks(objects: ObjectTable) -> Iterator[Finding]:
    marks = objects.marks
    is_lone = objects.volunteers == 1
    could_be_confirmed = np.ones(len(objects), bool)
    if marks.users_are_known:
        could_be_confirmed = marks.viewers.counts[objects.images] >= _FEWEST_TO_OUTVOTE
    passed_over = int(np.count_nonzero(is_lone & could_be_confirmed))
    if passed_over <= _MOST_LONE * len(objects):
        return
    text = (
        f"{passed_over:,} of the {counted(len(objects), 'object')} {'is' if passed_over == 1 else 'are'} one person's "
        "alone, though others looked. Check that everyone's coordinates have the same units and origin, and that the "
        "setting's distances are long enough."
    )
    # The filter would also remove every object that only one or two people could see.
    left = len(objects) - int(np.count_nonzero(is_lone))
    if marks.users_are_known and left and could_be_confirmed[is_lone].all():
        text += f" If they are stray marks, --min-volunteers 2 leaves the other {left:,}."
    yield doubt(text)


def _of_agreement(objects: ObjectTable, fitted: FittedConsensus) -> Iterator[Finding]:
    """Consensus keeps lone marks only where they are likely to be real, so what counts is whether anyone agrees."""
    marks = objects.marks
    could_agree = marks.viewers.counts >= _FEWEST_TO_OUTVOTE
    made = int(np.count_nonzero(could_agree[marks.image_of_mark()] & ~fitted.careless[marks.users]))
    agreeing = int(objects.sizes[could_agree[objects.images] & (objects.volunteers > 1)].sum())
    # Images that hardly anyone has seen yet may hold most of the marks.
    if made >= max(_FEWEST_MARKS, len(marks) / 2) and agreeing < _LEAST_AGREEING * made:
        yield doubt(
            f"Only {agreeing / made:.0%} of the marks agree with another volunteer's, though three or more people "
            "looked. Check that everyone's coordinates have the same units and origin, and that the images' names "
            "are the same for everyone."
        )


def _of_merged_neighbours(objects: ObjectTable) -> list[Finding]:
    marks = objects.marks
    # People do mark a thing again on another frame.
    if not marks.users_are_known or marks.frames is not None:
        return []
    merged = int(objects.sizes[objects.sizes >= _MERGED * objects.volunteers].sum())
    if 2 * merged <= len(marks):
        return []
    text = (
        f"{merged:,} of the {len(marks):,} marks are in objects that each volunteer marked twice or more, so "
        "neighbours have probably merged. Try a shorter distance, and check that no rows are repeated."
    )
    return [doubt(text)]


def _of_looseness(objects: ObjectTable) -> list[Finding]:
    looseness = _looseness(objects)
    if looseness <= _LOOSEST:
        return []
    text = (
        f"A typical mark is {looseness:.0%} as far from its object as the next object is, as with clicks at "
        "random. Check that everyone's coordinates have the same units and origin, and that the images' names "
        "tell them apart. If so, try a shorter distance."
    )
    return [doubt(text)]


def _looseness(objects: ObjectTable) -> float:
    """How far a typical mark is from its object, as a share of the distance between objects."""
    marks = objects.marks
    if marks.shape.has_area or np.count_nonzero(objects.sizes > 1) < _FEWEST_OBJECTS:
        return 0
    nobody = np.full(len(objects), UNKNOWN_USER)
    as_marks = replace(
        marks, starts=objects.starts, geometry=objects.geometry, users=nobody, classes=None, scores=None, frames=None
    )
    apart = spacing(as_marks, objects.classes)
    scatter = marks.shape.distance(marks.geometry[objects.clustered], objects.geometry[objects.owners])
    is_shared = objects.sizes[objects.owners] > 1
    return float(np.median(scatter[is_shared])) / apart if apart else 0
