"""Which column of a table holds what."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crowdsweep.reading.folders import Member
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.tables import Table, Wanted, header_key
from crowdsweep.writing.coco import CocoIds
from crowdsweep_common.arrays import Floats
from crowdsweep_common.errors import InputError, option_name
from crowdsweep_common.log import log
from crowdsweep_common.shapes.registry import SHAPES, find_shape
from crowdsweep_common.shapes.shape import Shape

# Tables that give a box by its corners, or by its top left corner and its size.

_BOX = ("x", "y", "width", "height")
# The names of the near corner's x and y, and then the far one's.
_NAMED = (
    ("x_min", "y_min", "x_max", "y_max"),
    ("min_x", "min_y", "max_x", "max_y"),
    ("left", "top", "right", "bottom"),
    ("xtl", "ytl", "xbr", "ybr"),
)
_NUMBERED = (("x1", "y1", "x2", "y2"), ("x0", "y0", "x1", "y1"))
_NEAR = [*(names[:2] for names in (*_NAMED, *_NUMBERED)), ("bbox_x", "bbox_y"), ("bx", "by")]
# What such tables call the image's column.
IMAGE_NAMES = ("filename", "image_name", "image_path", "image", "image_id")


class Corners(NamedTuple):
    names: Wanted
    # Whether the last two columns are the far corner, and not the size.
    has_far_corner: bool
    # Numbered corners may come in either order.
    any_order: bool = False

    def box(self, values: Sequence[Floats]) -> list[Floats]:
        """The centre and the size."""
        near, rest = np.array(values[:2]), np.array(values[2:])
        if not self.has_far_corner:
            return [*near + rest / 2, *rest]
        return [*(near + rest) / 2, *(np.abs(rest - near) if self.any_order else rest - near)]


_IMAGEJ_BOUNDS = Corners([["bx"], ["by"], ["width"], ["height"]], has_far_corner=False)
# R writes a missing value so.
NO_CLASS = ("NA",)


def corner_forms(options: ReadOptions) -> list[Corners]:
    """For boxes and their centres. Two corners come first, since a width beside them is often the image's."""
    if not set(options.geometry_columns) <= set(_BOX):
        return []
    sizes = [
        [*filter(None, [options.width_column]), "width", "w", "bbox_width", "bbox_w"],
        [*filter(None, [options.height_column]), "height", "h", "bbox_height", "bbox_h"],
    ]
    two = [Corners([[name] for name in names], True, names in _NUMBERED) for names in (*_NAMED, *_NUMBERED)]
    return [*two, *(Corners([[x], [y], *sizes], False) for x, y in _NEAR)]


def is_corner_name(name: str) -> bool:
    return header_key(name) in {header_key(each) for names in (*_NAMED, *_NEAR) for each in names}


# napari counts its axes as an array does: rows first.
_NAPARI = {"x": "axis-1", "y": "axis-0"}


@dataclass(frozen=True)
class Layout:
    """Positions in the header; None for what the table does not have, or is not asked for."""

    # Text is the name that a folder gives to all the table's rows.
    image: int | str
    user: int | str | None
    # The shape's columns, or those of `corners`; empty in a table of counts.
    geometry: list[int]
    corners: Corners | None
    label: int | None
    group: int | None
    # The viewers in the volunteers' table, and the objects in the experts'.
    count: int | None
    score: int | None
    frame: int | None
    # Those of `Request.carried` that the table has.
    carried: dict[str, int]
    # Columns that an option names and this table lacks, with what is read in their place.
    lacks: dict[str, str]

    def texts(self, shape: Shape) -> list[int]:
        roles = (self.image, self.user, self.label, self.group, self.frame)
        names = [column for column in roles if isinstance(column, int)]
        return [*names, *self.carried.values(), *(self.geometry if shape.is_text else ())]

    def numbers(self, shape: Shape) -> list[int]:
        geometry = () if shape.is_text else self.geometry
        return [column for column in (*geometry, self.count, self.score) if column is not None]


