"""Label Studio's JSON export: a list of tasks, each with an annotation by each person who did it.

An annotation is a list of results. One region's outline, its labels and each of its answers may be results of their
own, with the same id. Positions are percentages of the picture's size.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from crowdsweep.reading.tools.drawings import (
    Drawing,
    Fields,
    Look,
    UnreadableError,
    box,
    ellipse,
    joined_labels,
    line,
    point,
    polygon,
)
from crowdsweep.reading.tools.tabulating import File, Format, pictures_among

_Size = tuple[float, float]
# One picture of a task: the key of the input that holds it, and its index if that is a list.
_Slot = tuple[str, int]

_KEYS_OF_A_SHAPE = ("x", "points", "vertices")
# Of regions in a video or a text.
_KEYS_OF_A_SPAN = ("sequence", "start")
# A drawing may hang over the edge. One whose centre is this many percent beyond it was imported in other units.
_FARTHEST_OVERHANG = 50


def _looks(document: Any, file: File) -> Iterator[Look]:
    tasks = document if isinstance(document, list) else [document]
    key_of_tag = _inputs_of_image_tags(tasks, file)
    # The table is read by this field, so it must hold the picture that the marks are really on.
    pictures = {*pictures_among(tasks[0]["data"]), *key_of_tag.values()}
    asked = pictures & {file.options.image_column}
    for number, task in enumerate(tasks, 1):
        annotations = _finished_annotations(task, file)
        images = _images_of(task["data"], key_of_tag) if annotations else {}
        drawn = [_drawn_by_slot(annotation, key_of_tag) for annotation in annotations]
        sizes = _sizes(drawn)
        for annotation, drawn_in in zip(annotations, drawn, strict=True):
            place = f"task {task.get('id', number)}, annotation {annotation.get('id')}"
            if drawn_in.keys() - images.keys():
                raise UnreadableError(f"{place} has marks on an item that its task does not list")
            user = annotation.get("completed_by")
            for slot, image in images.items():
                answers = _answers(_about_picture(annotation["result"], slot))
                yield Look(
                    place,
                    image,
                    user["id"] if isinstance(user, dict) else user,
                    _drawings(drawn_in.get(slot, []), sizes.get(slot)),
                    task["data"] | answers | dict.fromkeys(asked, image),
                    size=sizes.get(slot),
                    serial=annotation.get("unique_id") or annotation.get("created_at"),
                    revision=annotation.get("updated_at"),
                )


def _annotations(task: Fields) -> list[Fields]:
    """Before version 1.0 they were called completions."""
    return task.get("annotations") or task.get("completions") or []


def _finished_annotations(task: Fields, file: File) -> list[Fields]:
    annotations = _annotations(task)
    finished = [each for each in annotations if not (each.get("was_cancelled") or each.get("skipped"))]
    dropped = file.notes.dropped
    dropped["tasks that nobody did"] += not annotations
    dropped["drafts"] += len(task.get("drafts") or ())
    dropped["predictions"] += len(task.get("predictions") or ())
    dropped["skipped annotations"] += len(annotations) - len(finished)
    return finished


def _is_drawn(result: Fields) -> bool:
    value = result.get("value", ())
    return "original_width" in result or any(key in value for key in (*_KEYS_OF_A_SHAPE, *_KEYS_OF_A_SPAN))


# Which picture a result is on


def _inputs_of_image_tags(tasks: list[Fields], file: File) -> dict[str, str]:
    """For the name of each <Image> tag that has marks, the key of the input that it shows.

    Only the project's configuration says so, and an export lacks it. But people name a tag after its input.
    """
    inputs = tasks[0]["data"]
    results = (result for task in tasks for annotation in _annotations(task) for result in annotation["result"])
    tags = sorted({str(result.get("to_name")) for result in results if _is_drawn(result)})
    pictures = pictures_among(inputs)
    if len(tags) > 1 and not pictures:
        pictures = list(inputs)  # An address need not end as a picture's name does.
    if len(pictures) > 1 and tags:
        found = {}
        for tag in tags:
            keys = _inputs_named_like(tag, pictures)
            if len(keys) == 1:
                found[tag] = keys[0]
        is_named_otherwise = len(tags) == 1 and file.options.image_column not in (None, *pictures)
        if len(set(found.values())) == len(tags) and not is_named_otherwise:
            return found
        if len(tags) > 1:
            raise UnreadableError(
                f"it has marks on the images {', '.join(tags)}, and does not show which of the inputs "
                f"{', '.join(pictures)} each is. Rename those inputs after their images"
            )
    return dict.fromkeys(tags or [""], file.image_key(inputs))


def _inputs_named_like(tag: str, keys: list[str]) -> list[str]:
    """As `img_after` is like `after`, and `image2` like `url2`: they share a word that no other input has."""
    if tag in keys:
        return [tag]
    found = []
    for key in keys:
        of_others = set().union(*(_words(other) for other in keys if other != key))
        if _words(tag) & (_words(key) - of_others):
            found.append(key)
    return found


def _words(name: str) -> set[str]:
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", name)}
    return words - {"image", "img"}


def _images_of(inputs: Fields, key_of_tag: dict[str, str]) -> dict[_Slot, object]:
    """Whoever did a task saw all the pictures that can be marked in it."""
    images: dict[_Slot, object] = {}
    for key in key_of_tag.values():
        items = inputs[key] if isinstance(inputs[key], list) else [inputs[key]]
        images |= {(key, index): item for index, item in enumerate(items)}
    return images


def _drawn_by_slot(annotation: Fields, key_of_tag: dict[str, str]) -> dict[_Slot, list[Fields]]:
    drawn = defaultdict(list)
    for result in filter(_is_drawn, annotation["result"]):
        drawn[key_of_tag[str(result.get("to_name"))], result.get("item_index") or 0].append(result)
    return drawn


def _about_picture(results: list[Fields], slot: _Slot) -> list[Fields]:
    """The answers about a whole task, and those that were given for this item of its list alone."""
    _, index = slot
    return [result for result in results if not _is_drawn(result) and result.get("item_index") in (None, index)]


def _sizes(drawn: list[dict[_Slot, list[Fields]]]) -> dict[_Slot, _Size]:
    """A result that was imported may lack its picture's size, which another result of the task has."""
    sizes: dict[_Slot, _Size] = {}
    for drawn_in in drawn:
        for slot, results in drawn_in.items():
            for size in filter(None, map(_own_size, results)):
                sizes.setdefault(slot, size)
    return sizes


