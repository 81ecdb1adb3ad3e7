"""What can be wrong with whole tables, or between the two of a study. The volunteers' comes first in `tables`."""

import re
import unicodedata
from collections import Counter
from collections.abc import Container, Sequence

import numpy as np

from crowdsweep.reading.layout import is_corner_name
from crowdsweep.reading.mark_table import MarkTable
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.tables import header_key
from crowdsweep_common.errors import InputError, counted, name_some, option_name
from crowdsweep_common.log import log
from crowdsweep_common.study.marks import UNKNOWN_USER, Marks, Viewers

_NAMES_SHOWN = 30
_LEAST_PLACEHOLDERS = 3
# As in "Total:", "Grand Total", or a spreadsheet's subtotal "North Total".
_SUMMARY = re.compile(r"(.* )?((sub-?)?totals?|sum|mean|average) ?:?", re.IGNORECASE)


def check_tables(tables: Sequence[MarkTable], options: ReadOptions, inherited: Container[str]) -> None:
    _check_named_columns(tables, options, inherited)
    _check_viewers(tables[0], options)
    _check_classes(tables, options)
    _check_spellings(tables)
    for table in tables:
        if options.shape == "box" and "angle" in map(header_key, table.header):
            log.warning(f"{table.source} has a column 'angle', which only --shape rotated-box reads. It is ignored.")
        _check_placeholders(table)


def _check_named_columns(tables: Sequence[MarkTable], options: ReadOptions, inherited: Container[str]) -> None:
    """A column that an option names may be missing from one table of a study, but not from all that need it."""
    with_marks = [table for table in tables if table.object_counts is None]
    needs = [(options.image_column, tables), *((name, with_marks) for name in options.geometry_columns.values())]
    for name, needing in needs:
        if name not in inherited and all(name in table.lacks for table in needing):
            columns = name_some(tables[0].header, 30)
            raise InputError(f"{tables[0].source} has no column {name!r}. Its columns are {columns}.")
    for table in tables:
        for name, substitute in table.lacks.items():
            log.info(f"{table.source} has no column {name!r}, so {substitute} is read.")


def check_centres(options: ReadOptions) -> None:
    """Before the table is read, as it may be the cause of a bad row."""
    for usual in "xy":
        name = options.geometry_columns.get(usual)
        if name and is_corner_name(name):
            log.warning(
                f"{option_name(usual)}-column names the centre of a mark, but {name!r} sounds like a corner. "
                "Without --x-column and --y-column, a table of corners is read as such."
            )
            return


def _check_placeholders(table: MarkTable) -> None:
    """Some tables say "nothing here" with a mark such as the box 0,0,1,1. In fractions of an image, that is real."""
    x, y = table.shape.centres(table.geometry).T
    at_origin = np.flatnonzero((x == y) & (np.abs(x) <= 1))
    if len(at_origin) < _LEAST_PLACEHOLDERS or np.nanmax(x) <= 2:
        return
    images, geometry = table.images[at_origin], table.geometry[at_origin]
    _, kinds, times = np.unique(table.shape.bounds(geometry), axis=0, return_inverse=True, return_counts=True)
    if times.max() >= _LEAST_PLACEHOLDERS and np.ptp(images[kinds.ravel() == times.argmax()]):
        log.warning(
            f"{table.source} has {times.max():,} identical {table.shape.plural} at 0,0 or next to it. If they mean "
            "that nothing was found, name their class with --blank-class, or leave their coordinates blank."
        )


def _check_viewers(volunteers: MarkTable, options: ReadOptions) -> None:
    if volunteers.viewer_counts is None:
        return
    least = np.diff(volunteers.viewers.starts)
    marked = volunteers.images[volunteers.marked]
    least[marked] = np.maximum(least[marked], 1)
    if len(short := np.flatnonzero(volunteers.viewer_counts < least)):
        image = short[0]
        raise InputError(
            f"{volunteers.source}: image {volunteers.image_names[image]!r} has fewer viewers than volunteers. "
            f"The column {options.viewers_column!r} says {volunteers.viewer_counts[image]}, "
            f"but its rows show at least {least[image]}."
        )


def check_experts(experts: MarkTable, volunteers: MarkTable) -> None:
    _check_counts(experts, volunteers)
    unknown = experts.images[(experts.users == UNKNOWN_USER) & experts.marked]
    if len(doubtful := unknown[experts.viewers.counts[unknown] > 1]):
        raise InputError(
            f"{experts.source}: image {experts.image_names[doubtful[0]]!r} has several experts, and also marks "
            "without a user. Say whose they are, or take all the experts as one with --pool-experts."
        )


