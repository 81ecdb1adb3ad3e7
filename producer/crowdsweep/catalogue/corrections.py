"""`apply --corrections`: the catalogue as an expert's verdicts leave it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from crowdsweep.analysis.matches import NONE
from crowdsweep.catalogue.catalogue import Catalogue
from crowdsweep.catalogue.corrected_objects import corrected_objects
from crowdsweep.catalogue.groups import Groups
from crowdsweep.catalogue.placing import Ruling, rulings_for_sign_off, rulings_on
from crowdsweep.reading.corrections import Correction, read_corrections
from crowdsweep.reading.folders import is_folder
from crowdsweep.reading.read_options import ReadOptions
from crowdsweep.reading.study import identify
from crowdsweep.reading.tables import Source
from crowdsweep.store.review_folder import ReviewFolder
from crowdsweep_common.errors import counted, name_some
from crowdsweep_common.log import log
from crowdsweep_common.shapes.registry import find_shape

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
