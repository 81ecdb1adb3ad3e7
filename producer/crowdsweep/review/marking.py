"""Marking whole images: a draft of each that is being worked on, and experts.csv for those that are signed off.

Several experts may share a folder. Each has drafts and sign-offs of their own, and never changes another's.
"""

from collections import Counter
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from crowdsweep.catalogue.corrections import UNCLASSIFIED
from crowdsweep.reading.corrections import Correction
from crowdsweep.review.image_view import cells_of, from_cells
from crowdsweep.review.synced_table import SyncedTable
from crowdsweep.store.review_folder import Draft, ReviewFolder, ReviewRecord, SignOff, leading_expert
from crowdsweep.writing.files import write_json
from crowdsweep.writing.tables import csv_rows
from crowdsweep_common.errors import InputError
from crowdsweep_common.shapes.shape import Shape


class Work(NamedTuple):
    """The reviewer's objects on one image."""

    objects: list[Correction]
    # Whether they were marked without the crowd's objects in sight.
    blind: bool


class Marking:
    """One reviewer's work on whole images, which go by their names."""

    def __init__(self, folder: ReviewFolder, record: ReviewRecord, shape: Shape, reviewer: str) -> None:
        self._folder = folder
        self._shape = shape
        self._reviewer = reviewer
        self._class_columns = [record.class_column] if record.class_column else []
        self._table = SyncedTable(folder.experts, ["file_rad", *shape.columns, *self._class_columns, "user"])
        # By image, and then by expert.
        self.signed_off = folder.read_experts(record)
        self.record = self._settled(record)
        self._lines = {name: self._lines_of(name, experts) for name, experts in self.signed_off.items()}
        self._drafts: dict[str, tuple[Path, Draft]] = {}
        for path, draft in folder.read_drafts().items():
            if self._author_of(draft) == reviewer:
                self._drafts[draft.image] = path, draft
        # How often each image has changed since the server started, by which a tab knows that it is behind.
        self.revisions: Counter[str] = Counter()
        if self.signed_off and not self._table.has_own_columns():
            self._table.keep_a_copy()
            self._table.replace(self._lines.values())

    def _settled(self, record: ReviewRecord) -> ReviewRecord:
        """With each sign-off counted from the table, also one that a kill interrupted."""
        settled = {}
        for name, sign_offs in record.sign_offs.items():
            experts = self.signed_off.get(name, {})
            own = [each for each in sign_offs if each.reviewer in experts]
            if own:
                settled[name] = [replace(each, objects=len(experts[each.reviewer]), pending=False) for each in own]
        return replace(record, sign_offs=settled)

    def _author_of(self, draft: Draft) -> str:
        """A draft of format 1 names none. It is of whoever signed its image off, or else of whoever finds it."""
        if draft.reviewer:
            return draft.reviewer
        sign_offs = self.record.sign_offs.get(draft.image)
        return sign_offs[0].reviewer if sign_offs else self._reviewer

    @property
    def class_names(self) -> set[str]:
        """Those that any expert has used."""
        names = {label for _, draft in self._drafts.values() for label in draft.classes}
        for experts in self.signed_off.values():
            for objects in experts.values():
                names.update(each.label for each in objects)
        return names

    @property
    def changed(self) -> list[str]:
        """The images that the reviewer has changed since signing them off."""
        return [name for name in self._drafts if self.own_sign_off(name) is not None]

    def own_sign_off(self, name: str) -> list[Correction] | None:
        return self.signed_off.get(name, {}).get(self._reviewer)

    def other_experts(self, name: str) -> list[str]:
        return [expert for expert in self.signed_off.get(name, {}) if expert != self._reviewer]

    def in_catalogue(self, name: str) -> list[Correction] | None:
        """The objects that `apply` gives an image, if it is signed off."""
        experts = self.signed_off.get(name)
        return experts[leading_expert(self.record, name, experts)] if experts else None

    def latest(self, name: str) -> Work | None:
        """None for an image that the reviewer has not touched."""
        if name in self._drafts:
            return self._work_in(*self._drafts[name])
        objects = self.own_sign_off(name)
        if objects is None:
            return None
        sign_off = self.record.sign_off_of(name, self._reviewer)
        return Work(objects, blind=sign_off is None or sign_off.blind)

    def _work_in(self, path: Path, draft: Draft) -> Work:
        try:
            rows = zip(from_cells(self._shape, draft.cells), draft.classes, strict=True)
            return Work([Correction(draft.image, geometry, "yes", label) for geometry, label in rows], draft.blind)
        except (ValueError, TypeError) as error:
            raise InputError(f"{path} is damaged. Delete it, to begin {draft.image!r} anew.") from error

    def save(self, name: str, work: Work, signed_off: list[Correction] | None) -> None:
        """Leave an image with this work, and with these objects signed off, or with no sign-off.

        The draft is written first and removed last, so that no kill in between loses an object.
        """
        is_signed_as_it_is = self._are_alike(work.objects, signed_off)
        keeps_its_sign_off = self._are_alike(self.own_sign_off(name), signed_off)
        if not keeps_its_sign_off:
            self._table.require_unchanged()
        if not is_signed_as_it_is:
            self._write_draft(name, work)
        if not keeps_its_sign_off:
            self._write_sign_off(name, signed_off, work.blind)
        if is_signed_as_it_is and name in self._drafts:
            path, _ = self._drafts.pop(name)
            path.unlink(missing_ok=True)
        self.revisions[name] += 1

    def _are_alike(self, first: list[Correction] | None, second: list[Correction] | None) -> bool:
        if first is None or second is None:
            return first is second
        return self._cells(first) == self._cells(second)

    def _write_draft(self, name: str, work: Work) -> None:
        cells = [list(own) for own in cells_of(self._shape, [each.geometry for each in work.objects])]
        draft = Draft(name, work.blind, cells, [each.label for each in work.objects], self._reviewer)
        path = self._folder.draft_file(name, self._reviewer)
        if name in self._drafts:
            path, _ = self._drafts[name]
        write_json(path, asdict(draft))
        self._drafts[name] = path, draft

    def _write_sign_off(self, name: str, objects: list[Correction] | None, blind: bool) -> None:
        experts = {expert: self.signed_off[name][expert] for expert in self.other_experts(name)}
        sign_off = SignOff(blind, self._reviewer, f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}")
        settled = None
        if objects is not None:
            experts[self._reviewer] = objects
            settled = replace(sign_off, objects=len(objects))
        signed_off = self.signed_off | {name: experts}
        lines = self._lines | {name: self._lines_of(name, experts)}
        if not experts:
            del signed_off[name]
            del lines[name]

        self._folder.write_record(self.record.with_sign_off(name, self._reviewer, replace(sign_off, pending=True)))
        if lines:
            self._table.replace(lines.values())
        else:  # A table with no rows is no expert table.
            self._table.remove()
        self.signed_off = signed_off
        self._lines = lines
        self.record = self.record.with_sign_off(name, self._reviewer, settled)
        self._folder.write_record(self.record)

    def _cells(self, objects: list[Correction]) -> list[tuple[object, ...]]:
        """Each object's geometry and class, as experts.csv has them."""
        places = cells_of(self._shape, [each.geometry for each in objects])
        if not self._class_columns:
            return places
        return [(*place, each.label or UNCLASSIFIED) for place, each in zip(places, objects, strict=True)]

    def _lines_of(self, name: str, experts: dict[str, list[Correction]]) -> bytes:
        """An expert who found nothing has one blank row."""
        blank = ("",) * (len(self._shape.columns) + len(self._class_columns))
        lines = []
        for expert, objects in experts.items():
            rows = self._cells(objects) or [blank]
            lines.append(csv_rows([(name, *row, expert) for row in rows]))
        return b"".join(lines)
