"""Verdicts: an expert's yes or no to a group, and which group that is once the marks have been grouped anew.

A verdict is about the marks that the expert was shown. Its row therefore names them by short codes, in `marks_shown`,
and names some marks of the neighbouring groups in `marks_beside`. In a later export the verdict holds for the group
that its marks are then in, unless that group has become something else. A row without codes goes by its place.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdsweep.catalogue.groups import Groups
from crowdsweep.reading.corrections import Correction
from crowdsweep.reading.tables import BLANKS, open_table
from crowdsweep.sweeps.matches import NONE
from crowdsweep.sweeps.tables import SHOWN_DECIMALS, named
from crowdsweep.writing.files import PathLike
from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.errors import InputError
from crowdsweep_common.shapes.nearby import meeting, reach_boxes
from crowdsweep_common.shapes.shape import Geometry, Shape

# As parts of the reach. Rows this close are about one thing; a row this close to a group was copied from it.
_SAME_PLACE = 0.1
_ROUNDING = 1e-4
# Groups this close could merge in a later export: in reaches, or in 1 - IoU for shapes with an area.
_NEIGHBOURHOOD = 3
_NEIGHBOURHOOD_OF_AREAS = 0.9
# With more, a tree of the bounds is quicker than trying each pair.
_MOST_PAIRS_TRIED = 100_000

# Consonants, so that no code is a word or a number that a spreadsheet would convert.
_LETTERS = np.frombuffer(b"bcdghjkmpqrstvwz", np.uint8)
_CODE_LENGTH = 6
# A spreadsheet's cell holds 32,767 characters. A larger group is known by its first codes in the alphabet.
_MOST_CODES = 1000
_FEWEST_CODES_BESIDE = 3


class Ruling(NamedTuple):
    """A row, and what it is about today."""

    row: Correction
    # NONE where the row finds no group.
    group: int


class Rulings(NamedTuple):
    """What becomes of one image's rows."""

    # The last word on each thing.
    standing: list[Ruling]
    # Verdicts whose marks have regrouped so that they no longer fit. They change nothing.
    set_aside: list[Correction]


class _Claim(NamedTuple):
    """A row and its group, before it is weighed against the other rows."""

    row: Correction
    group: int
    fits: bool = True


def near_pairs(shape: Shape, first: Geometry, second: Geometry, reach: float) -> tuple[Integers, Integers, Floats]:
    """The rows in each, and the distance, of the pairs within reach. Only those whose bounds are near are measured."""
    own = reach_boxes(shape, first, reach)
    other = reach_boxes(shape, second, reach)
    if len(own) * len(other) > _MOST_PAIRS_TRIED:
        firsts, seconds = meeting(own, np.zeros(len(own), int), other, np.zeros(len(other), int))
    else:
        bounds_meet = (own[:, None, :2] <= other[:, 2:]) & (other[:, :2] <= own[:, None, 2:])
        firsts, seconds = np.nonzero(bounds_meet.all(axis=2))
    distances = shape.distance(first[firsts], second[seconds])
    within = distances <= reach
    return firsts[within], seconds[within], distances[within]


def _mark_codes(centres: Floats) -> list[str]:
    """A hash of each mark's centre. It ignores the user, whose number may differ from one export to the next.

    Stored reviews hold these codes, so they must never change.
    """
    # Single precision survives a spreadsheet's rounding.
    bits = np.ascontiguousarray(centres + 0.0, "<f4").view("<u8")[:, 0]
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(multiplier)
    shifts = np.arange(60, 60 - 4 * _CODE_LENGTH, -4, dtype=np.uint64)
    letters = _LETTERS[(bits[:, None] >> shifts) & np.uint64(15)]
    codes: list[str] = letters.view(f"S{_CODE_LENGTH}")[:, 0].astype(str).tolist()
    return codes


