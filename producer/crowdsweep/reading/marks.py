"""From a table's rows to marks."""

import math
import shlex
from array import array
from collections.abc import Callable, Iterable

import numpy as np

from crowdsweep.reading.coordinates import CoordinateReader
from crowdsweep.reading.mark_table import MarkTable
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.tables import MissingColumnsError, Source, Table, open_table
from crowdsweep_common.arrays import Integers
from crowdsweep_common.errors import InputError
from crowdsweep_common.study.viewers import UNKNOWN_USER

# Columns that only a Zooniverse export, or a panoptes_aggregation extract, has.
_EXPORT_COLUMNS = ({"annotations", "subjectids"}, {"subjectid", "username", "task"})
_USUAL = ReadOptions()


def read_marks(
    source: Source,
    options: ReadOptions = _USUAL,
    *,
    with_users: bool = True,
    group_by: str | None = None,
    frame_name: str = "The DataFrame",
) -> MarkTable:
    wanted = [[name, standard] if name else [standard] for standard, name in options.renamed.items()]
    try:
        with open_table(
            source, wanted, encoding=options.encoding, skip_bad_rows=options.skip_bad_rows, frame_name=frame_name
        ) as table:
            return _read_rows(table, options, with_users, group_by)
    except MissingColumnsError as error:
        if any(columns <= error.found for columns in _EXPORT_COLUMNS):
            raise InputError(
                "This is a Zooniverse export, not a table of marks. Turn it into one first:\n"
                f"  crowdsweep extract {shlex.quote(str(source))} --out marks"
            ) from None
        advice = "Other names can be given with --image-column, --x-column, --y-column and --user-column."
        if group_by in error.missing:
            advice = "--group-by names a column of the expert table."
        raise InputError(f"{error} {advice}") from None


def _read_rows(table: Table, options: ReadOptions, with_users: bool, group_by: str | None) -> MarkTable:
    lacks = {name: usual for usual, name in options.renamed.items() if name and table.column(name, True) is None}
    image_at, x_at, y_at = required = [
        table.required_column(name, True) if name and name not in lacks else table.required_column(standard)
        for standard, name in options.renamed.items()
    ]
    if len(set(required)) < len(required):
        raise InputError("--image-column, --x-column and --y-column must name three different columns.")
    user_at = None
    if with_users:
        user_at = table.required_column(options.user_column, True) if options.user_column else table.column("user")
    group_at = table.required_column(group_by, True) if group_by else None

    coordinates = CoordinateReader(table, options.decimal)
    read = coordinates.read
    image_codes: dict[str, int] = {}
    user_codes: dict[str, int] = {}
    groups: dict[str, str] = {}
    images, users, xy = array("i"), array("i"), array("d")
    for line, cells in table.rows([*required, *(at for at in (user_at, group_at) if at is not None)]):
        at = x_at
        try:
            x = read(cells[at], line, at)
            at = y_at
            y = read(cells[at], line, at)
            if math.isnan(x) != math.isnan(y):
                at = x_at if math.isnan(x) else y_at
                raise ValueError("is blank, but the other coordinate is not")
            at = image_at
            if not cells[at].strip():
                raise ValueError("is blank, where the image's name should be")
        except ValueError as problem:
            table.reject_cell(line, at, cells[at], str(problem))
            continue
        if group_at is not None:
            _note_group(table, line, group_at, table.text(cells[image_at]), cells[group_at], groups)
        images.append(image_codes.setdefault(cells[image_at], len(image_codes)))
        users.append(user_codes.setdefault("" if user_at is None else cells[user_at], len(user_codes)))
        xy.append(x)
        xy.append(y)
    coordinates.check_decimal_sign()
    if not images:
        raise InputError(f"{table.name} is empty: it has a header, and no {'good ' * bool(table.skipped)}rows.")

    image_names, image_numbers = _sorted_codes(image_codes, table.text)
    user_names, user_numbers = _sorted_codes(user_codes, table.text)
    if group_by and (lacking := [name for name in image_names if name not in groups]):
        raise InputError(f"{table.name}: image {lacking[0]!r} has no value in the column {group_by!r}.")
    return MarkTable(
        source=table.name,
        image_names=image_names,
        user_names=user_names,
        images=image_numbers[np.asarray(images)],
        users=user_numbers[np.asarray(users)],
        geometry=np.asarray(xy).reshape(-1, 2) + 0.0,  # Adding 0.0 turns -0.0 into 0.0, for the hash's sake.
        groups=tuple(groups[name] for name in image_names) if group_by else (),
        header=tuple(table.header),
        lacks=lacks,
    )


def _note_group(table: Table, line: int, column: int, image: str, cell: str, groups: dict[str, str]) -> None:
    group = table.text(cell)
    if group and groups.setdefault(image, group) != group:
        raise InputError(
            f"{table.place(line, column)}: image {image!r} is in two groups, {groups[image]!r} and {group!r}."
        )


def _sorted_codes(cells: Iterable[str], clean: Callable[[str], str]) -> tuple[tuple[str, ...], Integers]:
    """The sorted names, and where each distinct cell stands among them. A blank stands nowhere."""
    cleaned = [clean(cell) for cell in cells]
    names = tuple(sorted(set(cleaned) - {""}))
    position = {name: number for number, name in enumerate(names)}
    return names, np.array([position.get(name, UNKNOWN_USER) for name in cleaned], np.int32)
