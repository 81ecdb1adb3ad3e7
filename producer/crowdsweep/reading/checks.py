"""What can be wrong with a whole table, or between the two of a study."""

import re
import unicodedata
from collections import Counter
from collections.abc import Container, Sequence

import numpy as np

from crowdsweep.reading.cells import NO_NAME
from crowdsweep.reading.layout import is_corner_name
from crowdsweep.reading.mark_table import MarkTable
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.tables import header_key
from crowdsweep_common.errors import InputError, counted, name_some, option_name
from crowdsweep_common.findings import note, warn
from crowdsweep_common.study.marks import UNKNOWN_USER, Marks, Viewers

# So many identical marks at the origin are no coincidence.
LEAST_PLACEHOLDERS = 3
_NAMES_SHOWN = 30
# A class is rare if it has less than this share of the marks.
_RARE = 0.02
_IMAGES_AT_A_TIME = 1_000
# As in "Total:", "Grand Total", or a spreadsheet's subtotal "North Total".
_SUMMARY = re.compile(r"(.* )?((sub-?)?totals?|sum|mean|average) ?:?", re.IGNORECASE)


def check_centres(options: ReadOptions) -> None:
    """Call before the table is read, as this may be the cause of a bad row."""
    for usual in "xy":
        name = options.geometry_columns.get(usual)
        if name and is_corner_name(name):
            warn(
                f"{option_name(usual)}-column names the centre of a mark, but {name!r} sounds like a corner. "
                "Without --x-column and --y-column, a table of corners is read as such."
            )
            return


def check_tables(tables: Sequence[MarkTable], options: ReadOptions, inherited: Container[str]) -> None:
    """Takes the volunteers' table, and then any experts'."""
    _check_named_columns(tables, options, inherited)
    _check_viewers(tables[0], options)
    if options.class_column:
        _check_classes(tables, options)
    for table in tables:
        if options.shape == "box" and "angle" in map(header_key, table.header):
            warn(f"{table.source} has a column 'angle', which only --shape rotated-box reads. It is ignored.")
        _check_placeholders(table)
    _check_spellings(tables)


def _check_named_columns(tables: Sequence[MarkTable], options: ReadOptions, inherited: Container[str]) -> None:
    """A column that an option names may be missing from one table of a study, but not from all that need it."""
    with_marks = [table for table in tables if table.object_counts is None]
    tables_needing = dict.fromkeys(options.geometry_columns.values(), with_marks)
    tables_needing[options.image_column] = list(tables)
    for name, needing in tables_needing.items():
        if name not in inherited and all(name in table.lacks for table in needing):
            columns = name_some(tables[0].header, _NAMES_SHOWN)
            raise InputError(f"{tables[0].source} has no column {name!r}. Its columns are {columns}.")
    for table in tables:
        for name, substitute in table.lacks.items():
            note(f"{table.source} has no column {name!r}, so {substitute} is read.")


def _check_viewers(volunteers: MarkTable, options: ReadOptions) -> None:
    if volunteers.viewer_counts is None:
        return
    has_marks = np.zeros(len(volunteers.image_names), bool)
    has_marks[volunteers.images[volunteers.marked]] = True
    least = np.maximum(np.diff(volunteers.viewers.starts), has_marks)
    too_few = np.flatnonzero(volunteers.viewer_counts < least)
    if len(too_few):
        image = too_few[0]
        raise InputError(
            f"{volunteers.source}: image {volunteers.image_names[image]!r} has fewer viewers than volunteers. "
            f"The column {options.viewers_column!r} says {volunteers.viewer_counts[image]}, "
            f"but its rows show at least {least[image]}."
        )


def _check_classes(tables: Sequence[MarkTable], options: ReadOptions) -> None:
    volunteers = tables[0]
    only = options.only_class
    classes = name_some(volunteers.class_names, _NAMES_SHOWN) or "none"
    absent = set(options.blank_class).difference(*(table.blank_classes for table in tables))
    if absent:
        warn(
            f"--blank-class: no row has the class {name_some(sorted(absent))}. "
            f"The classes of {volunteers.source} are {classes}."
        )
    if only is not None and only not in volunteers.class_names:
        raise InputError(
            f"--only-class: {volunteers.source} has no mark of the class {only!r}. Its classes are {classes}."
        )
    for table in tables:
        _note_marks_without_class(table, only)
    for experts in tables[1:]:
        _compare_classes(volunteers, experts, options)


def _note_marks_without_class(table: MarkTable, only: str | None) -> None:
    if table.classes is None or not table.class_names:
        return
    count = np.count_nonzero((table.classes == NO_NAME) & table.marked)
    if count:
        effect = "casts no vote for one" if only is None else f"is not taken to be {only!r}"
        note(f"{table.source} has {counted(int(count), 'mark')} without a class. Such a mark {effect}.")


def share_a_class(volunteers: MarkTable, experts: MarkTable) -> bool:
    """If not, the two tables class by different schemes, and nothing could match by class."""
    return not set(volunteers.class_names).isdisjoint(experts.class_names)


def _compare_classes(volunteers: MarkTable, experts: MarkTable, options: ReadOptions) -> None:
    only = options.only_class
    if experts.classes is None:
        cause = "holds counts" if options.count_column else f"has no column {options.class_column!r}"
        if only is None:
            note(f"{experts.source} {cause}, so the scores ignore classes.")
        else:
            warn(f"{experts.source} {cause}, so all its objects are taken to be {only!r}.")
    elif only is None and not share_a_class(volunteers, experts):
        warn(
            f"The two tables have no class in common, so the scores ignore classes. {volunteers.source} has "
            f"{name_some(volunteers.class_names) or 'none'}; {experts.source} has "
            f"{name_some(experts.class_names) or 'none'}."
        )
    else:
        _warn_of_lacking_classes(experts, volunteers, only, _rare_classes(volunteers) if only is None else ())
        _warn_of_lacking_classes(volunteers, experts, only)


