"""Reads a study's tables, checks that they belong together, and says what is in them."""

import hashlib
import json
import os
from collections.abc import Container, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from crowdsweep.reading.checks import check_centres, check_experts, check_tables, share_a_class
from crowdsweep.reading.defaults import shape_in_place_of_points
from crowdsweep.reading.extract_record import sha256_of
from crowdsweep.reading.folders import is_folder, list_folder
from crowdsweep.reading.image_names import matches
from crowdsweep.reading.mark_table import MarkTable
from crowdsweep.reading.marks import read_marks
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.tables import OwnFile, Source
from crowdsweep_common.errors import InputError, counted, name_some
from crowdsweep_common.findings import note, warn
from crowdsweep_common.log import log
from crowdsweep_common.shapes.shape import Shape
from crowdsweep_common.study.marks import UNKNOWN_USER, Marks
from crowdsweep_common.study.study import Study
from crowdsweep_common.study.turns import turns_in_table

# Each object normally gets one expert mark and several from volunteers.
_SWAPPED_RATIO = 2


def read_volunteers(
    source: Source,
    options: ReadOptions,
    *,
    inherited: Container[str] = (),
    carried: Sequence[str] = (),
    keep_columns: bool = False,
) -> MarkTable:
    """The volunteers' table, where there is no expert.

    `inherited` are names of columns that come from a sweep, which the source may therefore lack. `carried` are further
    columns to read as text, into `MarkTable.carried`.
    """
    check_centres(options)
    table = _read(source, options, inherited=inherited, carried=carried, keep_columns=keep_columns)
    check_tables([table], options, inherited)
    return _as_asked(table, options)


def read_study(volunteers: Source, experts: Source, options: ReadOptions) -> Study:
    study, _ = read_both(volunteers, experts, options)
    return study


def read_in_turns(volunteers: Source, experts: "Source | None", options: ReadOptions) -> Study:
    """With the table's order of each image's viewers. Without an expert table, the experts have no image."""
    if experts is None:
        table = read_volunteers(volunteers, options)
        marks = table.by_image()
        study = Study(marks, marks.select(()).pooled(with_classes=False))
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
    check_centres(options)
    for_experts = options
    if isinstance(experts, OwnFile):
        for_experts = replace(options, encoding=None, decimal=None)
    expert_table = _read(experts, for_experts, of_experts=True, mean_counts=mean_counts)
    volunteer_table = _read(volunteers, options, inherited=inherited, carried=carried, experts_ids=expert_table.coco)
    expert_table = _named_as(volunteer_table, expert_table)
    check_tables([volunteer_table, expert_table], options, inherited)

    if options.only_class is None and not share_a_class(volunteer_table, expert_table):
        expert_table = expert_table.without_classes()
    expert_table = expert_table.only(options.only_class)
    volunteer_table = _as_asked(volunteer_table, options)
    check_experts(expert_table, volunteer_table)
    if set(expert_table.image_names).isdisjoint(volunteer_table.image_names):
        raise InputError(
            f"The two tables share no image name. {volunteer_table.source} has "
            f"{name_some(volunteer_table.image_names, 3)}; {expert_table.source} has "
            f"{name_some(expert_table.image_names, 3)}."
        )
    study = Study(volunteer_table.by_image(), expert_table.by_image(), expert_table.groups, expert_table.object_counts)
    return study, volunteer_table


def _read(source: Source, options: ReadOptions, *, of_experts: bool = False, **request: Any) -> MarkTable:
    """Where points are wanted and the source has only one larger shape, they are the centres of that."""
    frame_name = "The expert DataFrame" if of_experts else "The volunteer DataFrame"
    try:
        return read_marks(source, options, of_experts=of_experts, frame_name=frame_name, **request)
    except InputError:
        shape = shape_in_place_of_points(source, options, of_experts)
        if shape is None:
            raise
    options = replace(options, shape=shape.name, x_column=None, y_column=None)
    table = read_marks(source, options, of_experts=of_experts, frame_name=frame_name, **request)
    note(f"{table.source} holds {shape.plural}, whose centres are taken as its points.")
    return table.as_points()