def _check_counts(experts: MarkTable, volunteers: MarkTable) -> None:
    """A row of totals would be one more image, whose error outweighs all the others."""
    if (counts := experts.object_counts) is None:
        return
    names, last, seen = experts.image_names, experts.images[-1], set(volunteers.image_names)
    signs = {name: "is named like a summary of the others" for name in names if _SUMMARY.fullmatch(name)}
    if np.count_nonzero(counts) >= 3 and 2 * counts[last] == counts.sum():
        signs[names[last]] = "is the sum of the others"
    for name, sign in signs.items():
        if name not in seen:
            raise InputError(
                f"{experts.source}: the count of {name!r} {sign}, and no volunteer saw such an image. "
                "If it is a total, remove its row. If not, give the image a blank row in the volunteers' table."
            )


def _check_classes(tables: Sequence[MarkTable], options: ReadOptions) -> None:
    if not options.class_column:
        return
    volunteers, only = tables[0], options.only_class
    if absent := set(options.blank_class).difference(*(table.blank_classes for table in tables)):
        log.warning(
            f"--blank-class: no row has the class {name_some(sorted(absent))}. "
            f"The classes of {volunteers.source} are {name_some(volunteers.class_names, _NAMES_SHOWN) or 'none'}."
        )
    if only is not None and only not in volunteers.class_names:
        raise InputError(
            f"--only-class: {volunteers.source} has no mark of the class {only!r}. "
            f"Its classes are {name_some(volunteers.class_names, _NAMES_SHOWN) or 'none'}."
        )
    for experts in tables[1:]:
        if experts.classes is not None:
            _warn_of_lacking(experts, volunteers, only)
            _warn_of_lacking(volunteers, experts, only)
            continue
        cause = "holds counts" if options.count_column else f"has no column {options.class_column!r}"
        effect = "the scores ignore classes" if only is None else f"all its objects are taken to be {only!r}"
        log.warning(f"{experts.source} {cause}, so {effect}.")


def _check_spellings(tables: Sequence[MarkTable]) -> None:
    """Such names are not merged, as they may be meant. Accents count however they are composed."""
    kinds = {
        "images": {name for table in tables for name in table.image_names},
        "users": set(tables[0].user_names),
        "classes": {name for table in tables for name in table.class_names},
    }
    for kind, names in kinds.items():
        keys = ["".join(unicodedata.normalize("NFKC", name).split()).casefold() for name in names]
        if len(set(keys)) < len(keys):
            uses = Counter(keys)
            alike = [name for key, name in sorted(zip(keys, names, strict=True)) if uses[key] > 1]
            log.warning(
                f"These {kind} differ only in case or spacing, or in how a letter is encoded, and are kept apart: "
                f"{name_some(alike, _NAMES_SHOWN)}."
            )


def _warn_of_lacking(table: MarkTable, other: MarkTable, only: str | None) -> None:
    wanted = other.class_names if only is None else [only]
    if lacking := sorted(set(wanted) - set(table.class_names)):
        log.warning(
            f"{table.source} lacks these classes of {other.source}, which therefore match nothing: "
            f"{name_some(lacking, _NAMES_SHOWN)}."
        )


def lacks_blank_rows(marks: Marks, options: ReadOptions) -> bool:
    """Such a table has often lost those who marked nothing."""
    if options.viewers_column or options.only_class is not None or not marks.user_names:
        return False
    marking = Viewers.of_rows(marks.image_of_mark(), marks.users, len(marks.names))
    return np.array_equal(marking.counts, marks.viewers.counts)


def note_unknown_viewers(marks: Marks, options: ReadOptions) -> None:
    """For a caller that uses shares."""
    if lacks_blank_rows(marks, options):
        log.info(
            "Every viewer in the table has marked something, so any who marked nothing are unknown, and shares may be "
            "too high. Give each of them a blank row, or give the number of viewers with --viewers-column."
        )


def note_lone_viewers(marks: Marks) -> None:
    """An export from early in a project has few images that two people saw."""
    viewers = marks.viewers.counts[marks.sizes > 0]
    lone = int((viewers == 1).sum())
    if 2 * lone > len(viewers):
        log.info(
            f"Only one volunteer saw {lone:,} of the {counted(len(viewers), 'image')} with marks, "
            "so nobody else confirms the objects there."
        )
