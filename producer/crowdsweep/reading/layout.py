"""Which column of a table holds what."""

import re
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
from crowdsweep_common.findings import warn
from crowdsweep_common.shapes.registry import SHAPES, find_shape
from crowdsweep_common.shapes.shape import Shape

# The names of a box's top left corner's x and y, and then of its bottom right one's.
_NAMED_CORNERS = (
    ("x_min", "y_min", "x_max", "y_max"),
    ("min_x", "min_y", "max_x", "max_y"),
    ("left", "top", "right", "bottom"),
    ("xtl", "ytl", "xbr", "ybr"),
)
# Two opposite corners, in either order.
_NUMBERED_CORNERS = (("x1", "y1", "x2", "y2"), ("x0", "y0", "x1", "y1"))
_TOP_LEFT = [*(names[:2] for names in (*_NAMED_CORNERS, *_NUMBERED_CORNERS)), ("bbox_x", "bbox_y"), ("bx", "by")]
# What tables of corners call the image's column.
_IMAGE_NAMES = ("filename", "image_name", "image_path", "image", "image_id")
# What else a shape's column may be called. napari counts its axes as an array does: rows first.
_OTHER_NAMES = {"x": "axis-1", "y": "axis-0", "width": "w", "height": "h", "r": "radius"}
_NAPARI_AXIS = re.compile(r"axis-\d")
# The columns in which ImageJ gives a mark's place in a stack, counted from 1.
_IMAGEJ_PLANES = {"z": "Slice", "t": "Frame"}


class Corners(NamedTuple):
    """A way to give a box other than by its centre: by two corners, or by the top left one and the size."""

    names: Wanted
    # Whether the last two columns are the far corner, and not the size.
    has_far_corner: bool
    any_order: bool = False

    def box(self, values: Sequence[Floats]) -> list[Floats]:
        """From the four columns: the centre's x and y, the width and the height."""
        near = np.array(values[:2])
        last_two = np.array(values[2:])
        if not self.has_far_corner:
            return [*(near + last_two / 2), *last_two]
        size = last_two - near
        if self.any_order:
            size = np.abs(size)
        return [*((near + last_two) / 2), *size]


# Beside these, ImageJ's X and Y are the centroid of what was drawn, and not the centre of its box.
_IMAGEJ_BOUNDS = Corners([["bx"], ["by"], ["width"], ["height"]], has_far_corner=False)


def is_corner_name(name: str) -> bool:
    return header_key(name) in {header_key(each) for names in (*_NAMED_CORNERS, *_TOP_LEFT) for each in names}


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
    # Whether this is only a look, to choose the shape. The header of any shape will then do.
    any_shape: bool = False

    @property
    def shape(self) -> Shape:
        return find_shape(self.options.shape)

    @property
    def count_column(self) -> str | None:
        """It counts objects in the experts' table, and viewers in the volunteers'."""
        return self.options.count_column if self.of_experts else self.options.viewers_column

    @property
    def is_of_counts(self) -> bool:
        """Whether the table has an expert's counts in place of marks."""
        return self.of_experts and bool(self.options.count_column)

    @property
    def geometry(self) -> dict[str, str | None]:
        """The name that the user gave, if any, for each of the shape's columns."""
        if self.is_of_counts:
            return {}
        return self.options.geometry_columns

    @property
    def has_users(self) -> bool:
        """Whether it matters who made each row."""
        if self.is_of_counts:
            return self.mean_counts
        return not (self.of_experts and self.options.pool_experts)

    @cached_property
    def corner_forms(self) -> list[Corners]:
        """For boxes and their centres. Two corners come first, since a width beside them is often the image's."""
        if self.is_of_counts or self.options.shape not in ("point", "box"):
            return []
        forms = [Corners([[name] for name in names], has_far_corner=True) for names in _NAMED_CORNERS]
        for names in _NUMBERED_CORNERS:
            forms.append(Corners([[name] for name in names], has_far_corner=True, any_order=True))
        widths = _present(self.options.width_column, "width", "w", "bbox_width", "bbox_w")
        heights = _present(self.options.height_column, "height", "h", "bbox_height", "bbox_h")
        return forms + [Corners([[x], [y], widths, heights], has_far_corner=False) for x, y in _TOP_LEFT]

    def wanted(self, in_folder: bool) -> Wanted:
        """What a header is known by. In a folder, the file's name can stand for the image's column."""
        image = [] if in_folder else [_present(self.options.image_column, "file_rad")]
        if self.is_of_counts:
            return [*image, _present(self.count_column)]
        return [*image, *_names_of(self.shape, self.options)]

    @cached_property
    def other_headers(self) -> list[Wanted]:
        """What a header is known by, if it lacks the shape's own columns."""
        headers = [form.names for form in self.corner_forms]
        if self.any_shape:
            headers += [_names_of(shape, self.options) for shape in SHAPES.values() if "x" not in shape.columns]
        return headers


