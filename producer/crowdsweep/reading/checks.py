"""What can be wrong with whole tables, or between the two of a study. The volunteers' comes first in `tables`."""

import logging
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from crowdsweep.reading.mark_table import MarkTable
from crowdsweep.reading.options import ReadOptions
from crowdsweep_common.errors import InputError, name_some
from crowdsweep_common.study.viewers import UNKNOWN_USER

log = logging.getLogger("crowdsweep")

_CLASSES_SHOWN = 30


def check_named_columns(tables: Sequence[MarkTable]) -> None:
    """A column that an option names may be missing from one table of a study, but not from all that need it."""
    volunteers = tables[0]
    for named, standard in sorted(volunteers.lacks.items()):
        needing = [table for table in tables if table.object_counts is None or standard == "file_rad"]
        if all(named in table.lacks for table in needing):
            columns = name_some(volunteers.header, 30)
            raise InputError(f"{volunteers.source} has no column {named!r}. Its columns are {columns}.")
    for table in tables:
        for named, standard in table.lacks.items():
            log.info(f"{table.source} has no column {named!r}, so its column {standard!r} is read.")


def check_viewers(volunteers: MarkTable, options: ReadOptions) -> None:
    if volunteers.viewer_counts is None:
        return
    least = np.diff(volunteers.viewers.starts)
    marked = volunteers.images[~np.isnan(volunteers.geometry[:, 0])]
    least[marked] = np.maximum(least[marked], 1)
    if len(short := np.flatnonzero(volunteers.viewer_counts < least)):
        image = short[0]
        raise InputError(
            f"{volunteers.source}: image {volunteers.image_names[image]!r} has fewer viewers than volunteers. "
            f"The column {options.viewers_column!r} says {volunteers.viewer_counts[image]}, "
            f"but its rows show at least {least[image]}."
        )


def check_experts(experts: MarkTable) -> None:
    unknown = experts.images[(experts.users == UNKNOWN_USER) & ~np.isnan(experts.geometry[:, 0])]
    if len(doubtful := unknown[experts.viewers.counts[unknown] > 1]):
        raise InputError(
            f"{experts.source}: image {experts.image_names[doubtful[0]]!r} has several experts, and also marks "
            "without a user. Say whose they are, or take all the experts as one with --pool-experts."
        )


def check_classes(tables: Sequence[MarkTable], options: ReadOptions) -> None:
    if not options.class_column:
        return
    volunteers, only = tables[0], options.only_class
    if only is not None and only not in volunteers.class_names:
        raise InputError(
            f"--only-class: {volunteers.source} has no mark of the class {only!r}. "
            f"Its classes are {name_some(volunteers.class_names, _CLASSES_SHOWN) or 'none'}."
        )
    _warn_of_spellings(sorted({name for table in tables for name in table.class_names}))
    for experts in tables[1:]:
        if experts.classes is not None:
            _warn_of_lacking(experts, volunteers, only)
            _warn_of_lacking(volunteers, experts, only)
            continue
        cause = "holds counts" if options.count_column else f"has no column {options.class_column!r}"
        effect = "the scores ignore classes" if only is None else f"all its objects are taken to be {only!r}"
        log.warning(f"{experts.source} {cause}, so {effect}.")


def _warn_of_spellings(names: Sequence[str]) -> None:
    spellings = defaultdict(list)
    for name in names:
        spellings["".join(name.split()).casefold()].append(name)
    if alike := [name for same in spellings.values() if len(same) > 1 for name in same]:
        log.warning(
            f"These classes differ only in case or spacing, and are kept apart: {name_some(alike, _CLASSES_SHOWN)}."
        )


def _warn_of_lacking(table: MarkTable, other: MarkTable, only: str | None) -> None:
    wanted = other.class_names if only is None else [only]
    if lacking := sorted(set(wanted) - set(table.class_names)):
        log.warning(
            f"{table.source} lacks these classes of {other.source}, which therefore match nothing: "
            f"{name_some(lacking, _CLASSES_SHOWN)}."
        )