@dataclass(frozen=True)
class Request:
    """What is asked of one of a study's two sources."""

    options: ReadOptions
    of_experts: bool = False
    # Names of columns that come from a sweep, and were not given for this source.
    inherited: Container[str] = ()
    # Further columns to read as text.
    carried: Sequence[str] = ()
    # What the ids in a detector's results stand for.
    experts_ids: CocoIds = field(default_factory=CocoIds)
    # Whether several experts may each count an image, which then has their mean.
    mean_counts: bool = False
    # Whether the shape is still to be chosen, so that the header of any will do.
    any_shape: bool = False

    @property
    def shape(self) -> Shape:
        return find_shape(self.options.shape)

    @property
    def count_column(self) -> str | None:
        return self.options.count_column if self.of_experts else self.options.viewers_column

    @property
    def geometry(self) -> dict[str, str | None]:
        """The name that the user gave, if any, for each standard column."""
        return {} if self.of_experts and self.count_column else self.options.geometry_columns

    @property
    def has_users(self) -> bool:
        return not (self.of_experts and (self.options.pool_experts or (self.count_column and not self.mean_counts)))

    @cached_property
    def corner_forms(self) -> list[Corners]:
        return corner_forms(self.options) if self.geometry else []

    @cached_property
    def other_headers(self) -> list[Wanted]:
        """What a header is known by, if it lacks the shape's own columns."""
        headers = [form.names for form in self.corner_forms]
        if self.any_shape:
            headers += [_names_of(shape, self.options) for shape in SHAPES.values() if "x" not in shape.columns]
        return headers

    def wanted(self, in_folder: bool) -> Wanted:
        """What a header is known by, unless it has corners."""
        given = self.geometry if in_folder else {"file_rad": self.options.image_column} | self.geometry
        wanted = [list(filter(None, (name, usual, _NAPARI.get(usual)))) for usual, name in given.items()]
        return [*wanted, [self.count_column]] if self.of_experts and self.count_column else wanted


def _names_of(shape: Shape, options: ReadOptions) -> Wanted:
    """For each of the shape's columns, the names that it may have, in order of preference."""
    names = [(getattr(options, f"{usual}_column"), usual, _NAPARI.get(usual)) for usual in shape.columns]
    return [[name for name in own if name] for own in names]


def shapes_in_header(table: Table, request: Request) -> dict[str, list[int]]:
    """The columns of each shape that the table could be read as. A box's may be its corners."""
    find = _Finder(table)
    headers = {name: _names_of(shape, request.options) for name, shape in SHAPES.items()}
    if table.has(_IMAGEJ_BOUNDS.names):
        headers["box"] = _IMAGEJ_BOUNDS.names
        del headers["rotated-box"]  # ImageJ's Angle is that of a fitted ellipse.
    if not table.has(headers["point"]):
        corners = [form.names for form in request.corner_forms if table.has(form.names)]
        if corners and not table.has(headers["line"]):
            headers["box"] = corners[0]
    return {name: find.all_of(header) for name, header in headers.items() if table.has(header)}


def image_column(table: Table, request: Request) -> int | None:
    return _Finder(table).first_of(filter(None, [request.options.image_column, "file_rad"]))


class _Finder:
    def __init__(self, table: Table) -> None:
        self.table = table
        self.lacks: dict[str, str] = {}

    def named(self, name: str | None) -> int | None:
        return self.table.column(name, True) if name else None

    def required(self, name: str | None) -> int | None:
        return self.table.required_column(name, True) if name else None

    def named_or_usual(self, name: str | None, usual: str, last_resort: str = "nothing") -> int | None:
        if (column := self.named(name)) is None:
            column = self.table.column(usual)
            if name:
                self.lacks[name] = last_resort if column is None else f"its column {usual!r}"
        return column

    def first_of(self, names: Iterable[str]) -> int | None:
        return next((column for column in map(self.named, names) if column is not None), None)

    def all_of(self, header: Wanted) -> list[int]:
        return [column for column in map(self.first_of, header) if column is not None]

    def corners(self, request: Request) -> tuple[Corners, list[int]]:
        form = next(form for form in request.corner_forms if self.table.has(form.names))
        self.lacks |= {
            name: "each box by its corner" for name in request.geometry.values() if name and self.named(name) is None
        }
        return form, [column for column in map(self.first_of, form.names) if column is not None]

    def coordinate(self, name: str | None, usual: str) -> int:
        table = self.table
        if (column := self.named_or_usual(name, usual, f"its column {_NAPARI.get(usual)!r}")) is not None:
            return column
        if table.column("vertex-index") is not None:
            raise InputError(f"{table.name} holds the corners of napari shapes. Only a layer of points can be read.")
        if table.column("axis-2") is not None:
            raise InputError(f"{table.name} has more than two axes. Choose two with --x-column and --y-column.")
        return table.required_column(_NAPARI[usual])


