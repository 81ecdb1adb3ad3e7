"""The values that single cells of an export hold."""

import json
import re
from datetime import UTC, datetime
from typing import Any

import msgspec

_EPOCH = datetime(1970, 1, 1)
_EPOCH_IN_UTC = _EPOCH.replace(tzinfo=UTC)
_LONGEST_SPREADSHEET_CELL = 32_767

# The width and height of each frame.
Sizes = dict[int, tuple[float, float]]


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
_METADATA = msgspec.json.Decoder(Metadata, strict=False)


def parse_metadata(text: str) -> Metadata:
    return _METADATA.decode(text or "{}")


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


def parse_list(text: str) -> list[Any]:
    """A Python list, as panoptes_aggregation writes it."""
    values = parse_json(text.replace("None", "null").replace("nan", "null").replace("'", '"')) if text else []
    if not isinstance(values, list):
        raise ValueError("it is not a list")
    return values


def parse_version(text: str) -> tuple[int, int]:
    """Two whole numbers, not a decimal: 49.26 is later than 49.3."""
    if not (match := re.fullmatch(r"(\d+)(?:[.,](\d+))?", text.strip())):
        raise ValueError("it is not a version such as 49.26")
    return int(match[1]), int(match[2] or 0)


def parse_time(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text.removesuffix(" UTC"))
    except ValueError:
        raise ValueError("it is not a time such as 2016-12-16 08:22:14 UTC") from None
    return (moment - (_EPOCH_IN_UTC if moment.tzinfo else _EPOCH)).total_seconds()
