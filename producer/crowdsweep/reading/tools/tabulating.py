"""Makes a table of an adapter's looks, which is then read and checked like any other.

`--shape` takes its own drawings. The others are counted and become blank rows: whoever drew them stays a viewer.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from crowdsweep.reading import sheets
from crowdsweep.reading.folders import Member
from crowdsweep.reading.formats.typed import Typed
from crowdsweep.reading.image_names import is_picture
from crowdsweep.reading.layout import Request
from crowdsweep.reading.notes import Notes
from crowdsweep.reading.options import CLASS_COLUMN, ReadOptions
from crowdsweep.reading.sheets import as_text, require_at_most
from crowdsweep.reading.tables import Skipped, Wanted, header_key
from crowdsweep.reading.tools import identity
from crowdsweep.reading.tools.drawings import (
    NO_FIELDS,
    Drawing,
    Fields,
    Look,
    UnreadableError,
    outline_of,
    upright_box_around,
)
from crowdsweep_common.errors import InputError, name_some
from crowdsweep_common.shapes.registry import SHAPES

# What Python raises where a document is not built as its adapter expects.
_FAULTS = (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)
# What people call the column of a tool's labels.
_NAMES_OF_LABELS = ("class", "classification", "label", "labelname", "category", "name")
# A tool's file is held in memory whole, at about a kilobyte for each drawing.
MAX_DRAWINGS = 10_000_000


@dataclass(frozen=True)
class File:
    """What an adapter knows besides the content."""

    name: str
    stem: str
    # None unless it is in a folder.
    member: Member | None
    request: Request
    notes: Notes
    skipped: Skipped

    @property
    def options(self) -> ReadOptions:
        return self.request.options

    @property
    def subfolder(self) -> str:
        """The user of a file that holds one image. It is blank where that is not known."""
        return (self.member and self.member.subfolder) or ""

    def only_look(
        self, image: str, drawings: Iterable[Drawing], fields: Fields = NO_FIELDS, size: tuple[Any, Any] | None = None
    ) -> Look:
        """The look of a file that holds one image."""
        identity.require_one_file(image, self.subfolder, self.name, self.notes)
        return Look(f"image {image!r}", image, self.subfolder, drawings, fields, size)

    def note_if_idle(self, has_drawings: bool) -> None:
        """For a person's file that lists every image, whether or not they opened it."""
        if self.member and not self.subfolder and not has_drawings:
            self.notes.idle_files.append(self.member.path.name)

    def image_key(self, inputs: Fields) -> str:
        """Which of a task's inputs is its image, for tools whose projects name them freely."""
        named = [key for key in inputs if header_key(key) == header_key(self.options.image_column or "file_rad")]
        keys = named or pictures_among(inputs) or [key for key in inputs if "image" in key.lower()] or list(inputs)
        if len(keys) != 1:
            raise InputError(f"{self.name}: name the input that is the image with --image-column: {name_some(keys)}.")
        return keys[0]


def pictures_among(inputs: Fields) -> list[str]:
    """The keys of a task's inputs that hold a picture, or a list of them."""
    return [
        key
        for key, value in inputs.items()
        if is_picture(value) or (isinstance(value, list) and any(map(is_picture, value)))
    ]


class Format(NamedTuple):
    name: str
    # What it is known by: all the words of any one of these. See `exports.signs_of`; a table's are its columns.
    signs: tuple[str, ...]
    # Takes the parsed JSON, the root of the XML, or the `Table`.
    looks: Callable[[Any, File], Iterable[Look]]
    # Whether people commonly run their own copy of the tool, so that the same id can be two people.
    has_local_ids: bool = False

    @property
    def headers(self) -> list[Wanted]:
        return [[[name] for name in signs.split()] for signs in self.signs]


class _Row(NamedTuple):
    place: str
    look: Look
    # Empty in a row without a mark.
    cells: Fields = NO_FIELDS
    label: object = None
    fields: Fields = NO_FIELDS


def tabulate(form: Format, content: Any, file: File) -> Typed:
    try:
        looks = _with_identities(list(_readable_looks(form, content, file)), form, file)
        _note_sizes(looks, file.notes)
        rows = list(_rows_of(looks, file))
    except (InputError, UnicodeError):
        raise
    except _FAULTS as fault:
        raise InputError(f"{file.name}: {_in_words(fault, form)}.") from None
    return _as_table(rows, file)


def _readable_looks(form: Format, content: Any, file: File) -> Iterator[Look]:
    """Each with a list of its drawings. One whose drawings cannot be made out is a bad row."""
    rows = 0
    for look in form.looks(content, file):
        try:
            drawings = identity.with_parts_joined(list(look.drawings), file.options.shape)
        except _FAULTS as fault:
            file.skipped.add(file.name, rows, f"{file.name}, {look.place}: {_in_words(fault, form)}.")
            continue
        rows += len(drawings) or 1
        require_at_most(file.name, rows, MAX_DRAWINGS, "drawings")
        yield look._replace(drawings=drawings)


