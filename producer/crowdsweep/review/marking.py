"""Whole images: their random order, the drafts of those being marked, and experts.csv for those signed off."""

import hashlib
import json
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from crowdsweep.catalogue.corrections import UNCLASSIFIED
from crowdsweep.reading.corrections import Correction
from crowdsweep.review.image_view import cells_of, from_cells
from crowdsweep.review.synced_table import OwnTable, as_lines, now
from crowdsweep.store.review_folder import ReviewFolder, ReviewRecord, SignOff
from crowdsweep.writing.files import write_text
from crowdsweep_common.errors import InputError
from crowdsweep_common.shapes.shape import Shape


class Sheet(NamedTuple):
    objects: list[Correction]
    # Whether nobody who worked on it was shown the crowd's objects.
    blind: bool


class Sheets:
    def __init__(self, folder: ReviewFolder, record: ReviewRecord, shape: Shape, reviewer: str) -> None:
        self._folder, self._record, self._shape, self._reviewer = folder, record, shape, reviewer
        self._classes = [record.class_column] if record.class_column else []
        self._table = OwnTable(folder.experts, ["file_rad", *shape.columns, *self._classes, "user"])
        self.signed_off = folder.read_signed_off(record)
        self._lines = {name: self._lines_of(name, objects, record) for name, objects in self.signed_off.items()}
        # How often each image has changed since the server started, by which a tab knows that it is behind.
        self.revisions = Counter[str]()
        if self.signed_off and not self._table.is_as_written():
            self._table.keep_a_copy()
            self._table.replace(self._lines.values())

    def _draft_file(self, name: str) -> Path:
        return self._folder.drafts / f"{hashlib.sha256(name.encode()).hexdigest()[:20]}.json"

    def has_draft(self, name: str) -> bool:
        return self._draft_file(name).exists()

    def latest(self, name: str) -> Sheet | None:
        """None for an image that nobody has touched."""
        if self.has_draft(name):
            try:
                draft = json.loads(self._draft_file(name).read_bytes())
                rows = zip(from_cells(self._shape, draft["cells"]), draft["classes"], strict=True)
                return Sheet([Correction(name, geometry, "yes", label) for geometry, label in rows], draft["blind"])
            except (ValueError, KeyError, TypeError) as error:
                raise InputError(f"{self._draft_file(name)} is damaged. Delete it, to begin {name!r} anew.") from error
        sign_off = self._record.sign_offs.get(name, [None])[-1]
        return Sheet(self.signed_off[name], bool(sign_off and sign_off.blind)) if name in self.signed_off else None

    def save_draft(self, name: str, sheet: Sheet) -> None:
        cells = cells_of(self._shape, [each.geometry for each in sheet.objects])
        draft = {"image": name, "blind": sheet.blind, "cells": cells, "classes": [each.label for each in sheet.objects]}
        write_text(self._draft_file(name), json.dumps(draft) + "\n")
        self.revisions[name] += 1

    def sign_off(self, name: str, sheet: Sheet) -> None:
        sign_offs = self._record.sign_offs | {name: [SignOff(sheet.blind, self._reviewer, now())]}
        record = replace(self._record, sign_offs=sign_offs)
        lines = self._lines | {name: self._lines_of(name, sheet.objects, record)}
        self._folder.write_record(record)
        self._table.replace(lines.values())
        self._record, self._lines, self.signed_off[name] = record, lines, sheet.objects
        self._draft_file(name).unlink(missing_ok=True)
        self.revisions[name] += 1

    def withdraw(self, name: str, sheet: Sheet) -> None:
        """Its objects become a draft again."""
        self.save_draft(name, sheet)
        lines = {other: own for other, own in self._lines.items() if other != name}
        if lines:
            self._table.replace(lines.values())
        else:  # A table with no rows is no expert table.
            self._table.remove()
        self._lines = lines
        self.signed_off.pop(name, None)
        sign_offs = {other: own for other, own in self._record.sign_offs.items() if other != name}
        self._record = replace(self._record, sign_offs=sign_offs)
        self._folder.write_record(self._record)

    def _lines_of(self, name: str, objects: list[Correction], record: ReviewRecord) -> bytes:
        """An image with nothing on it has one blank row."""
        user = record.sign_offs[name][-1].reviewer if name in record.sign_offs else self._reviewer
        cells = cells_of(self._shape, [each.geometry for each in objects])
        rows = [[*own, each.label or UNCLASSIFIED] for own, each in zip(cells, objects, strict=True)]
        width = len(self._shape.columns) + len(self._classes)
        return as_lines([name, *row[:width], user] for row in rows or [[""] * width])
