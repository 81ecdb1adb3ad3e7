"""Reads the rows of a classification export, or of a panoptes_aggregation extract, into one common form."""

import itertools
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import msgspec

from crowdsweep.reading.sheets import Row
from crowdsweep.reading.tables import Table
from crowdsweep.reading.zooniverse.annotations import UsualAnnotations, read_annotations
from crowdsweep.reading.zooniverse.drawings import Mark, Run
from crowdsweep.reading.zooniverse.inventory import Answers, Inventory
from crowdsweep.reading.zooniverse.options import Choices
from crowdsweep.reading.zooniverse.values import (
    Metadata,
    Sizes,
    Subjects,
    Version,
    field_values,
    joined,
    parse_cell,
    parse_metadata,
    parse_subjects,
    parse_time,
    version_of,
)
from crowdsweep_common.errors import InputError, name_some

WANTED_COLUMNS = (["annotations", "task"], ["subject_ids", "subject_id", "subject_data"])

# The columns that are read, each with its names in an export and in an extract.
_COLUMNS = {
    "user_name": ["user_name"],
    "user_id": ["user_id"],
    "classification_id": ["classification_id"],
    "subject": ["subject_ids", "subject_id"],
    "subject_data": ["subject_data"],
    "workflow_id": ["workflow_id"],
    "workflow_version": ["workflow_version"],
    "created_at": ["created_at"],
    "gold_standard": ["gold_standard"],
    "metadata": ["metadata"],
    "annotations": ["annotations"],
    "task": ["task"],
}
_ABSENT = -1
_ANONYMOUS = "not-logged-in"
_TRUE = {"true", "t", "1", "1.0", "yes"}
# What Python raises where JSON is not laid out as expected.
FAULTS = (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError)
# Many rows show the same subject. This many are remembered, so that memory does not grow with the export.
_SUBJECTS_REMEMBERED = 4_096
_ROWS_AT_A_TIME = 64


class Classification(msgspec.Struct, array_like=True, gc=False):
    """One person's work on one subject."""

    line: int
    # Its classification_id, or 0.
    number: float
    time: float
    # Its place among the routes of the inventory.
    route: int
    user: str
    user_id: str
    # Only of someone who was not logged in.
    session: str
    gold: bool
    subject: str
    image: str
    # Those of --field, then the answers of --question.
    fields: tuple[str, ...]
    runs: list[Run]

    @property
    def marks(self) -> int:
        return sum(run.marks for run in self.runs)


@dataclass(slots=True)
class Subject:
    """What was shown in a classification."""

    id: str
    image: str
    # Those of --field.
    fields: tuple[str, ...]
    # All its fields, as JSON that may not have been parsed yet.
    data: str
    # Empty until some classification gives them.
    sizes: Sizes
    # Whether the spool has it, as it is now.
    is_stored: bool = False