def _present(*names: str | None) -> list[str]:
    return [name for name in names if name]


def _names_of(shape: Shape, options: ReadOptions) -> Wanted:
    """For each of the shape's columns, the names that it may have, in order of preference."""
    return [_present(getattr(options, f"{name}_column", None), name, _OTHER_NAMES.get(name)) for name in shape.columns]


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Positions in the header; None for what the table does not have, or is not asked for."""

    # Text is the name that a folder gives to all the table's rows.
    image: int | str
    user: int | str | None
    # The shape's columns, or those of `corners`; empty in a table of counts.
    geometry: list[int]
    corners: Corners | None
    # Whether whole coordinates are the centres of pixels, as in napari, and not their corners.
    counts_from_centres: bool
    # In the file of one stack, the columns that say on which of its planes a mark lies, by axis.
    planes: dict[str, int]
    label: int | None
    frame: int | None
    group: int | None
    # The viewers in the volunteers' table, and the objects in the experts'.
    count: int | None
    score: int | None
    # Those of `Request.carried` that the table has.
    carried: dict[str, int]
    # Columns that an option names and this table lacks, with what is read in their place.
    lacks: dict[str, str]

    def texts(self, shape: Shape) -> list[int]:
        """The columns of text that every row must have."""
        names = [column for column in (self.image, self.user, self.group) if isinstance(column, int)]
        return [*names, *self.geometry] if shape.is_text else names

    def optional_texts(self) -> list[int]:
        named = [column for column in (self.label, self.frame) if column is not None]
        return [*named, *self.carried.values()]

    def numbers(self, shape: Shape) -> list[int]:
        named = [column for column in (self.count, self.score, *self.planes.values()) if column is not None]
        return named if shape.is_text else [*self.geometry, *named]


def find_layout(table: Table, request: Request, member: Member | None) -> Layout:
    """For a table in a folder, `member` supplies the image and the user, unless the table has their columns."""
    options = request.options
    find = _Finder(table, request)
    corners, geometry = find.geometry()
    image: int | str | None = find.image(has_corners=corners is not None)
    folders_user = member.user(has_images=image is not None) if member else None
    planes = {}
    if image is None and member:
        image = member.stem
        planes = find.planes()
    elif image is None:
        image = table.required_column(options.image_column or "file_rad")

    user: int | str | None
    frame = group = score = None
    if request.of_experts:
        user = find.expert() if request.has_users else None
        label = find.named(options.class_column) if geometry else None
        group = find.required(options.group_by)
        count = find.required(options.count_column)
    else:
        user = find.volunteer(folder_names_user=folders_user is not None)
        count = find.viewers(has_users=user is not None or folders_user is not None)
        if member:  # In a folder, it is enough that some table has classes.
            label = find.named(options.class_column)
        else:
            label = find.required(options.class_column)
        score = find.required(options.score_column)
        frame = find.frame(taken=[image, user, count, score, *geometry, *planes.values()])

    if user is None and request.has_users:
        user = folders_user
    carried = {name: find.named(name) for name in request.carried}
    layout = Layout(
        image=image,
        user=user,
        geometry=geometry,
        corners=corners,
        counts_from_centres=any(_NAPARI_AXIS.fullmatch(table.header[column].strip()) for column in geometry),
        planes=planes,
        label=label,
        frame=frame,
        group=group,
        count=count,
        score=score,
        carried={name: column for name, column in carried.items() if column is not None},
        lacks=find.lacks,
    )
    _require_different(table, layout, request)
    return layout


def shapes_in_header(table: Table, request: Request) -> dict[str, list[int]]:
    """The columns of each shape that the table could be read as. A box's may be its corners."""
    headers = {name: _names_of(shape, request.options) for name, shape in SHAPES.items()}
    if table.has(_IMAGEJ_BOUNDS.names):
        headers["box"] = _IMAGEJ_BOUNDS.names
        del headers["rotated-box"]  # ImageJ's Angle is that of a fitted ellipse.
    elif not table.has(headers["point"]) and not table.has(headers["line"]):
        corners = (form.names for form in request.corner_forms if table.has(form.names))
        headers["box"] = next(corners, headers["box"])
    find = _Finder(table, request)
    return {name: find.all_of(header) for name, header in headers.items() if table.has(header)}