def _rare_classes(table: MarkTable) -> list[str]:
    """Those that an expert may well not meet on a sample of the images."""
    if table.classes is None:
        return []
    counts = np.bincount(table.classes[table.classes != NO_NAME], minlength=len(table.class_names))
    return [name for name, count in zip(table.class_names, counts, strict=True) if count < _RARE * counts.sum()]


def _warn_of_lacking_classes(table: MarkTable, other: MarkTable, only: str | None, excused: Sequence[str] = ()) -> None:
    wanted = other.class_names if only is None else [only]
    lacking = sorted(set(wanted) - set(table.class_names) - set(excused))
    if lacking:
        warn(
            f"{table.source} lacks these classes of {other.source}, which therefore match nothing: "
            f"{name_some(lacking, _NAMES_SHOWN)}."
        )


def _check_placeholders(table: MarkTable) -> None:
    """Some tables say "nothing here" with a mark such as the box 0,0,1,1. In fractions of an image, that is real."""
    x, y = table.shape.centres(table.geometry).T
    on_diagonal = np.flatnonzero(x == y)
    at_origin = on_diagonal[np.abs(x[on_diagonal]) <= 1]
    if len(at_origin) < LEAST_PLACEHOLDERS or np.nanmax(x) <= 2:
        return
    bounds = table.shape.bounds(table.geometry[at_origin])
    _, kinds, times = np.unique(bounds, axis=0, return_inverse=True, return_counts=True)
    images = table.images[at_origin][kinds.ravel() == times.argmax()]
    if len(images) >= LEAST_PLACEHOLDERS and len(np.unique(images)) > 1:
        warn(
            f"{table.source} has {len(images):,} identical {table.shape.plural} at 0,0 or next to it. If they mean "
            "that nothing was found, name their class with --blank-class, or leave their coordinates blank."
        )


def _check_spellings(tables: Sequence[MarkTable]) -> None:
    warn_of_alike_names("images", set().union(*(table.image_names for table in tables)))
    warn_of_alike_names("users", set(tables[0].user_names))
    warn_of_alike_names("classes", set().union(*(table.class_names for table in tables)))


def warn_of_alike_names(plural: str, names: set[str]) -> None:
    """Such names are not merged, as they may be meant. Accents count however they are composed."""
    keys = ["".join(unicodedata.normalize("NFKC", name).split()).casefold().rstrip(".") for name in names]
    if len(set(keys)) < len(keys):
        uses = Counter(keys)
        alike = [name for key, name in sorted(zip(keys, names, strict=True)) if uses[key] > 1]
        warn(
            f"These {plural} differ only in case or spacing, in a final full stop, or in how a letter is encoded, "
            f"and are kept apart: {name_some(alike, _NAMES_SHOWN)}."
        )


def check_experts(experts: MarkTable, volunteers: MarkTable) -> None:
    if experts.object_counts is not None:
        _refuse_rows_of_totals(experts, volunteers)
    images = experts.images[(experts.users == UNKNOWN_USER) & experts.marked]
    with_several = images[experts.viewers.counts[images] > 1]
    if len(with_several):
        raise InputError(
            f"{experts.source}: image {experts.image_names[with_several[0]]!r} has several experts, and also marks "
            "without a user. Say whose they are, or take all the experts as one with --pool-experts."
        )


def _refuse_rows_of_totals(experts: MarkTable, volunteers: MarkTable) -> None:
    """Among counts, such a row would be one more image, whose error outweighs all the others."""
    counts = experts.object_counts
    assert counts is not None
    signs = {name: "is named like a summary of the others" for name in experts.image_names if _SUMMARY.fullmatch(name)}
    last = experts.images[-1]
    if np.count_nonzero(counts) >= 3 and 2 * counts[last] == counts.sum():
        signs[experts.image_names[last]] = "is the sum of the others"
    for name, sign in signs.items():
        if name not in volunteers.image_names:
            raise InputError(
                f"{experts.source}: the count of {name!r} {sign}, and no volunteer saw such an image. "
                "If it is a total, remove its row. If not, give the image a blank row in the volunteers' table."
            )


def lacks_blank_rows(marks: Marks, options: ReadOptions) -> bool:
    """Whether every viewer marked something. Such a table has often lost those who marked nothing."""
    if options.viewers_column or options.only_class is not None or not marks.user_names:
        return False
    for first in range(0, len(marks.names), _IMAGES_AT_A_TIME):
        batch = marks.batch(first, min(first + _IMAGES_AT_A_TIME, len(marks.names)))
        marking = Viewers.of_rows(batch.image_of_mark(), batch.users, len(batch.names))
        if not np.array_equal(marking.counts, batch.viewers.counts):
            return False
    return True


def note_unknown_viewers(marks: Marks, options: ReadOptions) -> None:
    """For a caller that uses shares."""
    if lacks_blank_rows(marks, options):
        note(
            "Every viewer in the table has marked something, so any who marked nothing are unknown, and shares may be "
            "too high. Give each of them a blank row, or give the number of viewers with --viewers-column."
        )
