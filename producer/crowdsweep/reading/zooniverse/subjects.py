"""The fields that a project uploaded with its subjects."""

import json
from functools import lru_cache
from typing import Any

from crowdsweep.reading.tables import header_key

# The fields of each subject, by its id. One classification may show several subjects.
Subjects = dict[str, dict[str, Any]]


@lru_cache(maxsize=1024)
def _key_for(name: str, keys: tuple[str, ...]) -> str:
    close = [key for key in keys if header_key(key) == header_key(name)]
    return close[0] if len(close) == 1 else name


def field_values(subjects: Subjects, name: str) -> list[str]:
    """One for each subject, blank where it has none."""
    values = (fields.get(_key_for(name, tuple(fields))) for fields in subjects.values())
    return ["" if value is None else _as_text(value) for value in values]


def _as_text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else str(value).strip()


def joined(values: list[str]) -> str:
    return ";".join(dict.fromkeys(filter(None, values)))