class ClassificationReader:
    """Yields each row of a table with its subject and its answers, and counts it in the inventory."""

    def __init__(self, table: Table, choices: Choices, inventory: Inventory, listing: bool) -> None:
        self._table = table
        self._choices = choices
        self._inventory = inventory
        self._at = {column: self._find(names) for column, names in _COLUMNS.items()}
        self._pick = itemgetter(*self._at.values())
        inventory.is_extract = not self._has("annotations")
        self._extract_columns = _find_extract_columns(table) if inventory.is_extract else {}
        self._require_what_the_options_need()

        asked = [name for name in (choices.image_field, *choices.field) if name]
        self._reads_fields = bool(asked) or listing or not self._has("subject")
        # An extract has no subject data, but its owner may have joined some on as columns.
        self._field_columns = {name: self._field_column(name) for name in asked if not self._has("subject_data")}
        self._usual = UsualAnnotations(inventory.toolbox)
        self._subjects: dict[tuple[str, str], Subject] = {}
        # The cell that is being read, for the message if it cannot be.
        self._column = 0

    def _find(self, names: list[str]) -> int:
        for name in names:
            at = self._table.column(name)
            if at is not None:
                return at
        return _ABSENT

    def _has(self, column: str) -> bool:
        return self._at[column] != _ABSENT

    def _field_column(self, name: str) -> int:
        at = self._table.column(name, True)
        if at is None:
            raise InputError(
                f"{self._table.name} has no subject data, and no column {name!r} in its place. "
                f"Its columns are {name_some(self._table.header, 30)}."
            )
        return at

    def _require_what_the_options_need(self) -> None:
        choices = self._choices
        for given, option, column in (
            (choices.oldest_version, "--min-version", "workflow_version"),
            (choices.drop_outside, "--drop-outside", "metadata"),
            (choices.anonymous_by_session, "--anonymous-by-session", "metadata"),
            (choices.answers, "--answers", "annotations"),
            (choices.question, "--question", "annotations"),
            (choices.drop_answer, "--drop-answer", "annotations"),
        ):
            if given and not self._has(column):
                raise InputError(f"{option} needs a column {column!r}, which {self._table.name} lacks.")

    def __iter__(self) -> Iterator[tuple[Classification, Subject, Answers]]:
        columns = [at for at in self._at.values() if at != _ABSENT]
        columns += self._field_columns.values()
        for tools in self._extract_columns.values():
            columns += [at for parameters in tools.values() for at in parameters.values()]
        rows = self._table.rows(columns)
        # Each step is a tenth faster when it runs for many rows on end.
        while some := list(itertools.islice(rows, _ROWS_AT_A_TIME)):
            yield from self._read_all(some)

    def _read_all(self, rows: list[Row]) -> list[tuple[Classification, Subject, Answers]]:
        read = []
        for line, cells in rows:
            try:
                read.append(self._read(line, cells))
            except FAULTS as error:
                cause = error if isinstance(error, ValueError) else "its JSON is not laid out as Zooniverse's is"
                self._table.reject_cell(line, self._column, cells[self._column], f"cannot be read: {cause}")
        return read

    def _read(self, line: int, cells: Sequence[str]) -> tuple[Classification, Subject, Answers]:
        at = self._at
        texts = list(map(str.strip, self._pick((*cells, ""))))  # The added cell is the one at _ABSENT.
        if "NA" in texts:  # As R writes a blank.
            texts = ["" if text == "NA" else text for text in texts]
        name, user_id, number, subject_id, data, workflow, version_text, created_at, gold, metadata, work, task = texts
        # pandas saves 12 as 12.0 in a column that has blanks.
        user_id = user_id.removesuffix(".0")
        number = number.removesuffix(".0")
        user = name or user_id or self._nameless(number, line)

        self._column = at["workflow_version"]
        version = version_of(workflow, None if self._column == _ABSENT else version_text)
        if self._choices.workflow in (None, version.workflow):
            subject = self._subject(subject_id.removesuffix(".0"), data, cells)
        else:  # The row will only be counted, and its subject need not have the fields that are asked for.
            subject = Subject(subject_id, subject_id, (), data, {})
        self._column = at["created_at"]
        time = 0.0 if self._column == _ABSENT else parse_time(created_at)
        self._column = at["metadata"]
        session, sizes = self._session_and_sizes(metadata, subject, user.startswith(_ANONYMOUS))
        if self._extract_columns:
            annotations = [{"task": task, "value": self._extracted_marks(task, cells)}]
            answers = read_annotations(annotations, version, sizes, self._inventory.toolbox)
        else:
            self._column = at["annotations"]
            answers = self._answers(work, version, sizes)

        route = self._inventory.add(version, answers)
        is_gold = gold.casefold() in _TRUE
        if is_gold:
            self._inventory.gold_rows[user] += 1
        fields = subject.fields
        for question in self._choices.question:
            fields += (joined(reply.text for reply in answers.replies if reply.task == question),)
        order = float(number) if number.isdecimal() else 0.0
        row = Classification(
            line, order, time, route, user, user_id, session, is_gold, subject.id, subject.image, fields, answers.runs
        )
        return row, subject, answers

    def _answers(self, text: str, version: Version, sizes: Sizes) -> Answers:
        answers = None
        if self._choices.shape == "point":
            answers = self._usual.read(text, version, sizes)
        return answers or read_annotations(parse_cell(text), version, sizes, self._inventory.toolbox)

    def _nameless(self, number: str, line: int) -> str:
        """A name for the author of a classification that has none, as in an export that was made anonymous."""
        self._inventory.nameless_rows += 1
        if number:
            return f"nameless, in classification {number}"
        return f"nameless, on line {line}"

    def _session_and_sizes(self, text: str, subject: Subject, is_anonymous: bool) -> tuple[str, Sizes]:
        """Most rows' metadata would tell nothing new, and is not parsed."""
        choices = self._choices
        if subject.sizes and not is_anonymous and not choices.drop_outside:
            return "", subject.sizes
        try:
            metadata = parse_metadata(text)
        except FAULTS:
            # Without these options it changes no mark, and is not worth a row.
            if choices.drop_outside or choices.anonymous_by_session:
                raise
            metadata = Metadata("", {})
        if metadata.sizes and not subject.sizes:
            subject.sizes = metadata.sizes
            subject.is_stored = False
        return metadata.session if is_anonymous else "", metadata.sizes

    def _subject(self, subject_id: str, data: str, cells: Sequence[str]) -> Subject:
        self._column = self._at["subject"]
        if not subject_id and self._column != _ABSENT:
            raise ValueError("it is blank")
        if self._field_columns:
            texts = {name: cells[at].strip() for name, at in self._field_columns.items()}
            data = json.dumps({subject_id: {name: text for name, text in texts.items() if text != "NA"}})
        subject = self._subjects.get((subject_id, data))
        if subject is None:
            if len(self._subjects) == _SUBJECTS_REMEMBERED:
                self._subjects.clear()
            subject = self._subjects[subject_id, data] = self._new_subject(subject_id, data)
        return subject

    def _new_subject(self, subject_id: str, data: str) -> Subject:
        if not self._reads_fields:
            return Subject(subject_id, subject_id, (), data, {})
        subjects: Subjects = {}
        if self._has("subject_data"):
            self._column = self._at["subject_data"]
        if self._has("subject_data") or self._field_columns:
            subjects = parse_subjects(data)
        for fields in subjects.values():
            self._inventory.fields.update(dict.fromkeys(fields))
        # An export of 2015 names its subjects only in their data.
        subject_id = subject_id or ";".join(subjects)
        image = self._image_name(subjects) if self._choices.image_field else subject_id
        if not image:
            raise ValueError("it names no subject")
        asked = tuple(joined(field_values(subjects, name)) for name in self._choices.field)
        return Subject(subject_id, image, asked, data, {})

    def _image_name(self, subjects: Subjects) -> str:
        field = str(self._choices.image_field)
        self._column = self._field_columns.get(field, self._column)
        names = field_values(subjects, field)
        for name, fields in zip(names, subjects.values(), strict=True):
            if not name:
                others = [key for key, value in fields.items() if value]
                only = f", only {name_some(others, 30)}" if others else ""
                raise ValueError(f"it has no field {field!r} (--image-field){only}")
        return joined(names)

    def _extracted_marks(self, task: str, cells: Sequence[str]) -> list[Mark]:
        """The marks that the export had, from an extract's lists."""
        self._column = self._at["task"]
        marks = []
        for (tool_key, tool, frame), columns in self._extract_columns.get(task.upper(), {}).items():
            lists = {}
            for parameter, at in columns.items():
                self._column = at
                lists[parameter] = _parse_list(cells[at])
            marks += [mark | {tool_key: tool, "frame": frame} for mark in _paired(lists)]
        return marks


