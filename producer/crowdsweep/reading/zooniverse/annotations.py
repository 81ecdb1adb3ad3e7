"""How a classification answered each task: from an export's annotations, or from an extract's columns."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from crowdsweep.reading.zooniverse.drawings import Drawing, Toolbox, Version

# Where a task is answered several times, the greatest of these stands.
EMPTY, FOREIGN, DRAWN = range(3)
Answers = dict[str, int]
# For each task of an extract, and each (tool, frame) in it, the column of each parameter.
ExtractColumns = dict[str, dict[tuple[int, int], dict[str, int]]]

_EXTRACT_COLUMN = re.compile(r"data\.(?:frame(\d+)\.)?(\w+?)_tool(?:index)?(\d+)_(\w+)", re.IGNORECASE)
_NOT_GEOMETRY = ("details", "subtask")


def read_annotations(annotations: Any, version: Version, toolbox: Toolbox) -> tuple[Answers, list[Drawing]]:
    answers: Answers = {}
    drawings: list[Drawing] = []
    pending = [*annotations][::-1]
    while pending:
        annotation = pending.pop()
        values, answer = annotation.get("value"), FOREIGN
        if not isinstance(values, list):
            task = str(annotation.get("task"))
        else:
            task = str(annotation["task"])
            if not values:
                answer = EMPTY
            elif drawn := toolbox.read(version, task, values):
                answer = DRAWN
                drawings += drawn
            else:  # A combo task holds other tasks.
                pending += [value for value in reversed(values) if isinstance(value, dict) and "task" in value]
        if answer >= answers.get(task, EMPTY):
            answers[task] = answer
    return answers, drawings


def find_extract_columns(header: Sequence[str]) -> ExtractColumns:
    tasks: ExtractColumns = defaultdict(lambda: defaultdict(dict))
    for at, name in enumerate(header):
        match = _EXTRACT_COLUMN.fullmatch(name.strip())
        if match and not match[4].lower().startswith(_NOT_GEOMETRY):
            tasks[match[2].upper()][int(match[3]), int(match[1] or 0)][match[4].lower()] = at
    return dict(tasks)


def marks_in_lists(lists: dict[str, list[Any]], tool: int, frame: int) -> Iterator[dict[str, Any]]:
    """An extract's list for each parameter, as the marks that the export had."""
    count = max(map(len, lists.values()))
    # The shape extractor leaves a null out of its list, after which no value can be paired.
    paired = all(len(values) == count for values in lists.values())
    for i in range(count):
        yield {name: values[i] if paired else None for name, values in lists.items()} | {"tool": tool, "frame": frame}
