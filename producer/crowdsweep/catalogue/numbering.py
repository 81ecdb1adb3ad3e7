"""`apply --previous`: objects keep their numbers from one export to the next, so that others can cite them."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from crowdsweep.catalogue.catalogue import Catalogue
from crowdsweep.catalogue.groups import reach_of
from crowdsweep.catalogue.model import ObjectTable
from crowdsweep.catalogue.record import record_path
from crowdsweep.catalogue.verdicts import near_pairs
from crowdsweep.reading.image_names import matches
from crowdsweep.reading.mark_table import MarkTable
from crowdsweep.reading.marks import read_marks
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.study import identify
from crowdsweep.reading.tables import MissingColumnsError, NoSkipping, Source
from crowdsweep.sweeps.matches import NONE
from crowdsweep.sweeps.tables import named
from crowdsweep.writing.maps import table_of_map
from crowdsweep_common.arrays import Flags, Floats, Integers, run_of_item, take_runs
from crowdsweep_common.errors import InputError, counted
from crowdsweep_common.findings import warn
from crowdsweep_common.log import log
from crowdsweep_common.study.marks import Marks

# How far an object may move as it gains marks: in reaches, or in 1 - IoU for shapes with an area.
_FARTHEST_MOVE = 2
_FARTHEST_MOVE_OF_AREAS = 0.7
# An object takes a number only if every rival for it is at least so many times as far away.
_CLEAR_LEAD = 1.5
# It must also have this share of the earlier object's number of marks, where those lay.
_LEAST_HELD = 1 / 3
# A spreadsheet may keep only so much of a coordinate.
_ROUNDING = 1e-6
# It may also write the number 5 as 5.0.
_ZERO_DECIMALS = re.compile(r"[.,]0{1,2}$")

# A distance, an object's place among its image's objects, and an earlier object's among those.
_Pair = tuple[float, int, int]


@dataclass(frozen=True)
class Previous:
    """An earlier catalogue of the same study."""

    # Each object stands as one mark.
    objects: Marks
    numbers: Integers
    # How many marks each had, and their root mean square distance from its centre. NaN where that is not known.
    sizes: Floats
    spreads: Floats
    # For the images that have used a higher number than any of their objects now has, the first that is unused.
    next_numbers: dict[str, int]
    identity: dict[str, str | None]

    @classmethod
    def read(cls, source: Source, reading: ReadOptions) -> Self:
        carried = ["cluster", "marks", "std_x", "std_y"]
        rows = source if isinstance(source, pd.DataFrame) else table_of_map(Path(source))
        read = partial(read_marks, rows, carried=carried, frame_name="The previous catalogue", skipped=NoSkipping())
        try:
            table = read(ReadOptions(shape=reading.shape, class_column="class"))
        except MissingColumnsError:
            table = read(ReadOptions(shape=reading.shape))
        texts, places = table.carried["cluster"]
        places = places[table.grouped_rows]
        texts = tuple(_ZERO_DECIMALS.sub("", text) for text in texts)
        if (places == NONE).any() or not all(text.isdecimal() for text in texts):
            raise InputError(f"--previous: every row of {table.source} needs a whole number in its column `cluster`.")
        objects = table.by_image()
        numbers = np.array([int(text) for text in texts], np.int64)[places]
        repeated = pd.DataFrame({"image": objects.image_of_mark(), "number": numbers}).duplicated().to_numpy()
        if repeated.any():
            row = repeated.argmax()
            name = objects.names[objects.image_of_mark()[row]]
            raise InputError(f"--previous: {table.source} has the cluster {numbers[row]} twice on {name!r}.")
        spreads = np.hypot(_numbers_in(table, "std_x"), _numbers_in(table, "std_y"))
        return cls(objects, numbers, _numbers_in(table, "marks"), spreads, _next_numbers(source), identify(source))

    def spelled_as(self, names: Sequence[str]) -> Self:
        """With its images named as they are now."""
        new_names = matches({*self.objects.names, *self.next_numbers}, names)
        objects = replace(self.objects, names=tuple(new_names.get(name, name) for name in self.objects.names))
        next_numbers = {new_names.get(name, name): number for name, number in self.next_numbers.items()}
        return replace(self, objects=objects, next_numbers=next_numbers)


def _numbers_in(table: MarkTable, column: str) -> Floats:
    texts, places = table.carried[column]
    values = pd.to_numeric(pd.Series([*texts, ""]).str.replace(",", "."), errors="coerce")
    return values.to_numpy(float)[places[table.grouped_rows]]


def _next_numbers(source: Source) -> dict[str, int]:
    if isinstance(source, pd.DataFrame):
        return dict(source.attrs.get("next_numbers", {}))
    path = record_path(source)
    try:
        record = json.loads(path.read_bytes())
        return {name: int(number) for name, number in record.get("previous", {}).get("next_numbers", {}).items()}
    except FileNotFoundError:
        warn(
            f"{path} is missing, so a number that was given up before {source} may be used again. "
            "Keep each catalogue together with that file."
        )
        return {}
    except (OSError, ValueError, AttributeError, TypeError) as error:
        raise InputError(f"--previous: {path} cannot be read: {error}") from error


def with_previous_numbers(catalogue: Catalogue, previous: Previous) -> Catalogue:
    """With its `cluster` column renumbered, and with the table of what has changed."""
    objects = catalogue.objects
    names = catalogue.marks.names
    previous = previous.spelled_as(names)
    earlier = previous.objects
    if len(earlier) and set(names).isdisjoint(earlier.names):
        raise InputError(f"--previous: {previous.identity['name']} has none of this study's images.")

    next_numbers = dict(previous.next_numbers)
    for image, name in enumerate(earlier.names):
        highest = int(previous.numbers[earlier.rows(image)].max(initial=-1))
        next_numbers[name] = max(next_numbers.get(name, 0), highest + 1)
    sources = _earlier_rows(objects, previous)
    numbers = np.append(previous.numbers, NONE)[sources]
    for image in np.flatnonzero(objects.counts).tolist():
        name = names[image]
        own = np.arange(objects.starts[image], objects.starts[image + 1])
        new = own[sources[own] == NONE]
        first_unused = next_numbers.get(name, 0)
        numbers[new] = first_unused + np.arange(len(new))
        next_numbers[name] = first_unused + len(new)
        if numbers[own].max() + 1 == next_numbers[name]:  # The catalogue itself shows it.
            del next_numbers[name]

    catalogue = catalogue.adding({"cluster": numbers}, {})
    changes = _changes(catalogue, previous, sources)
    counts = {change: int((changes["change"] == change).sum()) for change in ("new", "gone", "reclassified")}
    log.info(
        f"{counted(int((sources != NONE).sum()), 'object')} kept the same number. "
        f"{counts['new']:,} new, {counts['gone']:,} gone, {counts['reclassified']:,} reclassified."
    )
    record = previous.identity | {"counts": counts, "next_numbers": next_numbers}
    return replace(catalogue.adding({}, {"previous": record}), changes=changes)


def listed_before(catalogue: Catalogue, previous: Previous | None) -> Flags | None:
    """Which of the tiles' objects the previous catalogue had, for `counted_once`."""
    if previous is None or catalogue.tiles is None:
        return None
    return np.asarray(_earlier_rows(catalogue.objects, previous.spelled_as(catalogue.marks.names)) != NONE)


