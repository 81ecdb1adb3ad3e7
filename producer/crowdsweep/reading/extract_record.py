"""extract.json: how the tables beside it were made from a Zooniverse export, for the commands that read them."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from crowdsweep_common.errors import counted
from crowdsweep_common.shapes.registry import SHAPES

RECORD_NAME = "extract.json"
IMAGES_NAME = "images.csv"
# Where the table of images goes if its owner has edited the first.
SPARE_IMAGES_NAME = f"extracted_{IMAGES_NAME}"

Record = dict[str, Any]


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def find_extract_record(source: object) -> Record | None:
    """The record beside a table, unless the table is no longer one that it describes."""
    if not isinstance(source, str | os.PathLike):
        return None
    table = Path(source)
    try:
        record: Record = json.loads((table.parent / RECORD_NAME).read_bytes())
        exclusions_in_words(record)  # A record that cannot be put in words must not be stored.
        is_described = sha256_of(table) in record["sha256"].values()
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None
    return record if is_described else None


def overlapping_tiles(source: object) -> Path | None:
    """The images.csv beside a table of marks, if `extract` saw that the bounds of its images overlap."""
    record = find_extract_record(source)
    if record is None or not record.get("bounds_overlap"):
        return None
    return Path(str(source)).with_name(IMAGES_NAME)


def extracted_sizes(source: object) -> dict[str, tuple[int, int]]:
    """The width and height of each image of a table that `extract` wrote, where the export gave them."""
    if find_extract_record(source) is None:
        return {}
    for name in (SPARE_IMAGES_NAME, IMAGES_NAME):
        path = Path(str(source)).with_name(name)
        if find_extract_record(path):
            return _sizes_in(path)
    return {}


def _sizes_in(path: Path) -> dict[str, tuple[int, int]]:
    from crowdsweep.reading.tables import open_table

    columns = ("file_rad", "width", "height")
    sizes = {}
    with open_table(path, [[name] for name in columns]) as table:
        for _, image in table.records(columns):
            if image["width"] and image["height"]:
                sizes[image["file_rad"]] = (round(float(image["width"])), round(float(image["height"])))
    return sizes


def exclusions_in_words(record: Record) -> str:
    """Sentences for a methods paragraph."""
    options = record["options"]
    row = "extracted row" if record["from_extract"] else "classification"
    sentences = [
        _origin(record),
        _exclusions(record["rows"], row, record["dropped_rows"], options),
        _exclusions(record["marks"], "mark", record["dropped_marks"], options),
    ]
    if record["unreached_rows"]:
        unreached = counted(record["unreached_rows"], row)
        sentences.append(f"We counted {unreached} that never reached the task as marking nothing.")
    if record["outside_marks"]:
        sentences.append(f"We kept {counted(record['outside_marks'], 'mark')} outside the image.")
    if options["shape"] == "polygon":
        sentences.append("An outline that stopped short of its start was closed by a straight line.")
    if options["centres"] and options["shape"] == "point":
        sentences.append("Circles, ellipses and rectangles were taken by their centres.")
    elif options["centres"]:
        sentences.append(f"{SHAPES[options['shape']].plural.capitalize()} were taken by their centres.")
    if options["keep_repeats"]:
        sentences.append("Volunteers' repeat classifications and copies of marks were kept.")
    if options["anonymous_by_session"]:
        sentences.append("Each browser session of someone who was not logged in counted as one volunteer.")
    return " ".join(sentences)


def _origin(record: Record) -> str:
    workflow = f"Zooniverse workflow {record['workflow']}" if record["workflow"] else "a Zooniverse workflow"
    origin = f"The marks come from task {record['task']} of {workflow}"
    if record["options"]["tool"]:
        origin += f" (tools: {', '.join(record['options']['tool'])})"
    return origin + "."


def _exclusions(read: int, noun: str, dropped: dict[str, int], options: dict[str, Any]) -> str:
    if not dropped:
        return f"Of {counted(read, noun)}, we excluded none."
    commonest_first = sorted(dropped, key=lambda reason: (-dropped[reason], reason))
    reasons = "; ".join(f"{_without_options(reason, options)}: {dropped[reason]:,}" for reason in commonest_first)
    return f"Of {counted(read, noun)}, we excluded {sum(dropped.values()):,} ({reasons})."


def _without_options(reason: str, options: dict[str, Any]) -> str:
    """A paper's readers do not know the command line."""
    return reason.replace("--min-version", str(options["min_version"])).removesuffix(" (see --centres)")