def _in_words(fault: Exception, form: Format) -> str:
    if isinstance(fault, UnreadableError):
        return str(fault)
    cause = f"it lacks {fault}" if isinstance(fault, KeyError) else str(fault)
    return f"this is not as {form.name} writes it ({cause[:100]})"


def _with_identities(looks: list[Look], form: Format, file: File) -> list[Look]:
    looks = identity.with_namesakes_apart(looks, file.subfolder, Path(file.name).stem, file.notes)
    looks = identity.without_copies(looks, file.name, file.notes)
    if not form.has_local_ids:
        return looks
    owner = (file.subfolder or file.stem) if file.member else None
    return identity.with_people_apart(looks, owner, f"{file.subfolder}/{file.stem}".lstrip("/"), file.notes)


def _note_sizes(looks: list[Look], notes: Notes) -> None:
    for look in looks:
        if look.size is None:
            continue
        try:
            width, height = (round(float(side)) for side in look.size)
        except _FAULTS:
            continue
        if width > 0 and height > 0:
            notes.facts.sizes.setdefault(as_text(look.image).strip(), (width, height))


def _rows_of(looks: list[Look], file: File) -> Iterator[_Row]:
    notes = file.notes
    # The files of single images are counted together, since one mask would be most of such a file.
    has_several_images = len({str(look.image) for look in looks}) > 1
    work = file.subfolder or (file.name if has_several_images else "")
    for look in looks:
        drawings = list(look.drawings)
        if not drawings:
            yield _Row(look.place, look)
        for number, drawing in enumerate(drawings, 1):
            notes.drawings_in[work] += 1
            notes.drawn[drawing.kind] += 1
            if drawing.kind in SHAPES:
                notes.held[drawing.kind].add(as_text(drawing.fields.get(CLASS_COLUMN, drawing.label)).strip())
            cells = _cells_as(file.options.shape, drawing, notes)
            if not cells:
                notes.other_kinds[str(drawing.kind)] += 1
                if drawing.kind not in SHAPES:
                    notes.unreadable_in[work][str(drawing.kind)] += 1
            place = look.place if len(drawings) == 1 else f"{look.place}, mark {number}"
            yield _Row(place, look, cells, drawing.label, drawing.fields)


def _cells_as(shape: str, drawing: Drawing, notes: Notes) -> Fields:
    """Empty if the drawing cannot serve as this shape. An outline takes any area, and a box the other kind."""
    if drawing.as_asked is not None:
        return drawing.as_asked
    if drawing.kind == shape:
        return drawing.cells
    if shape == "polygon" and drawing.has_area:
        return outline_of(drawing).cells
    if (drawing.kind, shape) == ("box", "rotated-box"):
        return {**drawing.cells, "angle": 0.0}
    if (drawing.kind, shape) == ("rotated-box", "box"):
        notes.turned += 1
        return upright_box_around(drawing).cells
    return NO_FIELDS


def _as_table(rows: Sequence[_Row], file: File) -> Typed:
    columns: dict[str, list[Any]] = {}
    names = {"file_rad": [row.look.image for row in rows], "user": [row.look.user for row in rows]}
    for column, values in names.items():
        if not rows or any(value is not None for value in values):
            columns[column] = values
    columns |= _as_columns([row.cells for row in rows], file)
    if not any(row.cells for row in rows):
        for column in filter(None, [*file.options.geometry_columns, file.options.score_column]):
            columns[column] = [None] * len(rows)

    of_drawings = _as_columns([row.fields for row in rows], file)
    of_looks = _as_columns([row.look.fields for row in rows], file)
    _add_labels(columns, [row.label for row in rows], of_drawings, file)
    for prefix, fields in (("annotation", of_drawings), ("image", of_looks)):
        for name, values in fields.items():
            is_taken = header_key(name) in map(header_key, columns)
            columns[f"{prefix}_{name}" if is_taken else name] = values
    return Typed(list(columns), len(rows), list(columns.values()).__getitem__, [row.place for row in rows])


def _add_labels(columns: dict[str, list[Any]], labels: list[Any], fields: Iterable[str], file: File) -> None:
    """The labels are the column of --class-column, unless the drawings have a field of that name."""
    asked = file.options.class_column
    if asked and header_key(asked) in map(header_key, fields):
        return
    columns[asked if asked and asked not in columns else CLASS_COLUMN] = labels
    if asked and header_key(asked) not in _NAMES_OF_LABELS and any(labels):
        file.notes.warnings.add(f"has marks with no field {asked!r}, so their labels are read as the classes.")


def _as_columns(entries: Sequence[Fields], file: File) -> dict[str, list[Any]]:
    """A column for each key that holds numbers or text."""
    keys = dict.fromkeys(itertools.chain.from_iterable(entries))
    require_at_most(file.name, len(keys), sheets.MAX_FIELDS, "fields", advice="")
    columns = {str(key): [entry.get(key) for entry in entries] for key in keys}
    return {key: values for key, values in columns.items() if {list, dict}.isdisjoint(map(type, values))}
