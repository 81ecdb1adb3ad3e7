"""The rows of a raw export, or of a panoptes_aggregation extract, in one common form."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple, TypeVar

from crowdsweep.reading.tables import Table, header_key
from crowdsweep.reading.zooniverse.drawings import Drawing, is_drawing, read_drawing
from crowdsweep_common.errors import InputError, name_some

WANTED_COLUMNS = (["annotations", "task"], ["subject_ids", "subject_id"], ["user_name"])

_OPTIONAL = ("classification_id", "user_id", "workflow_id", "workflow_version", "created_at", "gold_standard")
_EXTRACT_COLUMN = re.compile(r"data\.(?:frame(\d+)\.)?(\w+?)_tool(?:index)?(\d+)_(\w+)", re.IGNORECASE)
_NOT_GEOMETRY = ("details", "subtask")

Parsed = TypeVar("Parsed")


class Classification(NamedTuple):
    line: int
    number: int
    workflow: str
    version: tuple[int, int] | None
    user: str
    user_id: str
    subject: str
    image: str
    time: float
    gold: bool
    # The tasks that were answered with a list, even an empty one.
    tasks: list[str]
    drawings: list[Drawing]


def parse_version(text: str) -> tuple[int, int]:
    """Two whole numbers, not a decimal: 49.26 is later than 49.3."""
    if not (match := re.fullmatch(r"(\d+)(?:[.,](\d+))?", text.strip())):
        raise ValueError("it is not a version such as 49.26")
    return int(match[1]), int(match[2] or 0)


def _parse_time(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text.removesuffix(" UTC"))
    except ValueError:
        raise ValueError("it is not a time such as 2016-12-16 08:22:14 UTC") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _parse_annotations(text: str) -> tuple[list[str], list[Drawing]]:
    tasks: list[str] = []
    drawings: list[Drawing] = []

    def visit(annotation: dict[str, Any]) -> None:
        if isinstance(values := annotation.get("value"), list):
            tasks.append(task := str(annotation["task"]))
            for value in values:
                if is_drawing(value):
                    drawings.append(read_drawing(task, value))
                elif isinstance(value, dict) and "task" in value:  # A combo task holds other tasks.
                    visit(value)

    for annotation in json.loads(text):
        visit(annotation)
    return tasks, drawings


def _parse_list(text: str) -> list[Any]:
    """A Python list, as panoptes_aggregation writes it."""
    values = json.loads(text.replace("None", "null").replace("nan", "null").replace("'", '"')) if text else []
    if not isinstance(values, list):
        raise ValueError("it is not a list")
    return values


class _BadCellError(Exception):
    """Its arguments are the column and the cause."""


class ClassificationReader:
    def __init__(self, table: Table, image_field: str | None) -> None:
        self._table, self._image_field = table, image_field
        self._is_extract = table.column("annotations") is None
        self._at = {name: at for name in _OPTIONAL if (at := table.column(name)) is not None}
        self._at["user_name"] = table.required_column("user_name")
        self._at["subject"] = table.required_column(
            "subject_ids" if table.column("subject_ids") is not None else "subject_id"
        )
        self._at["content"] = table.required_column("task" if self._is_extract else "annotations")
        if image_field:
            self._at["subject_data"] = table.required_column("subject_data")
        # For each (task, tool, frame) of an extract, the column of each parameter.
        self._tools: defaultdict[tuple[str, int, int], dict[str, int]] = defaultdict(dict)
        for at, name in enumerate(table.header):
            match = _EXTRACT_COLUMN.fullmatch(name.strip())
            if match and not match[4].lower().startswith(_NOT_GEOMETRY):
                self._tools[match[2].upper(), int(match[3]), int(match[1] or 0)][match[4].lower()] = at
        if self._is_extract and not self._tools:
            raise InputError(f"{table.name} has no column 'annotations', and none like 'data.frame0.T0_tool0_x'.")

    @property
    def has_versions(self) -> bool:
        return "workflow_version" in self._at

    def __iter__(self) -> Iterator[Classification]:
        columns = [*self._at.values(), *(at for tool in self._tools.values() for at in tool.values())]
        for line, cells in self._table.rows(columns):
            try:
                yield self._read(line, cells)
            except _BadCellError as error:
                column, cause = error.args
                self._table.reject_cell(line, column, cells[column], f"cannot be read: {cause}")

    def _read(self, line: int, cells: Sequence[str]) -> Classification:
        def text(name: str) -> str:
            cell = cells[self._at[name]].strip() if name in self._at else ""
            return "" if cell == "NA" else cell  # R writes NA for a blank.

        def identifier(name: str) -> str:
            return text(name).removesuffix(".0")  # pandas saves 12 as 12.0 in a column that has blanks.

        def parsed(name: str, parse: Callable[[str], Parsed]) -> Parsed:
            return _parse_cell(text(name), self._at[name], parse)

        if not (subject := identifier("subject")):
            raise _BadCellError(self._at["subject"], "it is blank")
        if self._is_extract:
            tasks, drawings = [text("content")], self._read_extract(text("content"), cells)
        else:
            tasks, drawings = parsed("content", _parse_annotations)
        return Classification(
            line=line,
            number=int(number) if (number := identifier("classification_id")).isdecimal() else line,
            workflow=identifier("workflow_id"),
            version=parsed("workflow_version", parse_version) if self.has_versions else None,
            user=text("user_name") or identifier("user_id") or f"nameless, on line {line}",
            user_id=identifier("user_id"),
            subject=subject,
            image=parsed("subject_data", self._read_image_name) if self._image_field else subject,
            time=parsed("created_at", _parse_time) if "created_at" in self._at else 0,
            gold=text("gold_standard").casefold() in ("true", "t", "1", "1.0", "yes"),
            tasks=tasks,
            drawings=drawings,
        )

    def _read_extract(self, task: str, cells: Sequence[str]) -> list[Drawing]:
        drawings = []
        for (own_task, tool, frame), columns in self._tools.items():
            if own_task == task.upper():
                texts = {name: cells[at].strip().removeprefix("NA") for name, at in columns.items()}
                lists = {name: _parse_cell(texts[name], at, _parse_list) for name, at in columns.items()}
                count = max(map(len, lists.values()))
                # The shape extractor leaves a null out of its list, after which no value can be paired.
                paired = all(len(values) == count for values in lists.values())
                for i in range(count):
                    mark = {name: values[i] if paired else None for name, values in lists.items()}
                    drawings.append(read_drawing(task, mark | {"tool": tool, "frame": frame}))
        return drawings

    def _read_image_name(self, subject_data: str) -> str:
        names = []
        for fields in json.loads(subject_data).values():
            wanted = header_key(str(self._image_field))
            close = [value for key, value in fields.items() if header_key(key) == wanted]
            value = fields.get(self._image_field, close[0] if len(close) == 1 else None)
            if value is None or not str(value).strip():
                raise ValueError(f"it has no field {self._image_field!r} (--image-field), only {name_some(fields, 30)}")
            names.append(str(value).strip())
        if not names:
            raise ValueError("it names no subject")
        return ";".join(dict.fromkeys(names))


def _parse_cell(text: str, column: int, parse: Callable[[str], Parsed]) -> Parsed:
    try:
        return parse(text)
    except json.JSONDecodeError as error:
        cut = " (a spreadsheet cuts cells at 32,767 characters)" * (32_700 < len(text) <= 32_767)
        raise _BadCellError(column, f"it is not valid JSON: {error.msg}{cut}") from None
    except (KeyError, TypeError, AttributeError, RecursionError):
        raise _BadCellError(column, "its JSON is not laid out as Zooniverse's is") from None
    except ValueError as error:
        raise _BadCellError(column, error) from None
