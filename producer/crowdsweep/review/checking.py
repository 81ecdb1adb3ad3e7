"""Checking the crowd's groups: the verdicts in corrections.csv, and the group that each falls on, as in `apply`."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from crowdsweep.catalogue.corrections import outcomes_of
from crowdsweep.catalogue.groups import Groups
from crowdsweep.catalogue.verdicts import ImageGroups, Ruling, Rulings
from crowdsweep.reading.corrections import Correction
from crowdsweep.review.image_view import cells_of
from crowdsweep.review.synced_table import SyncedTable
from crowdsweep.store.review_folder import ReviewFolder, ReviewRecord
from crowdsweep.sweeps.matches import NONE
from crowdsweep.writing.tables import csv_rows
from crowdsweep_common.errors import InputError
from crowdsweep_common.shapes.shape import Geometry

_COLUMNS_AFTER_GEOMETRY = "class", "kept", "verdict", "reviewer", "time", "marks_shown", "marks_beside"
_IMAGES_KEPT_READY = 8
_NO_RULINGS = Rulings([], [])


class Change(NamedTuple):
    """What one action did to an image's rows. To undo it is to make its reverse."""

    image: int
    added: Sequence[Correction] = ()
    removed: Sequence[Correction] = ()

    def reverse(self) -> "Change":
        return Change(self.image, self.removed, self.added)