class ImageGroups:
    """One image's groups, each known by the codes of its marks. Groups go by their rows in `Groups`."""

    def __init__(self, groups: Groups, image: int) -> None:
        marks = groups.members.marks
        rows = marks.rows(image)
        self._groups = groups
        self._name = marks.names[image]
        self._own = groups.of_image(image)
        self._viewers = int(marks.viewers.counts[image])
        codes = _mark_codes(marks.shape.centres(marks.geometry[rows]))
        self._all_codes = set(codes)
        self._codes_of: dict[int, list[str]] = defaultdict(list)
        self._groups_with: dict[str, set[int]] = defaultdict(set)
        for code, label in sorted(zip(codes, groups.members.labels[rows].tolist(), strict=True)):
            group = self._own.start + label
            if label >= 0 and len(self._codes_of[group]) < _MOST_CODES:
                self._codes_of[group].append(code)
                self._groups_with[code].add(group)

    def row_about(self, group: int, verdict: str = "", label: str = "") -> Correction:
        """The row that stores a verdict on this group. Without a label, it has the group's class."""
        groups = self._groups
        (own_class,) = groups.class_names_of(slice(group, group + 1))
        ((shown, beside),) = self.codes_for(np.array([group]))
        row = Correction(self._name, groups.geometry[group], verdict, label or own_class, bool(groups.kept[group]))
        return row._replace(marks_shown=shown, marks_beside=beside)

    def row_at(self, geometry: Geometry, verdict: str, label: str = "") -> Correction:
        """The row for an object that no group stands for. It will never be taken for one of its neighbours."""
        (neighbours,) = self._neighbours(geometry[None])
        beside = self._some_codes(neighbours, _FEWEST_CODES_BESIDE)
        return Correction(self._name, geometry, verdict, label, kept=False, marks_beside=beside)

    def codes_for(self, groups: Integers) -> list[tuple[str, str]]:
        """`marks_shown` and `marks_beside` for each of these groups."""
        cells = []
        for group, near in zip(groups.tolist(), self._neighbours(self._groups.geometry[groups]), strict=True):
            own = self._codes_of[group]
            # As many of each neighbour's as its own are enough to show that the two have merged.
            beside = self._some_codes([each for each in near if each != group], max(len(own), _FEWEST_CODES_BESIDE))
            cells.append((" ".join(own), beside))
        return cells

    def _some_codes(self, groups: Sequence[int], each: int) -> str:
        codes = [code for group in groups for code in self._codes_of[group][:each]]
        return " ".join(codes[: 4 * _MOST_CODES])

    def _neighbours(self, geometry: Geometry) -> list[list[int]]:
        groups = self._groups
        reach = _NEIGHBOURHOOD_OF_AREAS if groups.shape.has_area else _NEIGHBOURHOOD * groups.reach
        neighbours: list[list[int]] = [[] for _ in geometry]
        for _, place, group in self._near(geometry, reach):
            neighbours[place].append(group)
        return neighbours

    def _near(self, geometry: Geometry, reach: float) -> list[tuple[float, int, int]]:
        """The distance, the place in `geometry` and the group, for each pair within reach. The nearest come first."""
        groups = self._groups
        places, others, distances = near_pairs(groups.shape, geometry, groups.geometry[self._own], reach)
        distances[distances <= _ROUNDING * groups.reach] = 0
        return sorted(zip(distances.tolist(), places.tolist(), (others + self._own.start).tolist(), strict=True))

    def rulings(self, rows: Sequence[Correction]) -> Rulings:
        """From this image's rows in the order of their time.

        A row without a verdict only holds its group, so that no row that goes by place can fall on it.
        """
        follows_marks = [not self._all_codes.isdisjoint(row.marks_shown.split()) for row in rows]
        by_place = {} if all(follows_marks) else self._by_place(rows)
        found = []
        for place, row in enumerate(rows):
            if follows_marks[place]:
                found.append(self._by_marks(row))
            elif place in by_place:
                found.append(by_place[place])
        return _last_words(found)

    def rulings_for_sign_off(self, objects: Sequence[Correction]) -> list[Ruling]:
        """Those that leave the image with exactly these objects."""
        group_of = self._match(objects)
        rulings = [Ruling(row, group_of.get(place, NONE)) for place, row in enumerate(objects)]
        taken = set(group_of.values())
        for group in range(self._own.start, self._own.stop):
            if self._groups.kept[group] and group not in taken:
                rulings.append(Ruling(Correction(self._name, self._groups.geometry[group], "no"), group))
        return rulings

    def was_edited(self, ruling: Ruling) -> bool:
        """Whether a row has another class or place than its group, though that has the marks that it had."""
        row, group = ruling
        if group == NONE:
            return False
        if row.marks_shown:
            is_unchanged = row.marks_shown.split() == self._codes_of[group]
        else:
            is_unchanged = row.volunteers == self._volunteers(group)
        (own_class,) = self._groups.class_names_of(slice(group, group + 1))
        is_reclassified = own_class != "" and row.label not in ("", own_class)
        return is_unchanged and (is_reclassified or self._distance(row, group) > self._groups.reach / 2)

    def _by_marks(self, row: Correction) -> _Claim:
        shown = Counter(code for code in row.marks_shown.split() if code in self._all_codes)
        holders = {group for code in shown for group in self._groups_with.get(code, ())}
        if not holders:  # Its marks are noise now, so a yes adds the object and a no has nothing to remove.
            return _Claim(row, NONE)
        # Marks on one spot share a code, so several groups may seem to have them. The likest is the one.
        group = max(sorted(holders), key=lambda each: (self._shared(shown, each), -len(self._codes_of[each])))
        own = self._shared(shown, group)
        rest = Counter(self._codes_of[group]) - shown
        foreign = (rest & Counter(row.marks_beside.split())).total()
        fits = 2 * own > shown.total() and own > foreign
        if row.verdict == "no" and self._groups.kept[group]:
            # Many later marks may have made a real object of it, unless there was nothing beside it to mistake it for.
            is_mostly_own = own > rest.total()
            is_alone_in_place = not row.marks_beside and self._distance(row, group) <= self._groups.reach / 2
            fits = fits and (is_mostly_own or is_alone_in_place)
        return _Claim(row, group, fits)

    def _shared(self, codes: Counter[str], group: int) -> int:
        return (codes & Counter(self._codes_of[group])).total()

    def _distance(self, row: Correction, group: int) -> float:
        return float(self._groups.shape.distance(row.geometry[None], self._groups.geometry[group : group + 1])[0])

    def _volunteers(self, group: int) -> int:
        members = self._groups.members
        return int((members.volunteers if members.marks.users_are_known else members.sizes)[group])

    def _by_place(self, rows: Sequence[Correction]) -> dict[int, _Claim]:
        """By the row's position, for those that are the last word at their place."""
        places = self._last_at_each_place(rows)
        rows = [rows[place] for place in places]
        group_of = self._match(rows)
        near = self._near(_geometry_of(rows), self._groups.reach)
        # A row that is left without a group has merged with the one within its reach.
        merged = {group for _, at, group in near if at not in group_of}
        claims = {}
        for at, row in enumerate(rows):
            group = group_of.get(at)
            if group is None:
                group = self._moved_from(row, set(group_of.values()))
            is_unsure = row.verdict == "no" and group != NONE and self._has_changed(row, group, group in merged)
            claims[places[at]] = _Claim(row, group, fits=not is_unsure)
        return claims

    def _has_changed(self, row: Correction, group: int, has_merged: bool) -> bool:
        """Whether a group may be another thing than the one that a row was written about."""
        if row.marks_shown:  # None of which are in the table.
            return True
        if self._distance(row, group) <= _ROUNDING * self._groups.reach:
            return False
        is_clear_now = row.kept is False and self._groups.kept[group] and 2 * self._volunteers(group) > self._viewers
        return bool(has_merged or is_clear_now)

    def _moved_from(self, row: Correction, taken: set[int]) -> int:
        """The group of a --doubtful row that was moved out of its reach: the nearest, if it is free and alike."""
        groups = self._groups
        if row.volunteers is None or row.verdict == "no" or self._own.start == self._own.stop:
            return NONE
        offsets = groups.shape.centres(groups.geometry[self._own]) - groups.shape.centres(row.geometry[None])
        nearest = self._own.start + int(np.hypot(*offsets.T).argmin())
        is_alike = row.volunteers == self._volunteers(nearest) and row.kept == groups.kept[nearest]
        return nearest if is_alike and nearest not in taken else NONE

    def _candidates(self, rows: Sequence[Correction]) -> list[tuple[float, int, int]]:
        """As `_near`. Groups on one spot are told apart by `kept` and by class."""
        if not rows:
            return []
        ranked = []
        for distance, place, group in self._near(_geometry_of(rows), self._groups.reach):
            row = rows[place]
            if not row.marks_shown and not set(row.marks_beside.split()).isdisjoint(self._codes_of[group]):
                continue  # The expert added this object beside that group.
            (own_class,) = self._groups.class_names_of(slice(group, group + 1))
            unlike = (row.kept != bool(self._groups.kept[group]), row.label != own_class, not row.verdict, -place)
            ranked.append((distance, unlike, place, group))
        return [(distance, place, group) for distance, _, place, group in sorted(ranked)]

    def _match(self, rows: Sequence[Correction]) -> dict[int, int]:
        """The group of each row that finds one: one to one, the nearest first."""
        group_of: dict[int, int] = {}
        taken = set()
        for _, place, group in self._candidates(rows):
            if place not in group_of and group not in taken:
                group_of[place] = group
                taken.add(group)
        return group_of

    def _last_at_each_place(self, rows: Sequence[Correction]) -> list[int]:
        """The positions of the rows that no other row about the same thing overrules."""
        copied_from: dict[int, int] = {}
        for distance, place, group in self._candidates(rows):
            if distance == 0:
                copied_from.setdefault(place, group)
        geometry = _geometry_of(rows)
        reach = self._groups.reach
        pairs = near_pairs(self._groups.shape, geometry, geometry, _SAME_PLACE * reach)
        overruled = set()
        for earlier, later, distance in zip(*(column.tolist() for column in pairs), strict=True):
            first = rows[earlier]
            second = rows[later]
            is_object_and_near_miss = {first.kept, second.kept} == {True, False}
            has_two_classes = len({first.label, second.label} - {""}) > 1 and distance > _ROUNDING * reach
            has_two_groups = len({copied_from.get(earlier), copied_from.get(later)} - {None}) > 1
            if earlier < later and not (is_object_and_near_miss or has_two_classes or has_two_groups):
                overruled.add(later if first.verdict and not second.verdict else earlier)
        return [place for place in range(len(rows)) if place not in overruled]


