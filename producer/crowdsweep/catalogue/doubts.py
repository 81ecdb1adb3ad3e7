"""Signs that a catalogue is nonsense, which show without any expert."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from crowdsweep.reading.checks import lacks_blank_rows
from crowdsweep.reading.options import ReadOptions
from crowdsweep.sweeps.spacing import spacing
from crowdsweep_common.errors import counted
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.study.marks import UNKNOWN_USER

# Fewer marks than this are taken in at a glance.
_FEWEST_MARKS = 20
# The most objects that may be one person's alone. Without those who marked nothing, nothing holds such objects back.
_MOST_LONE, _MOST_LONE_WITHOUT_VIEWERS = 0.5, 0.2
# People mark a thing once, so an object with this many marks for each of its volunteers is several things.
_MERGED = 2
# Real studies reach a looseness of 0.15, and clicks at random mostly give 0.3 to 0.6. It takes some objects to tell.
_LOOSEST, _FEWEST_OBJECTS = 0.3, 30


def doubts_about(objects: Objects, reading: ReadOptions) -> Iterator[str]:
    """Each says what was seen, and what to do."""
    marks = objects.marks
    if len(marks) < _FEWEST_MARKS:
        return
    if not len(objects):
        yield (
            f"None of the {len(marks):,} marks is in an object. Check that the setting's distances are in the table's "
            "units, and that it asks for no more marks than an image has viewers."
        )
        return
    yield from _lone(objects, reading)
    if marks.users_are_known:
        merged = int(objects.sizes[objects.sizes >= _MERGED * objects.volunteers].sum())
        if 2 * merged > len(marks):
            yield (
                f"{merged:,} of the {len(marks):,} marks are in objects that each volunteer marked twice or more, so "
                "neighbours have probably merged. Try a shorter distance, and check that no rows are repeated."
            )
            return
    if (looseness := _looseness(objects)) > _LOOSEST:
        yield (
            f"A typical mark is {looseness:.0%} as far from its object as the next object is, as with clicks at "
            "random. Check that everyone's coordinates have the same units and origin, and that the images' names "
            "tell them apart. If so, try a shorter distance."
        )


def _lone(objects: Objects, reading: ReadOptions) -> Iterator[str]:
    marks = objects.marks
    is_lone = (objects.volunteers if marks.users_are_known else objects.sizes) == 1
    lone, unseen = int(is_lone.sum()), lacks_blank_rows(marks, reading)
    if lone <= (_MOST_LONE_WITHOUT_VIEWERS if unseen else _MOST_LONE) * len(objects):
        return
    remedy = "Keep only what two people agree on, with --min-volunteers 2." if marks.users_are_known else ""
    if unseen:
        remedy = (
            "The table shows nobody who looked and marked nothing, so one stray mark can seem a whole image's verdict. "
            f"Give each such viewer a blank row, or name their number with --viewers-column. {remedy}"
        )
    yield (
        f"{lone:,} of its {counted(len(objects), 'object')} {'is' if lone == 1 else 'are'} one person's alone, so "
        f"nobody confirms them. {remedy or 'Ask for more marks in an object.'}"
    )


def _looseness(objects: Objects) -> float:
    """How far a typical mark is from its object, as a share of the distance between objects."""
    marks, shared = objects.marks, objects.sizes[objects.owners] > 1
    if marks.shape.has_area or np.count_nonzero(objects.sizes > 1) < _FEWEST_OBJECTS:
        return 0
    nobody = np.full(len(objects), UNKNOWN_USER)
    as_marks = replace(marks, starts=objects.starts, geometry=objects.geometry, users=nobody, classes=None, scores=None)
    apart = spacing(as_marks, objects.classes)
    scatter = marks.shape.distance(marks.geometry[objects.clustered], objects.geometry[objects.owners])[shared]
    return float(np.median(scatter)) / apart if apart else 0
