"""What the page is told of one image: its marks, its groups with their verdicts, and the frame around them.

The page has geometry as figures. A figure is one mark's cells, in the order of its shape's columns. For a shape that
the page has no module for, it also has the outline to draw, and how far it was moved.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from crowdsweep.catalogue.groups import Groups
from crowdsweep.catalogue.verdicts import Ruling
from crowdsweep.report.image import Frame, ImageContents
from crowdsweep.sweeps.matches import NONE
from crowdsweep_common.arrays import Integers
from crowdsweep_common.errors import InputError
from crowdsweep_common.scoring.objects import NOISE
from crowdsweep_common.shapes.shape import MAX_COORDINATE, Geometry, Shape

Json = dict[str, Any]

PAGE = Path(__file__).with_name("page")
_ANY_SHAPE = "other"
# So many groups are sent around one that is checked.
_NEIGHBOURS = 300
# Without a picture, points are framed at least this many reaches wide, or one object's scatter would fill it.
_LEAST_REACHES = 40


def module_for(shape: Shape) -> str:
    """The name of the page's module that draws and edits this shape."""
    return shape.name if (PAGE / "shapes" / f"{shape.name}.js").exists() else _ANY_SHAPE


def cells_of(shape: Shape, geometry: Geometry | Sequence[Geometry]) -> list[tuple[Any, ...]]:
    """Each row's cells, as a table has them. It also takes a list of rows."""
    if not len(geometry):
        return []
    columns = [column.tolist() for column in shape.cells(np.asarray(geometry)).values()]
    return list(zip(*columns, strict=True))


def from_cells(shape: Shape, rows: Sequence[Sequence[Any]]) -> Geometry:
    """The reverse of `cells_of`, with the checks that a table's rows get."""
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
    figures = []
    for own, paths in zip(cells, shape.outlines(np.asarray(geometry)), strict=True):
        figures.append({"cells": own, "outline": [path.tolist() for path in paths], "shift": (0, 0)})
    return figures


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


def surroundings(groups: Groups, image: int, around: int | None) -> Integers:
    """An image's groups: all of them, or those near one."""
    own = groups.of_image(image)
    if around is None:
        return np.arange(own.start, own.stop)
    centres = groups.shape.centres(groups.geometry[own])
    offsets = centres - centres[around - own.start]
    nearest = np.argsort(np.hypot(*offsets.T))[:_NEIGHBOURS]
    return np.union1d(nearest + own.start, [around])


def describe_groups(groups: Groups, rows: Integers, rulings: list[Ruling]) -> list[Json]:
    """These groups as the rulings leave them, and then the objects that those add, which have no `id`."""
    members = groups.members
    has_volunteers = members.marks.users_are_known
    figures = figures_of(groups.shape, groups.geometry[rows])
    described: dict[int, Json] = {}
    for group, figure, label in zip(rows.tolist(), figures, groups.class_names_of(rows), strict=True):
        described[group] = {
            "id": group,
            "figure": figure,
            "class": label,
            "kept": bool(groups.kept[group]),
            "marks": int(members.sizes[group]),
            "volunteers": int(members.volunteers[group]) if has_volunteers else None,
            "isOwned": groups.owned is None or bool(groups.owned[group]),
            "verdict": "",
            "row": None,
        }

    added = []
    figures = figures_of(groups.shape, [ruling.row.geometry for ruling in rulings])
    for (row, group), figure in zip(rulings, figures, strict=True):
        said: Json = {"verdict": row.verdict, "row": row.number}
        if row.label and members.classes is not None:
            said["class"] = row.label
        if row.verdict == "yes":
            said["figure"] = figure
        if group in described:
            described[group] |= said
        elif group == NONE and row.verdict == "yes":
            added.append({"id": None, "class": "", "kept": False} | said)
    return [*described.values(), *added]


def is_object(described: Json) -> bool:
    """Whether one of `describe_groups` is in the corrected catalogue."""
    if described["verdict"]:
        return bool(described["verdict"] == "yes")
    return bool(described["kept"])


def corrected_objects(
    groups: Groups, rows: Integers, rulings: Mapping[int, list[Ruling]]
) -> tuple[Integers, Geometry, list[str]]:
    """The image, the geometry and the class of each object that these groups give under the rulings on their images."""
    said = [(image, ruling) for image, own in rulings.items() for ruling in own]
    is_unjudged = ~np.isin(rows, [ruling.group for _, ruling in said])
    rows = rows[groups.kept[rows] & is_unjudged]
    images = groups.members.images[rows].tolist()
    geometry = [groups.geometry[rows]]
    labels = groups.class_names_of(rows)
    for image, (row, group) in said:
        if row.verdict == "yes":
            own_class = "" if group == NONE else groups.class_names_of(slice(group, group + 1))[0]
            images.append(image)
            geometry.append(row.geometry[None])
            labels.append(row.label or own_class)
    return np.array(images, np.int64), np.concatenate(geometry), labels


def describe_marks(groups: Groups, image: int, of_group: int | None) -> list[Json]:
    """An image's marks, or only one group's."""
    contents = ImageContents.of(groups.members, image)
    first_group = groups.of_image(image).start
    owners = np.where(contents.labels == NOISE, NONE, contents.labels.astype(np.int64) + first_group)
    rows = np.arange(len(owners))
    if of_group is not None:
        rows = rows[owners == of_group]
    marks = contents.marks.take(rows)
    figures = figures_of(contents.shape, marks.geometry)
    described = []
    for row, figure, label in zip(rows.tolist(), figures, contents.classes_of(marks), strict=True):
        described.append({"figure": figure, "group": int(owners[row]), "user": contents.users[row], "class": label})
    return described


def frame_of(groups: Groups, image: int, picture_size: tuple[int, int] | None) -> Frame:
    """With room for the picture and for every mark."""
    least_width = 0 if groups.shape.has_area else _LEAST_REACHES * groups.reach
    return ImageContents.of(groups.members, image).frame(picture_size, least_width)
