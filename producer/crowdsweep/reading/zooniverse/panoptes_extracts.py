"""The extracts of panoptes_aggregation, which have a column for each parameter of each tool, and lists as cells."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from crowdsweep.reading.zooniverse.tool_types import Mark
from crowdsweep.reading.zooniverse.values import parse_json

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
