"""`apply --corrections`: the catalogue as an expert's verdicts leave it."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from crowdsweep.catalogue.catalogue import Catalogue
from crowdsweep.catalogue.groups import Groups
from crowdsweep.catalogue.verdicts import Ruling, rulings_for_sign_off, rulings_on
from crowdsweep.reading.corrections import Correction, read_corrections
from crowdsweep.reading.folders import is_folder
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.study import identify
from crowdsweep.reading.tables import Source
from crowdsweep.store.review_folder import ReviewFolder
from crowdsweep.sweeps.matches import NONE
from crowdsweep_common.arrays import Integers, starts_of
from crowdsweep_common.errors import counted, name_some
from crowdsweep_common.lazy import lazy
from crowdsweep_common.log import log
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.scoring.votes import Winners
from crowdsweep_common.shapes.registry import find_shape
from crowdsweep_common.shapes.shape import Geometry, Members

# The objects that rulings leave, in the form that every table of a catalogue is made from.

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


_OUTCOMES = "confirmed", "removed", "restored", "added", "reclassified", "no_without_group", "on_other_images"


@dataclass(frozen=True)
class Corrections:
    # Both by image. A signed-off image has exactly the objects of its rows, whatever the verdicts on it.
    verdicts: dict[str, list[Correction]]
    signed_off: dict[str, list[Correction]] = field(default_factory=dict)
    # The name and hash of each table, for the record.
    inputs: dict[str, dict[str, str | None]] = field(default_factory=dict)

    @classmethod
    def read(cls, source: Source, reading: ReadOptions) -> "Corrections":
        """A table, or a review folder."""
        signed_off, tables = dict[str, list[Correction]](), {"verdicts": source}
        if is_folder(source):
            folder = ReviewFolder(str(source))
            folder.require_study(record := folder.read_record(), reading)
            signed_off, tables = folder.read_signed_off(record), {"verdicts": folder.corrections}
            tables |= {"signed_off": folder.experts} if signed_off else {}
        verdicts = defaultdict(list)
        for row in read_corrections(tables["verdicts"], find_shape(reading.shape)):
            verdicts[row.image].append(row)
        inputs = {name: identify(table) for name, table in tables.items()}
        return cls(_of_class(verdicts, reading.only_class), _of_class(signed_off, reading.only_class), inputs)

    @property
    def judged(self) -> Counter[str]:
        """The number of verdicts on each image that has any."""
        return Counter(name for name, rows in self.verdicts.items() for row in rows if row.verdict)

    def rulings_on(self, groups: Groups, image: int) -> list[Ruling]:
        name = groups.members.marks.names[image]
        if name in self.signed_off:
            return rulings_for_sign_off([row for row in self.signed_off[name] if row.verdict == "yes"], groups, image)
        return [ruling for ruling in rulings_on(self.verdicts.get(name, []), groups, image) if ruling.row.verdict]


def files_of(source: object) -> list[object]:
    """What no output may overwrite."""
    return [*ReviewFolder(str(source)).files] if is_folder(source) else [source]


def _of_class(rows: dict[str, list[Correction]], only_class: str | None) -> dict[str, list[Correction]]:
    """What was confirmed as something else is no object of this class. What was rejected as such is not at issue."""

    def converted(row: Correction) -> Correction:
        is_other = only_class is not None and row.label not in ("", only_class)
        return row._replace(verdict="no" if row.verdict == "yes" else "") if is_other else row

    return {name: list(map(converted, own)) for name, own in rows.items()}


def correct(catalogue: Catalogue, corrections: Corrections) -> Catalogue:
    """Of the steps that add a column, only the rating of the objects may come before this."""
    groups, names = catalogue.groups, catalogue.marks.names
    said = dict(corrections.judged) | {name: len(rows) for name, rows in corrections.signed_off.items()}
    rulings = {image: corrections.rulings_on(groups, image) for image, name in enumerate(names) if name in said}
    outcomes = Counter(each for own in rulings.values() for ruling in own for each in outcomes_of(ruling, groups))
    if strangers := sorted(said.keys() - set(names)):
        outcomes["on_other_images"] = sum(said[name] for name in strangers)
        log.warning(f"Corrections of images that the volunteers' table lacks are left out: {name_some(strangers)}.")
    counts = {name: outcomes[name] for name in _OUTCOMES} | {"signed_off_images": len(corrections.signed_off)}
    _report(counts)
    objects, columns = corrected_objects(groups, rulings), dict[str, Any]()
    if "confidence" in catalogue.columns:
        crowds = np.append(catalogue.columns["confidence"], 1.0)[objects.sources]
        columns["confidence"] = np.where(list(map(bool, objects.checked)), 1.0, crowds)
    columns["checked"] = pd.array(objects.checked, dtype="str")
    corrected = replace(catalogue, objects=objects, uncorrected=catalogue, columns=columns)
    return corrected.adding({}, {"corrections": corrections.inputs | {"counts": counts}})


def outcomes_of(ruling: Ruling, groups: Groups) -> list[str]:
    """Any but "confirmed" and "no_without_group" is a change to the catalogue."""
    row, group = ruling
    if group == NONE:
        return ["added" if row.verdict == "yes" else "no_without_group"]
    if row.verdict == "no":
        return ["removed" if groups.kept[group] else "confirmed"]
    (own_class,) = groups.class_names_of(slice(group, group + 1))
    changes = {"restored": not groups.kept[group], "reclassified": own_class and row.label not in ("", own_class)}
    return [name for name, holds in changes.items() if holds] or ["confirmed"]


def _report(counts: dict[str, int]) -> None:
    changes = ", ".join(f"{counts[name]:,} {name}" for name in _OUTCOMES[1:5])
    signed = counts["signed_off_images"]
    whole = f" That includes {counted(signed, 'signed-off image')}." if signed else ""
    log.info(f"Corrections: {changes}; {counts['confirmed']:,} as the crowd had them.{whole}")
    if missed := counts["no_without_group"]:
        log.info(f"{counted(missed, '`no`', 'verdicts of `no`')} found no group within reach, and changed nothing.")
