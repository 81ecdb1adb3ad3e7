"""The rows of a raw export, or of a panoptes_aggregation extract, in one common form."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Any

import msgspec

from crowdsweep.reading.tables import Table
from crowdsweep.reading.zooniverse.drawings import Drawings, Mark, Reply, read_annotations
from crowdsweep.reading.zooniverse.inventory import Inventory
from crowdsweep.reading.zooniverse.options import Choices
from crowdsweep.reading.zooniverse.values import (
    Metadata,
    Subjects,
    field_values,
    joined,
    parse_json,
    parse_metadata,
    parse_time,
    version_of,
)
from crowdsweep_common.errors import InputError, name_some

# The extracts of panoptes_aggregation, which have a column for each parameter of each tool, and lists as cells.

# For each task, and each tool and frame in it, the column of each parameter.
ExtractColumns = dict[str, dict[tuple[str, int, int], dict[str, int]]]

_SPELLINGS = {key.lower(): key for key in ("pathX", "pathY", "displayTime", "displayTimeStamp")}
_COLUMN = re.compile(r"data\.(?:frame(\d+)\.)?(\w+?)_tool(index)?(\d+)_(?!details|subtask)(\w+)", re.IGNORECASE)


def find_extract_columns(header: Sequence[str]) -> ExtractColumns:
    tasks: ExtractColumns = defaultdict(lambda: defaultdict(dict))
    for at, name in enumerate(header):
        if match := _COLUMN.fullmatch(name.strip()):
            frame, task, is_second, tool, parameter = match.groups()
            own = tasks[task.upper()]["toolIndex" if is_second else "tool", int(tool), int(frame or 0)]
            own[_SPELLINGS.get(parameter.lower(), parameter.lower())] = at
    return dict(tasks)


def parse_list(cell: str) -> list[Any]:
    """It is written as Python writes one."""
    text = cell.strip().removeprefix("NA").replace("None", "null").replace("nan", "null").replace("'", '"')
    if not isinstance(values := parse_json(text or "[]"), list):
        raise ValueError("it is not a list")
    return values


def marks_in_lists(lists: dict[str, list[Any]], tool_key: str, tool: int, frame: int) -> Iterator[Mark]:
    """The marks that the export had. `tool_key` tells the classifier."""
    count = max(map(len, lists.values()))
    # The shape extractor leaves a null out of its list, after which no value can be paired.
    paired = all(len(values) == count for values in lists.values())
    for i in range(count):
        yield {name: values[i] if paired else None for name, values in lists.items()} | {tool_key: tool, "frame": frame}


WANTED_COLUMNS = (["annotations", "task"], ["subject_ids", "subject_id", "subject_data"], ["user_name"])

_OPTIONAL = "classification_id", "user_id", "workflow_id", "workflow_version", "created_at", "gold_standard", "metadata"
_ANONYMOUS = "not-logged-in"
_TRUE = {"true", "t", "1", "1.0", "yes"}
_ABSENT = -1


class Classification(msgspec.Struct, array_like=True, gc=False):
    line: int
    # Its classification_id, or 0.
    number: float
    time: float
    # Its place among the routes of the inventory.
    route: int
    user: str
    user_id: str
    # Only of someone who was not logged in.
    session: str | None
    gold: bool
    subject: str
    image: str
    # Those of --field, then the answers of --question.
    fields: tuple[str, ...]
    drawings: list[Drawings]

    @property
    def marks(self) -> int:
        return sum(run.marks for run in self.drawings)


class ClassificationReader:
    """Notes in `inventory` all that it reads."""

    def __init__(self, table: Table, choices: Choices, inventory: Inventory, listing: bool) -> None:
        self._table, self._choices, self._inventory = table, choices, inventory
        inventory.is_extract = table.column("annotations") is None
        self._extract_columns = find_extract_columns(table.header) if inventory.is_extract else {}
        if inventory.is_extract and not self._extract_columns:
            raise InputError(f"{table.name} has no column 'annotations', and none like 'data.frame0.T0_tool0_x'.")
        self._at = {
            "user_name": self._find("user_name"),
            "content": self._find("annotations", "task"),
            "subject": self._find("subject_ids", "subject_id"),
        }
        for name in _OPTIONAL:
            self._at[name] = self._find(name)
        self._pick = itemgetter(*self._at.values())
        self._require_what_the_options_need()
        names = [name for name in (choices.image_field, *choices.field) if name]
        self._reads_subjects = bool(names) or listing or self._at["subject"] == _ABSENT
        self._subject_data = self._find("subject_data") if self._reads_subjects else _ABSENT
        # An extract has no subject data, but its owner may have joined some on as columns.
        self._field_columns = {name: self._field_column(name) for name in names if self._subject_data == _ABSENT}
        # The cell that is being read, for the message if it cannot be.
        self._column = 0

    def _find(self, *names: str) -> int:
        return next((at for name in names if (at := self._table.column(name)) is not None), _ABSENT)

    def _field_column(self, name: str) -> int:
        if (at := self._table.column(name, True)) is None:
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
            if given and self._find(column) == _ABSENT:
                raise InputError(f"{option} needs a column {column!r}, which {self._table.name} lacks.")

    def __iter__(self) -> Iterator[tuple[Classification, list[Reply]]]:
        lists = (at for task in self._extract_columns.values() for tool in task.values() for at in tool.values())
        columns = [*self._at.values(), self._subject_data, *self._field_columns.values(), *lists]
        for line, cells in self._table.rows([at for at in columns if at != _ABSENT]):
            try:
                row = self._read(line, cells)
            except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
                cause = error if isinstance(error, ValueError) else "its JSON is not laid out as Zooniverse's is"
                self._table.reject_cell(line, self._column, cells[self._column], f"cannot be read: {cause}")
            else:
                yield row

    def _read(self, line: int, cells: Sequence[str]) -> tuple[Classification, list[Reply]]:
        at = self._at
        texts = [*map(str.strip, self._pick((*cells, "")))]  # The added cell is the one at _ABSENT.
        if "NA" in texts:  # As R writes a blank.
            texts = ["" if text == "NA" else text for text in texts]
        user, content, subject, number, user_id, workflow, version_text, created_at, gold_text, metadata_text = texts
        # pandas saves 12 as 12.0 in a column that has blanks.
        subject, number, user_id = subject.removesuffix(".0"), number.removesuffix(".0"), user_id.removesuffix(".0")
        user = user or user_id or f"nameless, on line {line}"

        self._column = at["subject"]
        if not subject and self._column != _ABSENT:
            raise ValueError("it is blank")
        subject, image, fields = self._read_subjects(subject, cells) if self._reads_subjects else (subject, subject, ())
        self._column = at["workflow_version"]
        version = version_of(workflow, None if self._column == _ABSENT else version_text)
        self._column = at["created_at"]
        time = 0.0 if self._column == _ABSENT else parse_time(created_at)
        self._column = at["metadata"]
        metadata = self._read_metadata(metadata_text)
        self._column = at["content"]
        if self._extract_columns:
            annotations = [{"task": content, "value": [*self._extracted_marks(content, cells)]}]
        else:
            annotations = parse_json(content)
        kinds, drawings, replies = read_annotations(annotations, version, metadata.sizes(), self._inventory.toolbox)

        gold, order = gold_text.casefold() in _TRUE, float(number) if number.isdecimal() else 0.0
        route = self._inventory.add(version, kinds, drawings, replies)
        if gold:
            self._inventory.gold_rows[user] += 1
        if self._choices.question:
            fields += tuple(joined(text for task, _, text in replies if task == key) for key in self._choices.question)
        session = metadata.session if user.startswith(_ANONYMOUS) else None
        row = Classification(line, order, time, route, user, user_id, session, gold, subject, image, fields, drawings)
        return row, replies

    def _read_metadata(self, text: str) -> Metadata:
        try:
            return parse_metadata(text or "{}")
        except ValueError:
            # Without these options only notices come from it, and they are not worth a row.
            if self._choices.drop_outside or self._choices.anonymous_by_session:
                raise
            return Metadata()

    def _read_subjects(self, subject: str, cells: Sequence[str]) -> tuple[str, str, tuple[str, ...]]:
        """The subject's id, the image's name and the chosen fields."""
        subjects: Subjects
        if self._subject_data == _ABSENT:
            texts = {name: cells[at].strip() for name, at in self._field_columns.items()}
            subjects = {subject: {name: text for name, text in texts.items() if text != "NA"}}
        else:
            self._column = self._subject_data
            subjects = {key: fields or {} for key, fields in parse_json(cells[self._column]).items()}
        for fields in subjects.values():
            self._inventory.fields.update(dict.fromkeys(fields))
        image = subject = subject or ";".join(subjects)
        if name := self._choices.image_field:
            self._column = self._field_columns.get(name, self._column)
            image = joined(values := field_values(subjects, name))
            if not all(values):
                others = [key for key, value in [*subjects.values()][values.index("")].items() if value]
                only = f", only {name_some(others, 30)}" if others else ""
                raise ValueError(f"it has no field {name!r} (--image-field){only}")
        if not image:
            raise ValueError("it names no subject")
        return subject, image, tuple(joined(field_values(subjects, name)) for name in self._choices.field)

    def _extracted_marks(self, task: str, cells: Sequence[str]) -> Iterator[Mark]:
        for tool, columns in self._extract_columns.get(task.upper(), {}).items():
            lists = {}
            for name, self._column in columns.items():
                lists[name] = parse_list(cells[self._column])
            yield from marks_in_lists(lists, *tool)
