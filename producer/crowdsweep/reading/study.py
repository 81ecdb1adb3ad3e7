"""Reads a study's two tables, and checks that they belong together."""

import hashlib
import json
import os
import re
from collections.abc import Container, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from crowdsweep.reading.checks import check_centres, check_experts, check_tables
from crowdsweep.reading.extract_record import sha256_of
from crowdsweep.reading.folders import is_folder, list_folder
from crowdsweep.reading.mark_table import MarkTable
from crowdsweep.reading.marks import read_marks
from crowdsweep.reading.read_options import ReadOptions
from crowdsweep.reading.tables import OwnFile, Source
from crowdsweep_common.errors import InputError, name_some
from crowdsweep_common.log import log
from crowdsweep_common.study.study import Study
from crowdsweep_common.study.turns import turns_in_table

# Label Studio puts this before the name of each picture that is uploaded to it.
_UPLOAD = re.compile(r".*/upload/\d+/[0-9a-f]{8}-")


def identify(source: Source) -> dict[str, str | None]:
    """An input's name and hash, for the record."""
    if not isinstance(source, str | os.PathLike):
        return {"name": "DataFrame", "sha256": None}
    path = Path(source)
    if not is_folder(path):
        return {"name": path.name, "sha256": sha256_of(path)}
    members, _ = list_folder(path)
    tables = [(member.subfolder, member.path.name, sha256_of(member.path)) for member in members]
    return {"name": path.resolve().name, "sha256": hashlib.sha256(json.dumps(tables).encode()).hexdigest()}


def read_volunteers(
    source: Source,
    options: ReadOptions,
    experts: MarkTable | None = None,
    *,
    inherited: Container[str] = (),
    carried: Sequence[str] = (),
    keep_columns: bool = False,
) -> MarkTable:
    """`inherited` are names of columns that come from a sweep, which the source may therefore lack.

    `carried` are further columns to read as text, into `MarkTable.carried`.
    """
    check_centres(options)
    volunteers = read_marks(
        source,
        options,
        inherited=inherited,
        carried=carried,
        experts_ids=experts.coco if experts else None,
        keep_columns=keep_columns,
        frame_name="The volunteer DataFrame",
    )
    check_tables([volunteers] if experts is None else [volunteers, experts], options, inherited)
    return volunteers.only(options.only_class).shifted(options.shift)


def read_study(volunteers: Source, experts: Source, options: ReadOptions) -> Study:
    return read_both(volunteers, experts, options)[0]


def read_in_turns(volunteers: Source, experts: "Source | None", options: ReadOptions) -> Study:
    """With the table's order of each image's viewers. Without a table, the experts have no image."""
    if experts is None:
        table = read_volunteers(volunteers, options)
        study = Study(marks := table.by_image(), marks.select(()).pooled(with_classes=False))
    else:
        study, table = read_both(volunteers, experts, options)
    return replace(study, turns=turns_in_table(table.viewers, table.images, table.users))


def read_both(
    volunteers: Source,
    experts: Source,
    options: ReadOptions,
    *,
    inherited: Container[str] = (),
    carried: Sequence[str] = (),
    mean_counts: bool = False,
) -> tuple[Study, MarkTable]:
    """The study, and the rows of the volunteers' table."""
    for_experts = replace(options, encoding=None, decimal=None) if isinstance(experts, OwnFile) else options
    expert_table = read_marks(
        experts, for_experts, of_experts=True, mean_counts=mean_counts, frame_name="The expert DataFrame"
    )
    volunteer_table = read_volunteers(volunteers, options, expert_table, inherited=inherited, carried=carried)
    expert_table = _named_as(volunteer_table, expert_table.only(options.only_class))
    check_experts(expert_table, volunteer_table)
    study = Study(volunteer_table.by_image(), expert_table.by_image(), expert_table.groups, expert_table.object_counts)
    if set(study.volunteers.names).isdisjoint(study.experts.names):
        raise InputError(
            f"The two tables share no image name. {volunteer_table.source} has "
            f"{name_some(study.volunteers.names, 3)}; {expert_table.source} has {name_some(study.experts.names, 3)}."
        )
    return study, volunteer_table


def _named_as(volunteers: MarkTable, experts: MarkTable) -> MarkTable:
    """Tools name an image by its address or its path. If no names agree, their last parts may."""
    if not set(volunteers.image_names).isdisjoint(experts.image_names):
        return experts
    for short in (_last_part, _stem):
        theirs, own = ({short(name): name for name in table.image_names} for table in (volunteers, experts))
        if len(theirs) == len(volunteers.image_names) and len(own) == len(experts.image_names) and own.keys() & theirs:
            first = min(own.keys() & theirs)
            example = f"{own[first]!r} is taken as {theirs[first]!r}"
            log.warning(f"Images are matched by the last part of their names: {example}.")
            return experts.renamed([theirs.get(part, name) for part, name in own.items()])
    return experts


def _last_part(name: str) -> str:
    """The query of an address is a signature, unless it names the file, as in Label Studio's `?d=`."""
    return PureWindowsPath(re.sub(r"\?(?!d=).*", "", _UPLOAD.sub("", name))).name.removeprefix("?d=")


def _stem(name: str) -> str:
    """A file for one image, such as QuPath's or ImageJ's, names it without its suffix."""
    return re.sub(r"(\.ome)?\.[A-Za-z]\w{2,3}$", "", _last_part(name))
