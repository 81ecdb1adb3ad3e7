"""The values that single cells of an export hold."""

import json
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import Any, NamedTuple

import msgspec

from crowdsweep.reading.tables import header_key

_EPOCH = datetime(1970, 1, 1)
_EPOCH_IN_UTC = _EPOCH.replace(tzinfo=UTC)
_LONGEST_SPREADSHEET_CELL = 32_767

# The width and height of each frame.
Sizes = dict[int, tuple[float, float]]
# The fields of each subject, by its id. One classification may show several subjects.
Subjects = dict[str, dict[str, Any]]


class Version(NamedTuple):
    workflow: str
    # Empty if the file has no versions.
    number: tuple[int, ...]


class _Dimensions(msgspec.Struct, rename="camel", gc=False):
    natural_width: float | None = None
    natural_height: float | None = None


class Metadata(msgspec.Struct, gc=False):
    session: str | None = None
    # One for each frame.
    subject_dimensions: list[_Dimensions | None] | None = None

    def sizes(self) -> Sizes:
        """Without the frames that had not loaded, or are no pictures."""
        sizes = {}
        for number, frame in enumerate(self.subject_dimensions or ()):
            if frame and frame.natural_width and frame.natural_height:
                sizes[number] = frame.natural_width, frame.natural_height
        return sizes


_JSON = msgspec.json.Decoder()
parse_metadata = msgspec.json.Decoder(Metadata, strict=False).decode


def parse_json(text: str) -> Any:
    try:
        return _JSON.decode(text)
    except msgspec.DecodeError:
        pass
    try:
        return json.loads(text)  # It also takes NaN, and half of an emoji in a volunteer's comment.
    except json.JSONDecodeError as error:
        cut = _LONGEST_SPREADSHEET_CELL - 67 < len(text) <= _LONGEST_SPREADSHEET_CELL
        hint = f" (a spreadsheet cuts cells at {_LONGEST_SPREADSHEET_CELL:,} characters)" if cut else ""
        raise ValueError(f"it is not valid JSON: {error.msg}{hint}") from None


def parse_version(text: str) -> tuple[int, int]:
    """Two whole numbers, not a decimal: 49.26 is later than 49.3."""
    if not (match := re.fullmatch(r"(\d+)(?:[.,](\d+))?", text.strip())):
        raise ValueError("it is not a version such as 49.26")
    return int(match[1]), int(match[2] or 0)


@cache
def version_of(workflow: str, number: str | None) -> Version:
    return Version(workflow.removesuffix(".0"), () if number is None else parse_version(number))


def parse_time(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text.upper().removesuffix(" UTC"))
    except ValueError:
        raise ValueError("it is not a time such as 2016-12-16 08:22:14 UTC") from None
    return (moment - (_EPOCH_IN_UTC if moment.tzinfo else _EPOCH)).total_seconds()


def text_of(value: object) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value).strip()


def joined(texts: Iterable[str]) -> str:
    return ";".join(dict.fromkeys(filter(None, texts)))


def field_values(subjects: Subjects, name: str) -> list[str]:
    """One for each subject, blank where it has none."""
    return [text_of(fields.get(_key_for(name, tuple(fields)))) for fields in subjects.values()]


@lru_cache(maxsize=1024)
def _key_for(name: str, keys: tuple[str, ...]) -> str:
    close = [key for key in keys if header_key(key) == header_key(name)]
    return close[0] if len(close) == 1 else name
