"""Reads a study's two tables, and checks that they belong together."""

import hashlib
import json
import os
import re
from collections.abc import Container, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np

from crowdsweep.reading.checks import check_centres, check_experts, check_tables
from crowdsweep.reading.extract_record import sha256_of
from crowdsweep.reading.folders import is_folder, list_folder
from crowdsweep.reading.mark_table import MarkTable
from crowdsweep.reading.marks import read_marks
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.tables import OwnFile, Source
from crowdsweep_common.errors import InputError, counted, name_some
from crowdsweep_common.log import log
from crowdsweep_common.shapes.shape import Shape
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.study import Study
from crowdsweep_common.study.turns import turns_in_table

# Says what is in a study, so that a wrong file or option shows before the work begins.

# Each object normally gets one expert mark and several from volunteers.
_SWAPPED_RATIO = 2


def _count(images: list[str]) -> str:
    """The names give away a misspelt image, or a row of totals."""
    return f"{len(images):,} ({name_some(images, 2)})" if images else "0"


def _nouns(shape: Shape) -> tuple[str, str]:
    return ("mark", "marks") if shape.is_position else (shape.name, shape.plural)


def crowd_in_words(marks: Marks) -> str:
    by_whom = f" by {counted(marks.volunteer_count, 'volunteer')}" if marks.volunteer_count else ""
    return counted(len(marks), *_nouns(marks.shape)) + by_whom


def expert_marks_in_words(marks: Marks) -> str:
    return counted(len(marks), *(f"expert {noun}" for noun in _nouns(marks.shape)))


def describe_study(study: Study, *, pooled: bool = False) -> None:
    marks, experts = study.aligned.volunteers, study.experts
    if study.counts is None:
        found, reference = experts.sizes, expert_marks_in_words(experts)
    else:
        found, reference = study.counts, f"{counted(int(study.counts.sum()), 'object')} in the expert's counts"
    log.info(f"Study: {counted(len(experts.names), 'image')}, {crowd_in_words(marks)}, {reference}")
    unmarked = [marks.names[image] for image in np.flatnonzero(marks.sizes == 0)]
    left_out = sorted(set(study.volunteers.names) - set(experts.names))
    log.info(f"  Images without volunteer marks ({'F1' if study.counts is None else 'count'} 0): {_count(unmarked)}")
    log.info(f"  Images left out, as the expert table lacks them: {_count(left_out)}")
    empty, advice = int((found == 0).sum()), ""
    if empty and study.counts is None and not pooled:
        advice = " (their F1 is 0 by definition; --objective pooled_F1 judges them fairly)"
    log.info(f"  Images that the expert found empty: {empty:,}{advice}")
    if several := int((experts.viewers.counts > 1).sum()):
        log.info(
            f"  Images with several experts: {several:,} (each is scored against each of its experts; "
            "--pool-experts takes them as one)"
        )
    if marks.classes is not None:
        _, plural = _nouns(marks.shape)
        log.info(
            f"  Classes of the volunteers' {plural}: {len(marks.class_names):,} ({name_some(marks.class_names, 10)})"
        )
    _warn_of_wrong_files(study.aligned)


def _warn_of_wrong_files(study: Study) -> None:
    marks, experts = study.volunteers, study.experts
    if len(marks) and np.array_equal(marks.geometry, experts.geometry):
        log.warning("Both tables hold the same marks. Was one file given twice?")
    if len(experts) > _SWAPPED_RATIO * len(marks):
        log.warning(
            f"There are far more expert marks ({len(experts):,}) than volunteer marks ({len(marks):,}). "
            "Are the two files in the wrong order? The volunteers' table comes first."
        )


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
