"""Geometry as the page has it. A figure is one mark's cells, or more for a shape that the page has no module for."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from crowdsweep_common.errors import InputError
from crowdsweep_common.shapes.shape import MAX_COORDINATE, Geometry, Shape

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
