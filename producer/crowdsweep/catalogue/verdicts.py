"""Which group each row of corrections is about. That goes by place, so it survives a new export or another setting."""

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

# `apply --doubtful`: every group, the most doubtful first, as a table to write verdicts in.


def doubtful_table(groups: Groups) -> pd.DataFrame:
    members, marks, order = groups.members, groups.members.marks, groups.by_doubt
    columns: dict[str, Any] = {"file_rad": named(marks.names, members.images[order])}
    columns |= marks.shape.cells(groups.geometry[order])
    if members.classes is not None:
        columns["class"] = named(marks.class_names, members.classes[order])
    columns["volunteers"] = members.volunteers[order] if marks.users_are_known else None
    columns |= {"kept": groups.kept[order], "doubt": groups.doubt[order].round(SHOWN_DECIMALS), "verdict": ""}
    return pd.DataFrame(columns)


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


# As parts of the reach. Rows this close are about one thing; a row this close to a group was copied from it.
_SAME_PLACE, _ROUNDING = 0.1, 1e-4
# With more, a tree of the bounds is quicker than trying each pair.
_MOST_PAIRS_TRIED = 100_000


class Ruling(NamedTuple):
    row: Correction
    # NONE where the row finds no group.
    group: int


def near_pairs(shape: Shape, first: Geometry, second: Geometry, reach: float) -> tuple[Integers, Integers, Floats]:
    """The rows in each, and the distance, of the pairs within reach. Only those whose bounds are near are measured."""
    own, other = reach_boxes(shape, first, reach), reach_boxes(shape, second, reach)
    if len(own) * len(other) > _MOST_PAIRS_TRIED:
        firsts, seconds = meeting(own, np.zeros(len(own), int), other, np.zeros(len(other), int))
    else:
        firsts, seconds = np.nonzero(((own[:, None, :2] <= other[:, 2:]) & (other[:, :2] <= own[:, None, 2:])).all(2))
    distances = shape.distance(first[firsts], second[seconds])
    within = distances <= reach
    return firsts[within], seconds[within], distances[within]


def _geometry_of(rows: Sequence[Correction]) -> Geometry:
    return np.array([row.geometry for row in rows])


def _same_places(rows: Sequence[Correction], groups: Groups) -> list[int]:
    """For each row, the first that is about the same thing.

    An object and a near miss beside it are two things, and so are two groups of different classes.
    """
    geometry, first = _geometry_of(rows), list(range(len(rows)))
    pairs = near_pairs(groups.shape, geometry, geometry, _SAME_PLACE * groups.reach)
    for row, other, distance in zip(*(column[pairs[1] < pairs[0]].tolist() for column in pairs), strict=True):
        two_classes = len({rows[row].label, rows[other].label} - {""}) > 1 and distance > _ROUNDING * groups.reach
        if not two_classes and {rows[row].kept, rows[other].kept} != {True, False}:
            first[row] = min(first[row], first[other])
    return first


def _candidates(rows: Sequence[Correction], groups: Groups, image: int) -> list[tuple[int, int, bool]]:
    """Each row and group within reach, and whether they coincide. The nearest come first.

    Groups can lie on one spot. They are then told apart by `kept` and by class, and a later verdict chooses first.
    """
    own = groups.of_image(image)
    places, others, distances = near_pairs(groups.shape, _geometry_of(rows), groups.geometry[own], groups.reach)
    others, coincide = others + own.start, distances <= _ROUNDING * groups.reach
    pairs = list(zip(places.tolist(), others.tolist(), coincide.tolist(), strict=True))
    kept, classes = groups.kept[others].tolist(), groups.class_names_of(others)
    ties = [
        (rows[place].kept != was_kept, rows[place].label != name, not rows[place].verdict, -place)
        for (place, _, _), was_kept, name in zip(pairs, kept, classes, strict=True)
    ]
    ranked = sorted(zip(np.where(coincide, 0, distances).tolist(), ties, pairs, strict=True))
    return [pair for _, _, pair in ranked]


def _match_rows(rows: Sequence[Correction], groups: Groups, image: int, things: Sequence[int]) -> list[int]:
    """The group of each of an image's rows, one to one and nearest first. Rows of one of `things` count as one."""
    found, group_of_thing, thing_of_group = dict[int, int](), dict[int, int](), dict[int, int]()
    # For a row that is left over, the nearest group that another row of its thing has.
    shared = dict[int, int]()
    for row, group, coincide in _candidates(rows, groups, image):
        if thing_of_group.get(group) == things[row]:
            shared.setdefault(row, group)
        elif row not in found and group not in thing_of_group and (coincide or things[row] not in group_of_thing):
            found[row], thing_of_group[group] = group, things[row]
            group_of_thing.setdefault(things[row], group)
    return [found.get(row, shared.get(row, group_of_thing.get(thing, NONE))) for row, thing in enumerate(things)]


def rulings_on(rows: Sequence[Correction], groups: Groups, image: int) -> list[Ruling]:
    """The last word on each thing. A row with no verdict only holds its group, so that no other's falls on it."""
    if not rows:
        return []
    things, last = _same_places(rows, groups), dict[tuple[int, int], Ruling]()
    for row, thing, group in zip(rows, things, _match_rows(rows, groups, image, things), strict=True):
        key = group, thing if group == NONE else 0
        if row.verdict or key not in last:
            last[key] = Ruling(row, group)
    return list(last.values())


def rulings_for_sign_off(objects: Sequence[Correction], groups: Groups, image: int) -> list[Ruling]:
    """Those that leave an image with exactly these objects."""
    found = _match_rows(objects, groups, image, range(len(objects))) if objects else []
    name, own = groups.members.marks.names[image], groups.of_image(image)
    gone = np.setdiff1d(np.flatnonzero(groups.kept[own]) + own.start, found).tolist()
    return [*map(Ruling, objects, found), *(Ruling(Correction(name, groups.geometry[at], "no"), at) for at in gone)]