# The extracts of panoptes_aggregation, which have a column for each parameter of each tool, and lists as cells

# For each task, and each tool in it, the column of each parameter. A tool is its key in a mark, its number and a frame.
_ExtractColumns = dict[str, dict[tuple[str, int, int], dict[str, int]]]

_SPELLINGS = {key.lower(): key for key in ("pathX", "pathY", "displayTime", "displayTimeStamp")}
_COLUMN = re.compile(r"data\.(?:frame(\d+)\.)?(\w+?)_tool(index)?(\d+)_(?!details|subtask)(\w+)", re.IGNORECASE)


def _find_extract_columns(table: Table) -> _ExtractColumns:
    tasks: _ExtractColumns = defaultdict(lambda: defaultdict(dict))
    for at, name in enumerate(table.header):
        match = _COLUMN.fullmatch(name.strip())
        if match:
            frame, task, is_of_second_classifier, number, parameter = match.groups()
            tool_key = "toolIndex" if is_of_second_classifier else "tool"
            columns = tasks[task.upper()][tool_key, int(number), int(frame or 0)]
            columns[_SPELLINGS.get(parameter.lower(), parameter.lower())] = at
    if not tasks:
        raise InputError(f"{table.name} has no column 'annotations', and none like 'data.frame0.T0_tool0_x'.")
    return dict(tasks)


def _parse_list(cell: str) -> list[Any]:
    """It is written as Python writes one."""
    text = cell.strip().removeprefix("NA").replace("None", "null").replace("nan", "null").replace("'", '"')
    values = parse_cell(text or "[]")
    if not isinstance(values, list):
        raise ValueError("it is not a list")
    return values


def _paired(lists: dict[str, list[Any]]) -> list[Mark]:
    """A mark for each position in the lists of a tool's parameters."""
    lengths = {len(values) for values in lists.values()}
    if len(lengths) > 1:
        # The shape extractor leaves a null out of its list, after which no value can be paired.
        return [dict.fromkeys(lists)] * max(lengths)
    return [dict(zip(lists, values, strict=True)) for values in zip(*lists.values(), strict=True)]