def image_column(table: Table, request: Request) -> int | None:
    return _Finder(table, request).image(has_corners=True)


class _Finder:
    """Looks for columns in one header, and keeps track of the names that options gave and it lacks."""

    def __init__(self, table: Table, request: Request) -> None:
        self._table = table
        self._request = request
        self._options = request.options
        self.lacks: dict[str, str] = {}

    def named(self, name: str | None) -> int | None:
        return self._table.column(name, exact_wins=True) if name else None

    def required(self, name: str | None) -> int | None:
        return self._table.required_column(name, exact_wins=True) if name else None

    def first_of(self, names: Iterable[str]) -> int | None:
        return next((column for column in map(self.named, names) if column is not None), None)

    def all_of(self, header: Wanted) -> list[int]:
        return [column for column in map(self.first_of, header) if column is not None]

    def _named_or_usual(self, name: str | None, usual: str, last_resort: str) -> int | None:
        column = self.named(name)
        if column is None:
            column = self._table.column(usual)
            if name:
                self.lacks[name] = last_resort if column is None else f"its column {usual!r}"
        return column

    def image(self, has_corners: bool) -> int | None:
        column = self._named_or_usual(self._options.image_column, "file_rad", "each file's name")
        if column is None and has_corners and not self._options.image_column:
            return self.first_of(_IMAGE_NAMES)
        return column

    def geometry(self) -> tuple[Corners | None, list[int]]:
        table = self._table
        request = self._request
        given = _present(*request.geometry.values())
        if request.corner_forms and request.shape.has_area and not given and table.has(_IMAGEJ_BOUNDS.names):
            return _IMAGEJ_BOUNDS, self.all_of(_IMAGEJ_BOUNDS.names)
        if table.has(request.wanted(in_folder=True)):
            return None, [self._coordinate(name, usual) for usual, name in request.geometry.items()]
        form = next(form for form in request.corner_forms if table.has(form.names))
        self.lacks |= {name: "each box by its corner" for name in given if self.named(name) is None}
        return form, self.all_of(form.names)

    def _coordinate(self, name: str | None, usual: str) -> int:
        table = self._table
        column = self._named_or_usual(name, usual, f"its column {_OTHER_NAMES.get(usual)!r}")
        if column is not None:
            return column
        if table.column("vertex-index") is not None:
            raise InputError(f"{table.name} holds the corners of napari shapes. Only a layer of points can be read.")
        if table.column("axis-2") is not None:
            raise InputError(f"{table.name} has more than two axes. Choose two with --x-column and --y-column.")
        return table.required_column(_OTHER_NAMES[usual])

    def planes(self) -> dict[str, int]:
        """By ImageJ's own spelling, since a `frame` in another table is one of several views of the same image."""
        header = [name.strip() for name in self._table.header]
        return {axis: header.index(name) for axis, name in _IMAGEJ_PLANES.items() if name in header}

    def frame(self, taken: Container[object]) -> int | None:
        """No option names this column, so a table in which it is unclear is read without it."""
        columns = [at for at, name in enumerate(self._table.header) if header_key(name) == "frame"]
        if len(columns) == 1 and columns[0] not in taken:
            return columns[0]
        return None

    def expert(self) -> int | None:
        try:
            named = self.named(self._options.user_column)
            return self._table.column("user") if named is None else named
        except InputError as error:
            warn(f"{error} Until then its experts are taken as one.")
            return None

    def volunteer(self, folder_names_user: bool) -> int | None:
        name = self._options.user_column
        if folder_names_user:
            return self._named_or_usual(name, "user", "the name of each subfolder or file")
        if name not in self._request.inherited:
            self.required(name)
        return self._named_or_usual(name, "user", "no user")

    def viewers(self, has_users: bool) -> int | None:
        name = self._options.viewers_column
        if name and has_users and name in self._request.inherited and self.named(name) is None:
            self.lacks[name] = "the number of each image's users"
            return None
        return self.required(name)


def _require_different(table: Table, layout: Layout, request: Request) -> None:
    columns: dict[str, int | str | None] = {"image": layout.image}
    columns.update(zip(request.geometry, layout.geometry, strict=False))
    columns["class"] = layout.label
    columns["count" if request.of_experts else "viewers"] = layout.count
    role_of: dict[int, str] = {}
    for role, column in columns.items():
        if not isinstance(column, int):
            continue
        if column in role_of:
            raise InputError(
                f"{option_name(role_of[column])}-column and {option_name(role)}-column must name different columns, "
                f"but in {table.name} both are {table.header[column].strip()!r}."
            )
        role_of[column] = role