def _earlier_rows(objects: ObjectTable, previous: Previous) -> Integers:
    """For each object, its row in the previous catalogue, or NONE."""
    earlier = previous.objects
    farthest = _FARTHEST_MOVE_OF_AREAS if earlier.shape.has_area else _FARTHEST_MOVE * reach_of(objects)
    earlier_image = {name: image for image, name in enumerate(earlier.names)}
    sources = np.full(len(objects), NONE)
    for image in np.flatnonzero(objects.counts).tolist():
        name = objects.marks.names[image]
        if name in earlier_image:
            rows = earlier.rows(earlier_image[name])
            heirs, places = _same_objects(_possible_pairs(objects, image, previous, rows, farthest))
            sources[objects.starts[image] + heirs] = rows.start + places
    return sources


def _possible_pairs(objects: ObjectTable, image: int, previous: Previous, rows: slice, farthest: float) -> list[_Pair]:
    """An image's objects with those that it had before, where the one is near the other and may have its marks."""
    shape = objects.marks.shape
    before = previous.objects.geometry[rows]
    now = objects.geometry[objects.starts[image] : objects.starts[image + 1]]
    nows, befores, distances = near_pairs(shape, now, before, farthest)
    centres = shape.centres(before)
    marks = shape.centres(objects.marks.of_image(image))
    labels = objects.labels[objects.marks.rows(image)]
    # Half of an object's marks lay within √2 times their spread of its centre, and they have not moved since.
    radii = np.sqrt(2) * previous.spreads[rows] + _ROUNDING * np.abs(centres).max(axis=1)

    by_object = np.argsort(labels, kind="stable")
    starts, members = take_runs(np.searchsorted(labels[by_object], np.arange(len(now) + 1)), nows)
    pair_of_member = run_of_item(starts)
    places = befores[pair_of_member]
    is_held = np.hypot(*(marks[by_object[members]] - centres[places]).T) <= radii[places]
    held = np.bincount(pair_of_member, is_held, len(nows))
    is_added = (np.diff(starts) == 0) | np.isnan(radii[befores])
    possible = is_added | (held >= _LEAST_HELD * previous.sizes[rows][befores])
    return sorted(zip(distances[possible].tolist(), nows[possible].tolist(), befores[possible].tolist(), strict=True))


