"""How a classification answered each task, from its annotations."""

from typing import Any

from crowdsweep.reading.zooniverse.cells import Sizes, Version
from crowdsweep.reading.zooniverse.drawings import Drawings, Seen, Toolbox

# The kinds of answer. Where a task is answered several times, the greatest stands.
EMPTY, FOREIGN, DRAWN = range(3)
Kinds = dict[str, int]


def read_annotations(given: Any, version: Version, sizes: Sizes, toolbox: Toolbox) -> tuple[Kinds, list[Drawings]]:
    kinds: Kinds = {}
    drawings: list[Drawings] = []
    seen: Seen = {}
    pending = [*given][::-1]
    while pending:
        annotation = pending.pop()
        values, kind = annotation.get("value"), FOREIGN
        task = str(annotation["task"] if isinstance(values, list) else annotation.get("task"))
        if values == []:
            kind = EMPTY
        elif isinstance(values, list):
            if drawn := toolbox.read(version, task, values, sizes, seen):
                kind = DRAWN
                drawings += drawn
            else:  # A combo task holds other tasks.
                pending += [value for value in reversed(values) if isinstance(value, dict) and "task" in value]
        if kind >= kinds.get(task, EMPTY):
            kinds[task] = kind
    return kinds, drawings