def _as_asked(volunteers: MarkTable, options: ReadOptions) -> MarkTable:
    """With a user for every mark or for none, and after --only-class and --shift."""
    if volunteers.user_names and volunteers.first_without_user:
        count = int(np.count_nonzero((volunteers.users == UNKNOWN_USER) & volunteers.marked))
        warn(
            f"{volunteers.source} has {counted(count, 'mark')} without a user. On each image, those go to as many "
            "stand-in volunteers as would usually make so many marks. "
            f"The first is in {volunteers.first_without_user}."
        )
        volunteers = volunteers.with_stand_ins()
    return volunteers.only(options.only_class).shifted(options.shift)


def _named_as(volunteers: MarkTable, experts: MarkTable) -> MarkTable:
    """The experts' table, with its images spelt as in the volunteers'."""
    spellings = matches(experts.image_names, volunteers.image_names)
    new_names = {name: spelling for name, spelling in spellings.items() if name != spelling}
    if not new_names:
        return experts
    first = min(new_names)
    note(
        f"The two tables spell {counted(len(new_names), 'image')} differently: "
        f"{first!r} is taken as {new_names[first]!r}."
    )
    return experts.renamed(new_names)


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


def describe_study(study: Study, *, pooled: bool = False) -> None:
    """Say what is in a study, so that a wrong file or option shows before the work begins.

    `pooled` says that the score which counts is one that is fair to empty images.
    """
    marks = study.aligned.volunteers
    experts = study.experts
    if study.counts is None:
        found = experts.sizes
        reference = expert_marks_in_words(experts)
    else:
        found = study.counts
        reference = f"{counted(int(study.counts.sum()), 'object')} in the expert's counts"
    log.info(f"Study: {counted(len(experts.names), 'image')}, {crowd_in_words(marks)}, {reference}")

    unmarked = [marks.names[image] for image in np.flatnonzero(marks.sizes == 0)]
    log.info(f"  Images without volunteer marks: {_count_and_names(unmarked)}")
    seen_by_experts = set(experts.names)
    left_out = [name for name in study.volunteers.names if name not in seen_by_experts]
    log.info(f"  Images left out, as the expert table lacks them: {_count_and_names(left_out)}")
    empty = np.count_nonzero(found == 0)
    advice = ""
    if empty and study.counts is None and not pooled:
        advice = " (their F1 is 0 by definition; --objective pooled_F1 judges them fairly)"
    log.info(f"  Images that the expert found empty: {empty:,}{advice}")

    several = np.count_nonzero(experts.viewers.counts > 1)
    if several:
        log.info(
            f"  Images with several experts: {several:,} (each is scored against each of its experts; "
            "--pool-experts takes them as one)"
        )
    if marks.classes is not None:
        _, plural = _nouns(marks.shape)
        names = name_some(marks.class_names, 10)
        log.info(f"  Classes of the volunteers' {plural}: {len(marks.class_names):,} ({names})")
    _warn_of_wrong_files(marks, experts)


def crowd_in_words(marks: Marks) -> str:
    """As in "120 boxes by 7 volunteers"."""
    words = counted(len(marks), *_nouns(marks.shape))
    if marks.volunteer_count:
        words += f" by {counted(marks.volunteer_count, 'volunteer')}"
    return words


def expert_marks_in_words(marks: Marks) -> str:
    singular, plural = _nouns(marks.shape)
    return counted(len(marks), f"expert {singular}", f"expert {plural}")


def _nouns(shape: Shape) -> tuple[str, str]:
    if shape.is_position:
        return "mark", "marks"
    return shape.name, shape.plural


def _count_and_names(images: list[str]) -> str:
    """The names give away a misspelt image, or a row of totals."""
    return f"{len(images):,} ({name_some(images, 2)})" if images else "0"


def _warn_of_wrong_files(volunteers: Marks, experts: Marks) -> None:
    if len(volunteers) and np.array_equal(volunteers.geometry, experts.geometry):
        warn("Both tables hold the same marks. Was one file given twice?")
    if len(experts) > _SWAPPED_RATIO * len(volunteers):
        warn(
            f"There are far more expert marks ({len(experts):,}) than volunteer marks ({len(volunteers):,}). "
            "Are the two files in the wrong order? The volunteers' table comes first."
        )