def _same_objects(pairs: list[_Pair]) -> tuple[Integers, Integers]:
    """The places, now and before, of the objects that stay. Where that is unclear, no number is passed on."""
    source_of: dict[int, int] = {}
    while True:
        taken = set(source_of.values())
        open_pairs = [pair for pair in pairs if pair[1] not in source_of and pair[2] not in taken]
        clear = _clear_pairs(open_pairs)
        if not clear:
            return np.array(list(source_of), np.int64), np.array(list(source_of.values()), np.int64)
        source_of |= clear


def _clear_pairs(pairs: list[_Pair]) -> dict[int, int]:
    """Of pairs in rising distance, those whose two objects are each other's nearest by a clear lead."""
    of_now: dict[int, list[float]] = {}
    of_before: dict[int, list[float]] = {}
    nearest = []
    for distance, now, before in pairs:
        if now not in of_now and before not in of_before:
            nearest.append((distance, now, before))
        of_now.setdefault(now, []).append(distance)
        of_before.setdefault(before, []).append(distance)
    return {
        now: before
        for distance, now, before in nearest
        if all(rival >= _CLEAR_LEAD * distance for rival in of_now[now][1:2] + of_before[before][1:2])
    }


def _changes(catalogue: Catalogue, previous: Previous, sources: Integers) -> pd.DataFrame:
    """A row for each object that is new or reclassified, as it is now, and for each that is gone, as it was."""
    earlier = previous.objects
    columns: dict[str, Any] = {"file_rad": named(earlier.names, earlier.image_of_mark()), "cluster": previous.numbers}
    columns |= earlier.shape.cells(earlier.geometry)
    now = catalogue.frame[list(columns)].assign(change="new")
    before = pd.DataFrame(columns).assign(change="gone")
    is_changed = sources == NONE
    if "class" in catalogue.frame and earlier.classes is not None:
        was = named(earlier.class_names, np.append(earlier.classes, NONE)[sources])
        is_reclassified = np.asarray(was != "") & (catalogue.frame["class"] != was).to_numpy()
        now = now.assign(**{"class": catalogue.frame["class"], "previous_class": was})
        now.loc[is_reclassified, "change"] = "reclassified"
        is_changed |= is_reclassified
        before = before.assign(**{"class": "", "previous_class": named(earlier.class_names, earlier.classes)})
    is_gone = np.ones(len(earlier), bool)
    is_gone[sources[sources != NONE]] = False
    changes = pd.concat([now[is_changed], before[is_gone]])
    return changes.sort_values(["file_rad", "cluster"], kind="stable", ignore_index=True)