def _own_size(result: Fields) -> _Size | None:
    if result.get("original_width") and result.get("original_height"):
        return result["original_width"], result["original_height"]
    return None


# What it is


def _drawings(results: list[Fields], size: _Size | None) -> Iterator[Drawing]:
    regions = defaultdict(list)
    for number, result in enumerate(results):
        regions[result.get("id") or number].append(result)
    for region in regions.values():
        labels = []
        taxa = []
        for result in region:
            labels += [name for key, names in result["value"].items() if key.endswith("labels") for name in names]
            taxa += _taxa(result)
        # A taxonomy says exactly what a region is, where its label may only serve to draw it.
        fields = _answers(region)
        if taxa and labels:
            fields.setdefault("region_label", joined_labels(labels))
        yield _geometry(region[0], _own_size(region[0]) or size).named(joined_labels(taxa or labels), fields)


def _taxa(result: Fields) -> list[str]:
    """Each choice in a taxonomy is a path from its root, of which the end is kept."""
    return [path[-1] for path in result.get("value", {}).get("taxonomy") or ()]


def _answers(results: list[Fields]) -> dict[str, Any]:
    """Each under the name of its control."""
    answers = {}
    for result in results:
        value = result.get("value", {})
        for key in ("choices", "text", "number", "rating"):
            if key in value:
                answer = value[key]
                answers[result["from_name"]] = "; ".join(map(_chosen, answer)) if isinstance(answer, list) else answer
        if _taxa(result):
            answers[result["from_name"]] = joined_labels(_taxa(result))
    return answers


