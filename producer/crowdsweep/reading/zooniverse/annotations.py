"""How a classification answered each task, from its annotations."""

from typing import Any

from crowdsweep.reading.zooniverse.answers import picked, put_into_details
from crowdsweep.reading.zooniverse.toolbox import Drawings, Seen, Toolbox
from crowdsweep.reading.zooniverse.values import Sizes, Version, text_of

# The kinds of answer. Where a task is answered several times, the greatest stands.
EMPTY, FOREIGN, DRAWN = range(3)
Kinds = dict[str, int]
# A question's key and wording, and one thing that was chosen or typed.
Reply = tuple[str, str, str]


def read_annotations(
    annotations: Any, version: Version, sizes: Sizes, toolbox: Toolbox
) -> tuple[Kinds, list[Drawings], list[Reply]]:
    kinds: Kinds = {}
    drawings: list[Drawings] = []
    replies: list[Reply] = []
    seen: Seen = {}
    pending, apart = [], {}
    for annotation in annotations[::-1]:
        if "markIndex" in annotation:
            apart[annotation.get("task"), annotation["markIndex"]] = annotation.get("value")
        else:
            pending.append(annotation)
    while pending:
        annotation = pending.pop()
        values, kind = annotation.get("value"), FOREIGN
        task = str(annotation["task"] if isinstance(values, list) else annotation.get("task"))
        if values == []:
            kind = EMPTY
        elif isinstance(values, list):
            if apart:
                put_into_details(values, apart)
            if drawn := toolbox.read(version, task, values, sizes, seen):
                kind = DRAWN
                drawings += drawn
            else:  # A combo task holds other tasks.
                pending += [value for value in reversed(values) if isinstance(value, dict) and "task" in value]
        if kind == FOREIGN:
            replies += [(task, text_of(annotation.get("task_label")), text) for text in picked(values)]
        if kind >= kinds.get(task, EMPTY):
            kinds[task] = kind
    return kinds, drawings, replies
