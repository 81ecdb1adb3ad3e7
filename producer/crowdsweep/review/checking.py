"""corrections.csv: the verdicts so far, and the group that each falls on, just as in `apply`."""

from collections import defaultdict
from itertools import islice
from pathlib import Path

from crowdsweep.catalogue.corrections import outcomes_of
from crowdsweep.catalogue.groups import Groups
from crowdsweep.catalogue.verdicts import Ruling, near_pairs, rulings_on
from crowdsweep.reading.corrections import Correction, read_corrections
from crowdsweep.review.image_view import cells_of
from crowdsweep.review.synced_table import OwnTable, as_lines, now
from crowdsweep.sweeps.matches import NONE
from crowdsweep_common.errors import InputError
from crowdsweep_common.shapes.shape import Geometry


class Verdicts:
    def __init__(self, path: Path, groups: Groups, reviewer: str) -> None:
        self._groups, self._reviewer, self._names = groups, reviewer, groups.members.marks.names
        self._columns = "file_rad", *groups.shape.columns, "class", "kept", "verdict", "reviewer", "time"
        # Every row by its number, in the file's order, and again by image. Those of other exports' images stay too.
        self._rows = {row.number: row for row in self._open(path)}
        self._of_image = defaultdict[str, list[Correction]](list)
        for row in self._rows.values():
            self._of_image[row.image].append(row)
        self._next_number = len(self._rows)
        self._rulings = dict[int, list[Ruling]]()
        # Each group's last row, with a verdict or without.
        self._holders = dict[int, Correction]()
        # The groups that have a verdict, and the verdicts that stand, by their rows' numbers.
        self.judged, self.standing = set[int](), dict[int, Ruling]()
        self._image_named = {name: image for image, name in enumerate(self._names)}
        for name in self._of_image.keys() & self._image_named.keys():
            self._place(self._image_named[name])

    def _open(self, path: Path) -> list[Correction]:
        self._table, shape = OwnTable(path, self._columns), self._groups.shape
        if not path.exists():
            self._table.replace([])
        if self._table.is_as_written():
            return read_corrections(path, shape)
        try:
            rows = read_corrections(path, shape)
        except InputError:
            if not self._table.ends_in_mid_line():
                raise
            # The machine stopped in the middle of a line, whose verdict was never shown as saved.
            self._table.keep_a_copy()
            self._table.replace(path.read_bytes().splitlines(keepends=True)[1:-1])
            return read_corrections(path, shape)
        self._table.keep_a_copy()
        self._table.replace([self._lines(rows)])
        return rows

    def _lines(self, rows: list[Correction]) -> bytes:
        cells = cells_of(self._groups.shape, [row.geometry for row in rows])
        return as_lines(
            (row.image, *own, row.label, row.kept, row.verdict, row.reviewer, row.time)
            for row, own in zip(rows, cells, strict=True)
        )

    def _place(self, image: int) -> None:
        for row, group in self._rulings.pop(image, []):
            self.standing.pop(row.number, None)
            self._holders.pop(group, None)
            self.judged.discard(group)
        self._enter(image, rulings_on(self._of_image[self._names[image]], self._groups, image))

    def _enter(self, image: int, rulings: list[Ruling]) -> None:
        self._rulings.setdefault(image, []).extend(rulings)
        self._holders |= {group: row for row, group in rulings if group != NONE}
        self.standing |= {ruling.row.number: ruling for ruling in rulings if ruling.row.verdict}
        self.judged |= {group for row, group in rulings if row.verdict and group != NONE}

    def on_image(self, image: int) -> list[Ruling]:
        return [ruling for ruling in self._rulings.get(image, []) if ruling.row.verdict]

    @property
    def images(self) -> list[int]:
        return list(self._rulings)

    def latest_changes(self, count: int) -> list[bool]:
        """For the latest verdicts that stand, in their order, whether each changes the catalogue."""
        latest = (self.standing[number] for number in reversed(self._rows) if number in self.standing)
        unchanged = ["confirmed"], ["no_without_group"]
        return [outcomes_of(ruling, self._groups) not in unchanged for ruling in islice(latest, count)][::-1]

    def judge(self, image: int, group: int, verdict: str, label: str) -> int:
        """A group that has a row from another export is judged at that row's place, so that this overrides it."""
        row = self._holders.get(group) or self._row_for(group)
        return self._append(image, row._replace(verdict=verdict, label=label), group)

    def judge_place(self, image: int, geometry: Geometry, verdict: str, label: str) -> int:
        """For an object that no group stands for."""
        return self._append(image, Correction(self._names[image], geometry, verdict, label, kept=False), NONE)

    def _row_for(self, group: int) -> Correction:
        groups = self._groups
        name, (label,) = self._names[groups.members.images[group]], groups.class_names_of(slice(group, group + 1))
        return Correction(name, groups.geometry[group], "", label, bool(groups.kept[group]))

    def _append(self, image: int, row: Correction, group: int) -> int:
        """Gives the row's number. Neighbours get a blank row each, which keeps this verdict off them for good."""
        groups, own = self._groups, self._groups.of_image(image)
        near = near_pairs(groups.shape, row.geometry[None], groups.geometry[own], groups.reach)[1] + own.start
        neighbours = [each for each in near.tolist() if each != group and each not in self._holders]
        rows = [*map(self._row_for, neighbours), row._replace(reviewer=self._reviewer, time=now())]
        rows = [each._replace(number=number) for number, each in enumerate(rows, self._next_number)]
        self._table.append(self._lines(rows))
        self._next_number += len(rows)
        self._rows |= {each.number: each for each in rows}
        self._of_image[row.image] += rows
        if group == NONE or group in self._holders:
            self._place(image)
        else:  # Each row is a copy of a group that had none, so the image's other rows need no matching again.
            self._enter(image, list(map(Ruling, rows, [*neighbours, group])))
        return rows[-1].number

    def withdraw(self, number: int) -> int | None:
        """Gives the row's image. Any earlier verdict on its group stands again."""
        if not (row := self._rows.get(number)) or row.image not in self._image_named:
            return None
        self._table.replace([self._lines([each for each in self._rows.values() if each is not row])])
        del self._rows[number]
        self._of_image[row.image] = [each for each in self._of_image[row.image] if each is not row]
        self._place(image := self._image_named[row.image])
        return image