def _chosen(choice: object) -> str:
    """A nested choice is a path, as in a taxonomy."""
    return str(choice[-1] if isinstance(choice, list) else choice)


def _geometry(result: Fields, size: _Size | None) -> Drawing:
    """`image_rotation` only says how the view was turned: the numbers are those of the picture as it is stored."""
    value = result["value"]
    if not any(key in value for key in _KEYS_OF_A_SHAPE):
        return Drawing(result["type"].removesuffix("labels") or "span")
    if size is None:
        raise UnreadableError("its task nowhere gives original_width and original_height, so percentages mean nothing")
    picture = _Picture(*size)
    if "vertices" in value:
        return _vector(value, picture)
    if "points" in value:
        return polygon([picture.path(value["points"])])
    angle = float(value.get("rotation") or 0)
    x, y = picture.pixels(value["x"], value["y"])
    if "radiusX" in value:
        drawing = ellipse(x, y, *picture.pixels(value["radiusX"], value["radiusY"]), angle)
    elif "height" in value:
        drawing = _rectangle(x, y, *picture.pixels(value["width"], value["height"]), angle)
    else:
        drawing = point(x, y)
    picture.require_near(drawing.cells["x"], drawing.cells["y"])
    return drawing


class _Picture:
    """Turns percentages into pixels."""

    def __init__(self, width: Any, height: Any) -> None:
        self._width = float(width)
        self._height = float(height)

    def pixels(self, across: Any, down: Any) -> tuple[float, float]:
        return float(across) * self._width / 100, float(down) * self._height / 100

    def path(self, vertices: list[Any]) -> list[tuple[float, float]]:
        path = [self.pixels(across, down) for across, down in vertices]
        if path:
            self.require_near(sum(x for x, _ in path) / len(path), sum(y for _, y in path) / len(path))
        return path

    def require_near(self, x: float, y: float) -> None:
        reach = 0.5 + _FARTHEST_OVERHANG / 100
        if abs(x - self._width / 2) > reach * self._width or abs(y - self._height / 2) > reach * self._height:
            raise UnreadableError(
                f"a region lies at {x:g},{y:g}, far outside its image of {self._width:g} by {self._height:g}. "
                "Label Studio counts in percent, and it may have been imported in pixels"
            )


def _rectangle(left: float, top: float, width: float, height: float, angle: float) -> Drawing:
    """It turns about its first corner. One that was dragged past that corner has a negative side."""
    cosine = math.cos(math.radians(angle))
    sine = math.sin(math.radians(angle))
    x = left + (width * cosine - height * sine) / 2
    y = top + (width * sine + height * cosine) / 2
    return box(x, y, abs(width), abs(height), angle)


def _vector(value: Fields, picture: _Picture) -> Drawing:
    """A path in which each vertex names the one before it. It may also be curved, or branch."""
    if any(vertex.get("isBezier") for vertex in value["vertices"]):
        return Drawing("curve")
    vertices = _in_order(value["vertices"])
    if vertices is None:
        return Drawing("branching line")
    path = picture.path([(vertex["x"], vertex["y"]) for vertex in vertices])
    if value.get("closed"):
        return polygon([path])
    return point(*path[0]) if len(path) == 1 else line(path)


def _in_order(vertices: list[Fields]) -> list[Fields] | None:
    """None unless they form a single chain or ring."""
    if not any(vertex.get("prevPointId") for vertex in vertices):
        return vertices
    after = {vertex.get("prevPointId"): vertex for vertex in vertices}
    chain = [after.get(None, vertices[0])]
    while len(chain) < len(vertices) and chain[-1]["id"] in after:
        chain.append(after[chain[-1]["id"]])
    return chain if len({vertex["id"] for vertex in chain}) == len(vertices) else None


LABEL_STUDIO = Format(
    "Label Studio",
    ("[data] [annotations]", "[data] [completions]", "data annotations", "data completions"),
    _looks,
    has_local_ids=True,
)
