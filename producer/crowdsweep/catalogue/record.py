"""The record: the file beside a catalogue or a total that says how it was made."""

import json
import os
from pathlib import Path
from typing import Any

from crowdsweep.writing.files import PathLike


def record_path(catalogue: PathLike) -> Path:
    return Path(f"{catalogue}.json")


def earlier_record(catalogue: object) -> dict[str, Any]:
    """It is empty unless this is a file that exists, and has a record that can be read."""
    if not isinstance(catalogue, str | os.PathLike) or not Path(catalogue).exists():
        return {}
    try:
        record = json.loads(record_path(catalogue).read_bytes())
    except (OSError, ValueError):
        return {}
    return record if isinstance(record, dict) else {}