class Checking:
    """The verdicts so far. Those on images that this export lacks are kept, and left alone."""

    def __init__(self, folder: ReviewFolder, record: ReviewRecord, groups: Groups, reviewer: str) -> None:
        self._groups = groups
        self._names = groups.members.marks.names
        self._reviewer = reviewer
        self._groups_on = lru_cache(_IMAGES_KEPT_READY)(partial(ImageGroups, groups))
        self._table = SyncedTable(folder.corrections, ["file_rad", *groups.shape.columns, *_COLUMNS_AFTER_GEOMETRY])
        self._latest_time = datetime.min.replace(tzinfo=UTC)
        # Every row by its number, the earliest first, and again by its image's name.
        self._rows = {row.number: row for row in self._open(folder, record)}
        self._rows_of: dict[str, list[Correction]] = defaultdict(list)
        for row in self._rows.values():
            self._rows_of[row.image].append(row)
        self._next_number = len(self._rows)

        self._rulings: dict[int, Rulings] = {}
        # The verdicts that stand, by their rows' numbers, and again by their groups.
        self.standing: dict[int, Ruling] = {}
        self.judged: dict[int, Correction] = {}
        for image, name in enumerate(self._names):
            if name in self._rows_of:
                self._place(image)

    def _open(self, folder: ReviewFolder, record: ReviewRecord) -> list[Correction]:
        """The table's rows. It is left in a form to which rows can be appended."""
        try:
            rows = folder.read_verdicts(record)
        except InputError:
            if not self._table.drop_torn_line():
                raise
            rows = folder.read_verdicts(record)
        for row in rows:
            self._latest_time = max(self._latest_time, _moment(row.time) or self._latest_time)
        # A verdict that was typed in without a time would overrule all later ones.
        untimed = [row for row in rows if row.verdict and not _moment(row.time)]
        for row in untimed:
            rows[row.number] = row._replace(time=self._next_time())
        if not self._table.path.exists():
            self._table.replace([])
        elif untimed or not self._table.can_be_appended_to():
            self._table.keep_a_copy()
            self._table.replace([self._lines(rows)])
        return rows

    def _next_time(self) -> str:
        """Later than every row's, even if a colleague's clock was ahead, as it is the later verdict that stands."""
        self._latest_time = max(datetime.now(UTC), self._latest_time + timedelta(microseconds=1))
        return f"{self._latest_time.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"

    def _lines(self, rows: Collection[Correction]) -> bytes:
        places = cells_of(self._groups.shape, [row.geometry for row in rows])
        cells = []
        for row, place in zip(rows, places, strict=True):
            said = row.label, row.kept, row.verdict, row.reviewer, row.time
            cells.append((row.image, *place, *said, row.marks_shown, row.marks_beside))
        return csv_rows(cells)

    def _rulings_of(self, image: int, rows: list[Correction]) -> Rulings:
        """Without the blank rows, which only hold their groups."""
        if not rows:
            return _NO_RULINGS
        in_time = sorted(rows, key=lambda row: (not row.verdict, row.number))
        rulings = self._groups_on(image).rulings(in_time)
        return rulings._replace(standing=[ruling for ruling in rulings.standing if ruling.row.verdict])

    def _place(self, image: int) -> None:
        """Find anew which of an image's verdicts stand, and on which groups."""
        for row, group in self.on_image(image):
            del self.standing[row.number]
            self.judged.pop(group, None)
        self._rulings[image] = self._rulings_of(image, self._rows_of[self._names[image]])
        for ruling in self.on_image(image):
            self.standing[ruling.row.number] = ruling
            if ruling.group != NONE:
                self.judged[ruling.group] = ruling.row

    def on_image(self, image: int) -> list[Ruling]:
        return self._rulings.get(image, _NO_RULINGS).standing

    def for_sign_off(self, image: int, objects: list[Correction]) -> list[Ruling]:
        """The rulings that leave an image with exactly these objects."""
        return self._groups_on(image).rulings_for_sign_off(objects)

    @property
    def images(self) -> list[int]:
        """Those that have had a row."""
        return list(self._rulings)

    @property
    def verdicts_in_table(self) -> int:
        return sum(bool(row.verdict) for row in self._rows.values())

    @property
    def class_names(self) -> set[str]:
        return {ruling.row.label for ruling in self.standing.values()}

    def to_ask_again(self) -> list[int]:
        """For each verdict that no longer fits its marks, the group that is now nearest, unless that has one."""
        shape = self._groups.shape
        found = set()
        for image, rulings in self._rulings.items():
            own = self._groups.of_image(image)
            for row in rulings.set_aside:
                offsets = shape.centres(self._groups.geometry[own]) - shape.centres(row.geometry[None])
                found.add(own.start + int(np.hypot(*offsets.T).argmin()))
        owned = self._groups.owned
        return sorted(group for group in found - self.judged.keys() if owned is None or owned[group])

    def latest_changes(self, count: int) -> list[bool]:
        """For the latest verdicts that stand, in their order, whether each changes the catalogue."""
        latest = (self.standing[number] for number in reversed(self._rows) if number in self.standing)
        unchanged = ["confirmed"], ["no_without_group"]
        changes = [outcomes_of(ruling, self._groups) not in unchanged for ruling in islice(latest, count)]
        return changes[::-1]

    def judge(self, image: int, group: int, verdict: str, label: str) -> Change:
        """Without a label, the group keeps the class that it was last given, in whichever tab."""
        earlier = self.judged.get(group)
        if earlier and not label:
            label = earlier.label
        row = self._groups_on(image).row_about(group, verdict, label)
        if earlier and earlier.verdict == verdict:
            if (earlier.label, earlier.reviewer) == (row.label, self._reviewer):
                return Change(image)
            if verdict == "yes":  # A confirmed object is shown at its row's place, and stays there.
                row = row._replace(geometry=earlier.geometry)
        return self._append(image, row)

    def add(self, image: int, geometry: Geometry, label: str) -> Change:
        """An object that no group stands for."""
        return self._append(image, self._groups_on(image).row_at(geometry, "yes", label))

    def reclassify(self, image: int, number: int, label: str) -> Change:
        """An added object, which is known by its row's number."""
        return self._append(image, self._standing_row(image, number)._replace(label=label))

    def clear(self, image: int, number: int) -> Change:
        """Take a verdict away, with the earlier ones that would stand in its place."""
        rows = self._rows_of[self._names[image]]
        others = {row.number for row, _ in self.on_image(image)}
        removed: dict[int, Correction] = {}
        uncovered = [self._standing_row(image, number)]
        while uncovered:
            removed |= {row.number: row for row in uncovered}
            left = [row for row in rows if row.number not in removed]
            uncovered = [row for row, _ in self._rulings_of(image, left).standing if row.number not in others]
        return self.make(Change(image, removed=list(removed.values())))

    def _standing_row(self, image: int, number: int) -> Correction:
        for row, _ in self.on_image(image):
            if row.number == number:
                return row
        raise InputError("Another tab has changed this verdict. Look at it again.")

    def _append(self, image: int, row: Correction) -> Change:
        row = row._replace(reviewer=self._reviewer, time=self._next_time(), number=self._next_number)
        self._table.append(self._lines([row]))
        self._next_number += 1
        self._rows[row.number] = row
        self._rows_of[row.image].append(row)
        self._place(image)
        return Change(image, added=[row])

    def make(self, change: Change) -> Change:
        """Rows that come back keep their times, and so their places among the others."""
        rows = self._rows | {row.number: row for row in change.added}
        for row in change.removed:
            rows.pop(row.number, None)
        rows = {number: rows[number] for number in sorted(rows)}
        self._table.replace([self._lines(rows.values())])
        self._rows = rows
        name = self._names[change.image]
        self._rows_of[name] = [row for row in rows.values() if row.image == name]
        self._place(change.image)
        return change


def _moment(time: str) -> datetime | None:
    """None for a blank."""
    try:
        moment = datetime.fromisoformat(time)
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC)
