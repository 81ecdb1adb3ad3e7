"""`apply --corrections`: the catalogue as an expert's verdicts leave it."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdsweep.catalogue.catalogue import Catalogue
from crowdsweep.catalogue.groups import Groups
from crowdsweep.catalogue.model import ObjectTable
from crowdsweep.catalogue.verdicts import ImageGroups, Ruling, Rulings
from crowdsweep.reading.corrections import Correction, read_corrections
from crowdsweep.reading.folders import is_folder
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.study import identify
from crowdsweep.reading.tables import Source
from crowdsweep.store.review_folder import ReviewFolder
from crowdsweep.sweeps.matches import NONE
from crowdsweep.sweeps.tables import named
from crowdsweep_common.arrays import Integers
from crowdsweep_common.errors import InputError, counted, name_some
from crowdsweep_common.findings import note, warn
from crowdsweep_common.log import log
from crowdsweep_common.shapes.registry import find_shape
from crowdsweep_common.shapes.shape import Members

# The class of an added object whose row names none, in a study with classes.
UNCLASSIFIED = "unclassified"
_CHANGES = "removed", "restored", "added", "reclassified"
_OUTCOMES = "confirmed", *_CHANGES, "set_aside", "no_without_group", "on_other_images"
# The values of the column `checked`. Any other object has a blank.
_CHECKED = "yes", "added"


@dataclass(frozen=True)
class Corrections:
    # Both by image. A signed-off image has exactly the objects of its rows, whatever the verdicts on it.
    verdicts: dict[str, list[Correction]]
    signed_off: dict[str, list[Correction]] = field(default_factory=dict)
    # The name and hash of each table, for the record.
    inputs: dict[str, dict[str, str | None]] = field(default_factory=dict)
    # The review that they come from, if any.
    review: ReviewFolder | None = None

    @classmethod
    def read(cls, sources: Sequence[Source], reading: ReadOptions) -> "Corrections":
        """Tables, and at most one review folder. Of two verdicts on one thing, that of the later source stands."""
        if sum(is_folder(source) for source in sources) > 1:
            raise InputError("--corrections takes only one review. Several experts can take turns on one folder.")
        verdicts = defaultdict(list)
        signed_off: dict[str, list[Correction]] = {}
        inputs = {}
        folder = None
        numbers = count()
        for place, source in enumerate(sources, 1):
            key = "verdicts" if place == 1 else f"verdicts_{place}"
            if is_folder(source):
                folder = ReviewFolder(str(source))
                record = folder.read_record()
                folder.require_study(record, reading)
                signed_off = folder.read_signed_off(record)
                rows = folder.read_verdicts(record)
                inputs[key] = identify(folder.corrections)
                if signed_off:
                    inputs["signed_off"] = identify(folder.experts)
            else:
                rows = read_corrections(source, find_shape(reading.shape))
                inputs[key] = identify(source)
            for row in rows:
                verdicts[row.image].append(row._replace(number=next(numbers), table=str(inputs[key]["name"])))
        return cls(_of_class(verdicts, reading.only_class), _of_class(signed_off, reading.only_class), inputs, folder)

    @property
    def judged(self) -> Counter[str]:
        """The number of verdicts on each image that has any."""
        return Counter(name for name, rows in self.verdicts.items() for row in rows if row.verdict)

    def rulings_on(self, groups: Groups, image: int) -> Rulings:
        """Every ruling has a verdict."""
        name = groups.members.marks.names[image]
        own = ImageGroups(groups, image)
        if name in self.signed_off:
            objects = [row for row in self.signed_off[name] if row.verdict == "yes"]
            return Rulings(own.rulings_for_sign_off(objects), [])
        standing, set_aside = own.rulings(self.verdicts[name])
        for ruling in standing:
            # Only a table from --doubtful says how many volunteers a group had, and only there do people edit rows.
            if not ruling.row.verdict and ruling.row.volunteers is not None and own.was_edited(ruling):
                raise InputError(
                    f"{ruling.row.table}, line {ruling.row.line}: its class or its place was changed, "
                    "but it has no verdict. Write yes to make the change, or delete the row."
                )
        return Rulings([ruling for ruling in standing if ruling.row.verdict], set_aside)


def files_of(sources: Sequence[Source]) -> list[object]:
    """What no output may overwrite."""
    files: list[object] = []
    for source in sources:
        files += ReviewFolder(str(source)).files if is_folder(source) else [source]
    return files


def _of_class(rows: dict[str, list[Correction]], only_class: str | None) -> dict[str, list[Correction]]:
    """What was confirmed as something else is no object of this class. What was rejected as such is not at issue."""

    def converted(row: Correction) -> Correction:
        if only_class is None or row.label in ("", only_class):
            return row
        return row._replace(verdict="no" if row.verdict == "yes" else "", volunteers=None)

    return {name: [converted(row) for row in own] for name, own in rows.items()}


def correct(catalogue: Catalogue, corrections: Corrections) -> Catalogue:
    """Of the steps that add a column, only the rating of the objects may come before this."""
    if corrections.review and corrections.signed_off:
        corrections.review.require_tiles(corrections.review.read_record(), catalogue.tiles is not None)
    groups = catalogue.groups
    names = catalogue.marks.names
    outcomes: Counter[str] = Counter()
    rulings = {}
    for image, name in enumerate(names):
        if name in corrections.verdicts or name in corrections.signed_off:
            rulings[image], set_aside = corrections.rulings_on(groups, image)
            outcomes["set_aside"] += len(set_aside)
            outcomes.update(each for ruling in rulings[image] for each in outcomes_of(ruling, groups))

    rows_by_image = dict(corrections.judged) | {name: len(rows) for name, rows in corrections.signed_off.items()}
    strangers = sorted(rows_by_image.keys() - set(names))
    if strangers:
        outcomes["on_other_images"] = sum(rows_by_image[name] for name in strangers)
        warn(f"Corrections of images that the volunteers' table lacks are left out: {name_some(strangers)}.")
    counts = {name: outcomes[name] for name in _OUTCOMES} | {"signed_off_images": len(corrections.signed_off)}
    _report(counts)

    objects, checked, sources = _corrected(groups, rulings)
    columns: dict[str, Any] = {}
    if "confidence" in catalogue.columns:
        confidence = np.ones(len(objects))
        confidence[checked == NONE] = catalogue.columns["confidence"][sources[checked == NONE]]
        columns["confidence"] = confidence
    columns["checked"] = named(_CHECKED, checked)
    standing = tuple(ruling for own in rulings.values() for ruling in own)
    corrected = replace(catalogue, objects=objects, uncorrected=catalogue, columns=columns, rulings=standing)
    return corrected.adding({}, {"corrections": corrections.inputs | {"counts": counts}})


def outcomes_of(ruling: Ruling, groups: Groups) -> list[str]:
    """Any but "confirmed" and "no_without_group" is a change to the catalogue."""
    row, group = ruling
    if group == NONE:
        return ["added" if row.verdict == "yes" else "no_without_group"]
    if row.verdict == "no":
        return ["removed" if groups.kept[group] else "confirmed"]
    changes = []
    if not groups.kept[group]:
        changes.append("restored")
    (own_class,) = groups.class_names_of(slice(group, group + 1))
    if groups.members.classes is not None and row.label not in ("", own_class):
        changes.append("reclassified")
    return changes or ["confirmed"]


def _report(counts: Mapping[str, int]) -> None:
    changes = ", ".join(f"{counts[name]:,} {name}" for name in _CHANGES)
    summary = f"Corrections: {changes}; {counts['confirmed']:,} as the crowd had them."
    signed = counts["signed_off_images"]
    if signed:
        summary += f" That includes {counted(signed, 'signed-off image')}."
    log.info(summary)
    set_aside = counts["set_aside"]
    if set_aside:
        note(
            f"Set aside: {counted(set_aside, 'verdict')} whose marks now form another group than the expert saw. "
            "`review` and --doubtful ask about those groups again."
        )
    missed = counts["no_without_group"]
    if missed:
        note(f"{counted(missed, '`no`', 'verdicts of `no`')} found no group within reach, and changed nothing.")


class _Corrected(NamedTuple):
    # In each image the added objects come last. They have no marks.
    objects: ObjectTable
    # For each, its place in `_CHECKED`, or NONE.
    checked: Integers
    # For each that is not checked, its row among the crowd's own objects.
    sources: Integers


def _corrected(groups: Groups, rulings: Mapping[int, Sequence[Ruling]]) -> _Corrected:
    members = groups.members
    judged = {group: row for own in rulings.values() for row, group in own if group != NONE}
    kept = groups.kept.copy()
    kept[list(judged)] = [row.verdict == "yes" for row in judged.values()]
    found = members.keeping(kept)

    # The added objects go after the rest at first, and are sorted into their images at the end.
    row_of_group = np.cumsum(kept) - 1
    confirmed = {int(row_of_group[group]): row for group, row in judged.items() if kept[group]}
    added_images: list[int] = []
    for image, own in rulings.items():
        for row, group in own:
            if group == NONE and row.verdict == "yes":
                confirmed[len(found) + len(added_images)] = row
                added_images.append(image)
    columns = _with_blank_rows(found, len(added_images))
    _redraw(found, columns, confirmed)
    marks = members.marks
    if marks.classes is not None:
        marks = replace(marks, class_names=_reclassify(marks.class_names, columns, confirmed))

    images = np.append(found.images, added_images).astype(np.int64)
    checked = np.full(len(images), NONE)
    checked[list(confirmed)] = _CHECKED.index("yes")
    checked[len(found) :] = _CHECKED.index("added")
    sources = np.append((np.cumsum(groups.kept) - 1)[kept], np.full(len(added_images), NONE))
    order = np.argsort(images, kind="stable")
    counts = np.bincount(images, minlength=len(marks.names))
    objects = ObjectTable(
        marks, found.labels, counts=counts, columns={name: each[order] for name, each in columns.items()}
    )
    return _Corrected(objects, checked[order], sources[order])


def _with_blank_rows(objects: ObjectTable, added: int) -> dict[str, NDArray[Any]]:
    """Copies of their columns, with so many more objects that nobody marked."""
    blanks = {"sizes": 0, "volunteers": 0, "share": 0, "class": NONE}
    columns = {}
    for name, column in objects.columns.items():
        more = np.full((added, *column.shape[1:]), blanks.get(name, np.nan), column.dtype)
        columns[name] = np.concatenate([column, more])
    return columns


def _redraw(crowds: ObjectTable, columns: Mapping[str, NDArray[Any]], confirmed: Mapping[int, Correction]) -> None:
    """Give each confirmed object its row's geometry."""
    marks = crowds.marks
    for at, row in confirmed.items():
        if (columns["geometry"][at] == row.geometry).all():
            continue
        # The mean of one mark is that mark in a catalogue's form, as with an ellipse's longer axis first.
        drawn = marks.shape.mean(Members(row.geometry[None], np.zeros(1, np.int64), 1))
        columns["geometry"][at] = drawn[0]
        if at < len(crowds):
            image = crowds.images[at]
            is_own = crowds.labels[marks.rows(image)] == at - crowds.starts[image]
            deviations = marks.shape.centres(marks.of_image(image)[is_own]) - marks.shape.centres(drawn)
            columns["spread"][at] = np.sqrt(np.mean(deviations**2, axis=0))


def _reclassify(
    class_names: tuple[str, ...], columns: Mapping[str, NDArray[Any]], confirmed: Mapping[int, Correction]
) -> tuple[str, ...]:
    """Give each confirmed object its row's class. Returns the names of the classes, which may have grown."""
    labels = {at: row.label for at, row in confirmed.items() if row.label}
    labels |= {at: UNCLASSIFIED for at in confirmed if at not in labels and not columns["sizes"][at]}
    new = sorted(set(labels.values()) - set(class_names))
    if new:
        warn(f"The corrections have classes that no volunteer gave: {name_some(new)}.")
    number_of = {name: number for number, name in enumerate((*class_names, *new))}
    for at, label in labels.items():
        if columns["class"][at] != number_of[label]:
            columns["class"][at] = number_of[label]
            columns["class_share"][at] = np.nan  # The volunteers did not choose it.
    return tuple(number_of)
