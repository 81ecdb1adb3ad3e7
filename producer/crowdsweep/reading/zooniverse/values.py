"""The values in single cells of an export: versions, times, the pictures' sizes, subjects' fields and answers."""

import json
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import Any, NamedTuple

from crowdsweep.reading.formats.documents import parse_json
from crowdsweep.reading.tables import header_key

_LONGEST_SPREADSHEET_CELL = 32_767
# A cell that was cut there may have lost a few more characters on its way back to CSV.
_SHORTEST_CUT_CELL = 32_701

# The width and height of each frame of a subject, in pixels.
Sizes = dict[int, tuple[float, float]]
# The fields of each subject, by its id. One classification may show several subjects.
Subjects = dict[str, dict[str, Any]]


class Version(NamedTuple):
    """A workflow as it was at one time. Its tools may have other numbers and labels in the next version."""

    workflow: str
    # Empty if the file has no versions.
    number: tuple[int, ...]


def parse_cell(text: str) -> Any:
    """A cell that holds JSON."""
    try:
        return parse_json(text)
    except json.JSONDecodeError as error:
        problem = f"it is not valid JSON: {error.msg}"
        if _SHORTEST_CUT_CELL <= len(text) <= _LONGEST_SPREADSHEET_CELL:
            problem += f" (a spreadsheet cuts cells at {_LONGEST_SPREADSHEET_CELL:,} characters)"
        raise ValueError(problem) from None


def parse_version(text: str) -> tuple[int, int]:
    """Two whole numbers, not a decimal: 49.26 is later than 49.3."""
    match = re.fullmatch(r"(\d+)(?:[.,](\d+))?", text.strip())
    if not match:
        raise ValueError("it is not a version such as 49.26")
    return int(match[1]), int(match[2] or 0)


@cache
def version_of(workflow: str, number: str | None) -> Version:
    workflow = workflow.removesuffix(".0")
    if number is None:
        return Version(workflow, ())
    return Version(workflow, parse_version(number))


def parse_time(text: str) -> float:
    """In seconds. A time without a zone is in UTC."""
    try:
        moment = datetime.fromisoformat(text.upper().replace(" UTC", "Z"))
    except ValueError:
        raise ValueError("it is not a time such as 2016-12-16 08:22:14 UTC") from None
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=UTC)
    return moment.timestamp()


class Metadata(NamedTuple):
    """What the volunteer's browser said of a classification."""

    session: str
    # Without the frames that had not loaded, or are no pictures.
    sizes: Sizes


def parse_metadata(text: str) -> Metadata:
    metadata = parse_cell(text or "{}")
    sizes = {}
    for number, frame in enumerate(metadata.get("subject_dimensions") or ()):
        if frame and frame.get("naturalWidth") and frame.get("naturalHeight"):
            sizes[number] = (float(frame["naturalWidth"]), float(frame["naturalHeight"]))
    return Metadata(text_of(metadata.get("session")), sizes)


def parse_subjects(text: str) -> Subjects:
    """The cell `subject_data`, without the field `retired`, which Zooniverse adds."""
    subjects = {}
    for subject, fields in parse_cell(text).items():
        subjects[subject] = {name: value for name, value in (fields or {}).items() if name != "retired"}
    return subjects


def field_values(subjects: Subjects, name: str) -> list[str]:
    """One for each subject, blank where it has none."""
    return [text_of(fields.get(_key_for(name, tuple(fields)))) for fields in subjects.values()]


@lru_cache(maxsize=1024)
def _key_for(name: str, keys: tuple[str, ...]) -> str:
    """A field may be asked for in another letter case, unless that could mean two."""
    close = [key for key in keys if header_key(key) == header_key(name)]
    return close[0] if len(close) == 1 else name


def picked(answer: Any) -> list[str]:
    """Each thing that was chosen or typed in an answer to a question."""
    if isinstance(answer, list):
        return [text for part in answer for text in picked(part)]
    if isinstance(answer, dict):
        if "task" in answer:  # A task within a combo task is read on its own.
            return []
        # A survey has choices. A dropdown has a label, a value or, in classifier 2.0, a selection.
        for key in ("choice", "label", "value", "selection"):
            if answer.get(key) not in (None, ""):
                return picked(answer[key])
        return []
    text = text_of(answer)
    return [text] if text else []


def text_of(value: object) -> str:
    """A value of JSON as a cell."""
    if value is None:
        return ""
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, (list, dict)) else str(value)
    # Half of an emoji could not be written.
    return text.strip().encode(errors="replace").decode()


def joined(texts: Iterable[str]) -> str:
    """Several values in one cell, each once."""
    return ";".join(dict.fromkeys(filter(None, texts)))
