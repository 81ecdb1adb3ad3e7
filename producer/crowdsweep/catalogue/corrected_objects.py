"""The objects that rulings leave, in the form that every table of a catalogue is made from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from crowdsweep.analysis.matches import NONE
from crowdsweep.catalogue.groups import Groups
from crowdsweep.catalogue.placing import Ruling
from crowdsweep_common.arrays import Integers, starts_of
from crowdsweep_common.errors import name_some
from crowdsweep_common.lazy import lazy
from crowdsweep_common.log import log
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.scoring.votes import Winners
from crowdsweep_common.shapes.shape import Geometry, Members

# The class of an added object whose row names none, in a study with classes.
UNCLASSIFIED = "unclassified"


@dataclass(frozen=True, eq=False, kw_only=True)
class CorrectedObjects(Objects):
    """In each image the added objects come last, and have no marks."""

    given_starts: Integers
    given_geometry: Geometry
    given_classes: Integers | None
    # For each: "yes", "added" or blank.
    checked: list[str]
    # For each, its row among the crowd's own objects, or NONE.
    sources: Integers

    @lazy
    def starts(self) -> Integers:
        return self.given_starts

    @lazy
    def geometry(self) -> Geometry:
        return self.given_geometry

    @lazy
    def class_vote(self) -> Winners:
        """A class that the volunteers did not choose has no share."""
        assert self.given_classes is not None
        choices, shares = super().class_vote
        return Winners(self.given_classes, np.where(choices == self.given_classes, shares, np.nan))


def corrected_objects(groups: Groups, rulings: Mapping[int, list[Ruling]]) -> CorrectedObjects:
    """`rulings` are by image, and each has a verdict."""
    members, marks = groups.members, groups.members.marks
    said = {group: row for own in rulings.values() for row, group in own if group != NONE}
    added = [
        (image, row) for image, own in rulings.items() for row, group in own if (group, row.verdict) == (NONE, "yes")
    ]
    # The added objects follow the groups, as further rows of each of these columns.
    said |= {place: row for place, (_, row) in enumerate(added, len(members))}
    images = np.append(members.images, [image for image, _ in added]).astype(np.int64)
    geometry = np.concatenate([groups.geometry, marks.shape.blanks(len(added))])
    names = np.array(groups.class_names_of(slice(None)) + [UNCLASSIFIED] * len(added), object)
    kept, checked = np.append(groups.kept, np.zeros(len(added), bool)), np.full(len(images), "", object)
    sources = np.where(kept, np.cumsum(kept) - 1, NONE)
    before = geometry.copy()
    for place, row in said.items():
        kept[place], geometry[place], names[place] = row.verdict == "yes", row.geometry, row.label or names[place]
        checked[place] = "yes" if place < len(members) else "added"
    # The mean of one mark is that mark in a catalogue's form, as with an ellipse's longer axis first.
    if len(redrawn := np.flatnonzero(kept & (geometry != before).any(axis=1))):
        geometry[redrawn] = marks.shape.mean(Members(geometry[redrawn], np.arange(len(redrawn)), len(redrawn)))

    rows, classes = np.flatnonzero(kept)[np.argsort(images[kept], kind="stable")], None
    if marks.classes is not None:
        if new := sorted(set(names[rows]) - set(marks.class_names)):
            log.warning(f"The corrections have classes that no volunteer gave: {name_some(new)}.")
        marks = replace(marks, class_names=(*marks.class_names, *new))
        place_of = {name: place for place, name in enumerate(marks.class_names)}
        classes = np.array([place_of[name] for name in names[rows]], np.int64)
    return CorrectedObjects(
        marks,
        members.keeping(kept[: len(members)]).labels,
        members.weights,
        given_starts=starts_of(np.bincount(images[rows], minlength=len(marks.names))),
        given_geometry=geometry[rows],
        given_classes=classes,
        checked=checked[rows].tolist(),
        sources=sources[rows],
    )
