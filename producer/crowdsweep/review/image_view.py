"""What the page is told of one image: its marks, its groups with their verdicts, and the frame around them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from crowdsweep.catalogue.groups import Groups
from crowdsweep.catalogue.verdicts import Ruling
from crowdsweep.sweeps.matches import NONE
from crowdsweep_common.arrays import Integers
from crowdsweep_common.errors import InputError
from crowdsweep_common.scoring.objects import NOISE
from crowdsweep_common.shapes.shape import MAX_COORDINATE, Geometry, Shape

# Geometry as the page has it. A figure is one mark's cells, or more for a shape that the page has no module for.

PAGE = Path(__file__).with_name("page")
_ANY_SHAPE = "other"


def module_for(shape: Shape) -> str:
    return shape.name if (PAGE / "shapes" / f"{shape.name}.js").exists() else _ANY_SHAPE


def cells_of(shape: Shape, geometry: Geometry | Sequence[Geometry]) -> list[tuple[Any, ...]]:
    """Also takes a list of rows."""
    columns = shape.cells(np.asarray(geometry)).values() if len(geometry) else ()
    return list(zip(*(column.tolist() for column in columns), strict=True))


def from_cells(shape: Shape, rows: Sequence[Sequence[Any]]) -> Geometry:
    """With the checks that a table's rows get."""
    cells = np.array(rows, object if shape.is_text else float).reshape(len(rows), len(shape.columns))
    if not (shape.is_text or (np.abs(cells) <= MAX_COORDINATE).all()):
        raise InputError("An object lies too far away.")
    built = shape.build(list(cells.T))
    for problem in built.problems:
        if problem.rows.any():
            raise InputError(f"An object's {shape.columns[problem.column]} {problem.text}.")
    return built.geometry


def figures_of(shape: Shape, geometry: Geometry | Sequence[Geometry]) -> list[Any]:
    cells = cells_of(shape, geometry)
    if module_for(shape) != _ANY_SHAPE or not cells:
        return cells
    return [
        {"cells": own, "outline": [path.tolist() for path in paths], "shift": (0, 0)}
        for own, paths in zip(cells, shape.outlines(np.asarray(geometry)), strict=True)
    ]


def from_figures(shape: Shape, figures: Sequence[Any]) -> Geometry:
    try:
        if module_for(shape) != _ANY_SHAPE:
            return from_cells(shape, figures)
        shifts = np.array([figure["shift"] for figure in figures], float).reshape(-1, 2)
        return shape.moved(from_cells(shape, [figure["cells"] for figure in figures]), shifts)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"These are no {shape.plural}: {error}") from error


Json = dict[str, Any]

# So many groups are sent around one that is checked.
_NEIGHBOURS = 300
# Without a picture, points are framed at least this many reaches wide, or one object's scatter would fill it.
_LEAST_REACHES, _MARGIN = 40, 0.04


def surroundings(groups: Groups, image: int, around: int | None) -> Integers:
    own = groups.of_image(image)
    if around is None:
        return np.arange(own.start, own.stop)
    centres = groups.shape.centres(groups.geometry[own])
    nearest = np.argsort(np.hypot(*(centres - centres[around - own.start]).T))[:_NEIGHBOURS]
    return np.union1d(nearest + own.start, [around])


def describe_groups(groups: Groups, rows: Integers, rulings: list[Ruling], can_withdraw: bool) -> list[Json]:
    """These groups, as the rulings leave them, and then the objects that those add."""
    members, shape = groups.members, groups.shape
    columns = {
        "id": rows.tolist(),
        "figure": figures_of(shape, groups.geometry[rows]),
        "class": groups.class_names_of(rows),
        "kept": groups.kept[rows].tolist(),
        "marks": members.sizes[rows].tolist(),
        "volunteers": members.volunteers[rows].tolist() if members.marks.users_are_known else [None] * len(rows),
    }
    unjudged = {"verdict": "", "row": None}
    described: list[Json] = [
        dict(zip(columns, cells, strict=True)) | unjudged for cells in zip(*columns.values(), strict=True)
    ]
    by_id = {each["id"]: each for each in described}
    for (row, group), figure in zip(rulings, figures_of(shape, [each.row.geometry for each in rulings]), strict=True):
        if (group, row.verdict) == (NONE, "yes"):
            entry: Json = {"id": None, "class": "", "kept": False}
            described.append(entry)
        else:
            entry = by_id.get(group, {})
        entry |= {"verdict": row.verdict, "row": row.number if can_withdraw else None}
        if row.verdict == "yes":
            has_class = row.label and members.classes is not None
            entry |= {"figure": figure} | ({"class": row.label} if has_class else {})
    return described


def describe_marks(groups: Groups, image: int, of_group: int | None) -> list[Json]:
    marks, own = groups.members.marks, groups.members.marks.rows(image)
    labels = groups.members.labels[own]
    ids = np.where(labels == NOISE, NONE, labels + groups.of_image(image).start)
    places = np.arange(len(ids)) if of_group is None else np.flatnonzero(ids == of_group)
    rows = places + own.start
    users = [marks.user_names[user] if user >= 0 else "" for user in marks.users[rows].tolist()]
    classes = [""] * len(rows) if marks.classes is None else [marks.class_names[each] for each in marks.classes[rows]]
    cells = zip(figures_of(marks.shape, marks.geometry[rows]), ids[places].tolist(), users, classes, strict=True)
    return [{"figure": figure, "group": group, "user": user, "class": label} for figure, group, user, label in cells]


def frame_of(groups: Groups, image: int, picture_size: tuple[int, int] | None) -> list[float]:
    """Left, top, right and bottom, with room for the picture and for every mark."""
    corners = groups.shape.bounds(groups.members.marks.of_image(image)).reshape(-1, 2)
    if picture_size or not len(corners):
        corners = np.vstack([corners, (0, 0), picture_size or (1, 1)])
    low, high = corners.min(axis=0), corners.max(axis=0)
    if not picture_size:
        least = 0 if groups.shape.has_area else _LEAST_REACHES * groups.reach
        room = np.maximum(least - (high - low), 0) / 2 + _MARGIN * (high - low).max()
        low, high = low - room, high + room
    return [*low.tolist(), *high.tolist()]
