"""extract.json: how a pair of tables was made from an export, for the methods of a sweep of them."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from crowdsweep_common.errors import counted
from crowdsweep_common.shapes.registry import SHAPES

RECORD_NAME = "extract.json"


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def find_extract_record(source: object) -> dict[str, Any] | None:
    """The record beside a table, unless the table is no longer the one that it describes."""
    if not isinstance(source, str | os.PathLike):
        return None
    table = Path(source)
    try:
        record: dict[str, Any] = json.loads((table.parent / RECORD_NAME).read_bytes())
        exclusions_in_words(record)  # A record that cannot be put in words must not be stored.
        return record if sha256_of(table) in record["sha256"].values() else None
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None


def exclusions_in_words(record: dict[str, Any]) -> str:
    options = record["options"]
    workflow = f" of Zooniverse workflow {record['workflow']}" if record["workflow"] else " of a Zooniverse workflow"
    tools = f" (tools: {', '.join(options['tool'])})" if options["tool"] else ""
    row = "extracted row" if record["from_extract"] else "classification"
    sentences = [
        f"The marks come from task {record['task']}{workflow}{tools}.",
        _exclusions(record["rows"], row, record["dropped_rows"], options),
        _exclusions(record["marks"], "mark", record["dropped_marks"], options),
    ]
    if unreached := record["unreached_rows"]:
        sentences.append(f"We counted {counted(unreached, row)} that never reached the task as marking nothing.")
    if outside := record["outside_marks"]:
        sentences.append(f"We kept {counted(outside, 'mark')} outside the image.")
    if options["shape"] == "polygon":
        sentences.append("An outline that was left open was closed by a straight line.")
    if options["centres"]:
        shapes = "Circles, ellipses and rectangles" if options["shape"] == "point" else SHAPES[options["shape"]].plural
        sentences.append(f"{shapes.capitalize()} were taken by their centres.")
    if options["keep_repeats"]:
        sentences.append("Volunteers' repeat classifications and copies of marks were kept.")
    if options["anonymous_by_session"]:
        sentences.append("Each browser session of someone who was not logged in counted as one volunteer.")
    return " ".join(sentences)


def _exclusions(read: int, noun: str, dropped: dict[str, int], options: dict[str, Any]) -> str:
    if not dropped:
        return f"Of {counted(read, noun)}, we excluded none."
    commonest_first = sorted(dropped.items(), key=lambda each: (-each[1], each[0]))
    reasons = "; ".join(f"{_without_options(reason, options)}: {count:,}" for reason, count in commonest_first)
    return f"Of {counted(read, noun)}, we excluded {sum(dropped.values()):,} ({reasons})."


def _without_options(reason: str, options: dict[str, Any]) -> str:
    """A paper's readers do not know the command line."""
    return reason.replace("--min-version", str(options["min_version"])).removesuffix(" (see --centres)")