def find_layout(table: Table, request: Request, member: Member | None) -> Layout:
    """For a table in a folder, `member` supplies the image and the user, unless the table has their columns."""
    options, find = request.options, _Finder(table)
    image: int | str | None = find.named_or_usual(options.image_column, "file_rad", "each file's name")
    if (
        options.shape == "box"
        and not any(request.geometry.values())
        and request.geometry
        and table.has(_IMAGEJ_BOUNDS.names)
    ):
        corners, geometry = _IMAGEJ_BOUNDS, find.all_of(_IMAGEJ_BOUNDS.names)
        image = find.first_of(IMAGE_NAMES) if image is None and not options.image_column else image
    elif table.has(request.wanted(in_folder=True)):
        corners, geometry = None, [find.coordinate(name, usual) for usual, name in request.geometry.items()]
    else:
        corners, geometry = find.corners(request)
        image = find.first_of(IMAGE_NAMES) if image is None and not options.image_column else image
    user = member.user(has_images=image is not None) if member else None
    if image is None:
        image = member.stem if member else table.required_column(options.image_column or "file_rad")
    if request.of_experts:
        user_column = _expert_column(find, options) if request.has_users else None
        label = find.named(options.class_column) if geometry else None
        group, count = find.required(options.group_by), find.required(options.count_column)
    else:
        user_column, count = _volunteer_columns(find, request, user is not None)
        label, group = (find.named if member else find.required)(options.class_column), None
    named = user_column if user_column is not None else user if request.has_users else None
    score = None if request.of_experts else find.required(options.score_column)
    carried = {name: column for name in request.carried if (column := find.named(name)) is not None}
    frame = None if request.of_experts else table.column("frame", exact_wins=True)
    layout = Layout(image, named, geometry, corners, label, group, count, score, frame, carried, find.lacks)
    _require_different(table, layout, request)
    return layout


def _expert_column(find: _Finder, options: ReadOptions) -> int | None:
    try:
        named = find.named(options.user_column)
        return find.table.column("user") if named is None else named
    except InputError as error:
        log.warning(f"{error} Until then its experts are taken as one.")
        return None


def _volunteer_columns(find: _Finder, request: Request, folder_names_user: bool) -> tuple[int | None, int | None]:
    """Those of the user and of the number of viewers."""
    user_name, viewers_name = request.options.user_column, request.options.viewers_column
    if not folder_names_user and user_name not in request.inherited:
        find.required(user_name)
    last_resort = "the name of each subfolder or file" if folder_names_user else "no user"
    user = find.named_or_usual(user_name, "user", last_resort)
    has_users = user is not None or folder_names_user
    if viewers_name and viewers_name in request.inherited and find.named(viewers_name) is None and has_users:
        find.lacks[viewers_name] = "the number of each image's users"
        return user, None
    return user, find.required(viewers_name)


def _require_different(table: Table, layout: Layout, request: Request) -> None:
    columns: dict[str, int | str | None] = {"image": layout.image}
    columns |= zip(request.geometry, layout.geometry, strict=False)
    columns |= {"class": layout.label, "count" if request.of_experts else "viewers": layout.count}
    taken: dict[int, str] = {}
    for role, column in columns.items():
        if isinstance(column, int) and taken.setdefault(column, role) != role:
            raise InputError(
                f"{option_name(taken[column])}-column and {option_name(role)}-column must name different columns, "
                f"but in {table.name} both are {table.header[column].strip()!r}."
            )
