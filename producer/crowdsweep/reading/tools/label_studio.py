"""Label Studio's JSON export: a list of tasks, each with an annotation by each person who did it."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from crowdsweep.reading.tools.drawings import Drawing, Fields, Look, UnreadableError, box, ellipse, point, polygon
from crowdsweep.reading.tools.tabulating import File, Format


def _looks(document: Any, file: File) -> Iterator[Look]:
    tasks, dropped = document if isinstance(document, list) else [document], file.notes.dropped
    key = file.image_key(tasks[0]["data"])
    for number, task in enumerate(tasks, 1):
        annotations = task.get("annotations") or task.get("completions") or []
        dropped["tasks that nobody did"] += not annotations
        for kind in ("drafts", "predictions"):
            dropped[kind] += len(task.get(kind) or ())
        for each in annotations:
            if each.get("was_cancelled") or each.get("skipped"):
                dropped["skipped annotations"] += 1
                continue
            user, results = each.get("completed_by"), each["result"]
            yield Look(
                f"task {task.get('id', number)}, annotation {each.get('id')}",
                task["data"][key],
                user["id"] if isinstance(user, dict) else user,
                _drawings(results),
                task["data"] | _answers([result for result in results if not _is_drawn(result)]),
            )


def _is_drawn(result: Fields) -> bool:
    return "original_width" in result or not {"x", "points", "sequence", "start"}.isdisjoint(result.get("value", ()))


def _drawings(results: list[Fields]) -> Iterator[Drawing]:
    """A region's outline, its labels and each of its answers may be results of their own, with the same id."""
    regions, drawn = defaultdict(list), list(filter(_is_drawn, results))
    for number, result in enumerate(drawn):
        regions[result.get("id") or number].append(result)
    if len({result.get("to_name") for result in drawn}) > 1 or any(result.get("item_index") for result in drawn):
        raise UnreadableError("it has marks on several images, and a task must show one")
    for region in regions.values():
        labels = [
            name for each in region for key, names in each["value"].items() if key.endswith("labels") for name in names
        ]
        yield _geometry(region[0]).named("; ".join(dict.fromkeys(map(str, labels))), _answers(region))


def _geometry(result: Fields) -> Drawing:
    """`image_rotation` only says how the view was turned: the numbers are those of the picture as it is stored."""
    value, angle = result["value"], float(result["value"].get("rotation") or 0)
    if {"x", "points"}.isdisjoint(value):
        return Drawing(result["type"].removesuffix("labels") or "span")

    def pixels(across: float, down: float) -> tuple[float, float]:
        width, height = float(result["original_width"]), float(result["original_height"])
        return float(across) * width / 100, float(down) * height / 100

    if "points" in value:
        return polygon([[pixels(*vertex) for vertex in value["points"]]])
    x, y = pixels(value["x"], value["y"])
    if "radiusX" in value:
        return ellipse(x, y, *pixels(value["radiusX"], value["radiusY"]), angle)
    if "height" not in value:
        return point(x, y)
    # A rectangle turns about its top left corner.
    width, height = pixels(value["width"], value["height"])
    cosine, sine = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    return box(x + (width * cosine - height * sine) / 2, y + (width * sine + height * cosine) / 2, width, height, angle)


def _answers(results: list[Fields]) -> dict[str, Any]:
    """Each under the name of its control."""
    found = {
        result["from_name"]: result["value"][key]
        for result in results
        for key in ("choices", "text", "number", "rating")
        if key in result.get("value", ())
    }
    return {name: "; ".join(map(str, own)) if isinstance(own, list) else own for name, own in found.items()}


LABEL_STUDIO = Format(
    "Label Studio", ("[data] [annotations]", "[data] [completions]", "data annotations", "data completions"), _looks
)