def _geometry_of(rows: Sequence[Correction]) -> Geometry:
    return np.array([row.geometry for row in rows])


def _last_words(claims: Sequence[_Claim]) -> Rulings:
    """At most one ruling for each group, and those that have none."""
    holders: dict[int, Correction] = {}
    without_group = []
    set_aside = []
    # Verdicts choose before blank rows, and those that fit before those that do not.
    for row, group, fits in sorted(_latest_first(claims), key=lambda each: (not each.row.verdict, not each.fits)):
        holder = holders.get(group)
        if group == NONE:
            without_group.append(row)
        elif holder is None and fits:
            holders[group] = row
        elif holder is not None and _are_two_objects(row, holder):
            without_group.append(row)
        elif row.verdict and (holder is None or _are_of_other_marks(row, holder)):
            set_aside.append(row)
    standing = [Ruling(row, group) for group, row in holders.items()] + [Ruling(row, NONE) for row in without_group]
    return Rulings(sorted(standing, key=lambda each: each.row.number), set_aside)


def _latest_first(claims: Sequence[_Claim]) -> list[_Claim]:
    """Without those that a later verdict on the same marks overrules."""
    judged_marks: set[str] = set()
    judged_groups = {NONE}
    left = []
    for claim in reversed(claims):
        shown = claim.row.marks_shown.split()
        is_judged_again = 2 * sum(code in judged_marks for code in shown) > len(shown)
        # Another group may have marks on the very same spots, and so the same codes.
        has_own_group = claim.fits and claim.group not in judged_groups
        if has_own_group or not is_judged_again:
            left.append(claim)
        if claim.row.verdict:
            judged_marks.update(shown)
            judged_groups.add(claim.group)
    return left


def rulings_on(rows: Sequence[Correction], groups: Groups, image: int) -> list[Ruling]:
    return ImageGroups(groups, image).rulings(rows).standing


def rulings_for_sign_off(objects: Sequence[Correction], groups: Groups, image: int) -> list[Ruling]:
    return ImageGroups(groups, image).rulings_for_sign_off(objects)


def _are_of_other_marks(first: Correction, second: Correction) -> bool:
    return bool(first.marks_shown and second.marks_shown)


def _are_two_objects(first: Correction, second: Correction) -> bool:
    """The expert confirmed both, so both stay although their marks have merged."""
    return first.verdict == second.verdict == "yes" and _are_of_other_marks(first, second)


def doubtful_table(groups: Groups, verdicts: Sequence[Ruling] = ()) -> pd.DataFrame:
    """`apply --doubtful`: every group, the most doubtful first, with any verdict that it has and room for one."""
    members = groups.members
    marks = members.marks
    codes = []
    for image in np.flatnonzero(np.diff(members.starts)).tolist():
        own = groups.of_image(image)
        codes += ImageGroups(groups, image).codes_for(np.arange(own.start, own.stop))
    geometry = groups.geometry.copy()
    classes = groups.class_names_of(slice(None))
    answers = [""] * len(members)
    for row, group in verdicts:
        if group != NONE:
            geometry[group] = row.geometry
            classes[group] = row.label or classes[group]
            answers[group] = row.verdict

    columns: dict[str, Any] = {"file_rad": named(marks.names, members.images), **marks.shape.cells(geometry)}
    columns["class"] = classes
    columns["marks_shown"] = [shown for shown, _ in codes]
    columns["marks_beside"] = [beside for _, beside in codes]
    columns["volunteers"] = members.volunteers if marks.users_are_known else None
    columns["kept"] = groups.kept
    columns["doubt"] = groups.doubt.round(SHOWN_DECIMALS)
    columns["verdict"] = answers
    table = pd.DataFrame(columns).iloc[groups.by_doubt]
    added = [row for row, group in verdicts if group == NONE and row.verdict == "yes"]
    if added:
        table = pd.concat([table, _table_of_added(added, marks.shape)])
    if members.classes is None:
        table = table.drop(columns="class")
    return table.reset_index(drop=True)


def _table_of_added(rows: Sequence[Correction], shape: Shape) -> pd.DataFrame:
    columns: dict[str, Any] = {"file_rad": [row.image for row in rows], **shape.cells(_geometry_of(rows))}
    columns["class"] = [row.label for row in rows]
    columns["marks_shown"] = [row.marks_shown for row in rows]
    columns["marks_beside"] = [row.marks_beside for row in rows]
    return pd.DataFrame(columns).assign(kept=False, doubt=0.0, verdict="yes")


def require_no_verdicts(path: PathLike) -> None:
    """Running the same command again must not wipe out what has been written in its table since."""
    if not (Path(path).is_file() and Path(path).stat().st_size):
        return
    loss = "verdicts, which would be lost. Choose another name, or delete it first."
    try:
        with open_table(path, [["verdict"]]) as table:
            column = table.required_column("verdict")
            has_verdicts = any(cells[column].strip().casefold() not in BLANKS for _, cells in table.rows([column]))
    except InputError as error:
        raise InputError(f"{path} is no longer as --doubtful writes it, and may have {loss}") from error
    if has_verdicts:
        raise InputError(f"{path} has {loss}")
