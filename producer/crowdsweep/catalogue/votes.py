"""`--vote`, `--image-vote` and `--field`: further columns of the volunteers' table, for each object or image."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from crowdsweep.catalogue.catalogue import Catalogue, count_table
from crowdsweep.catalogue.options import ApplyOptions
from crowdsweep.reading.cells import NO_NAME
from crowdsweep.reading.mark_table import MarkTable
from crowdsweep.reading.other_columns import free_name
from crowdsweep.sweeps.tables import named
from crowdsweep_common.arrays import Integers
from crowdsweep_common.errors import InputError
from crowdsweep_common.scoring.votes import hold_polls

# A column of the volunteers' table that is constant on each image, such as a site.


def field_of_images(table: MarkTable, name: str) -> tuple[tuple[str, ...], Integers]:
    """A carried column's sorted texts, and each image's place in them: NO_NAME if none of its rows gives a value."""
    texts, places = table.carried[name]
    images, given = table.images[places != NO_NAME], places[places != NO_NAME]
    values = np.full(len(table.image_names), NO_NAME)
    values[images] = given
    if len(differing := np.flatnonzero(values[images] != given)):
        image, other = images[differing[0]], given[differing[0]]
        raise InputError(
            f"{table.source}: the column {name!r} must be the same on all of an image's rows, but "
            f"{table.image_names[image]!r} has both {texts[other]!r} and {texts[values[image]]!r}."
        )
    return texts, values


# Each new column, with its name.
_Added = Iterator[tuple[str, Any]]

# COCO and GeoJSON take an object's category and score from these.
_MEANINGFUL = "class", "confidence", "share", "fraction"


def with_votes_and_fields(catalogue: Catalogue, options: ApplyOptions) -> Catalogue:
    taken = [*catalogue.frame.columns, *(() if options.format == "table" else _MEANINGFUL)]
    record = {"field": options.field, "vote": options.vote, "image_vote": options.image_vote}
    of_images = _renamed(_of_images(catalogue, options), count_table(catalogue.objects).columns)
    return replace(catalogue.adding(_renamed(_of_objects(catalogue, options), taken), record), image_columns=of_images)


def _of_objects(catalogue: Catalogue, options: ApplyOptions) -> _Added:
    table, objects = catalogue.table, catalogue.objects
    for name in options.field:
        texts, places = field_of_images(table, name)
        yield name, named(texts, places[objects.images])
    for name in options.vote:
        texts, places = table.carried[name]
        answers, voters = places[table.grouped_rows[objects.clustered]], objects.marks.voters[objects.clustered]
        yield from _vote(name, texts, answers, len(objects), objects.owners, voters)


def _of_images(catalogue: Catalogue, options: ApplyOptions) -> _Added:
    table = catalogue.table
    for name in options.field:
        yield name, named(*field_of_images(table, name))
    for name in options.image_vote:
        texts, answers = table.carried[name]
        if (table.users[answers != NO_NAME] == NO_NAME).any():
            raise InputError(f"--image-vote {name}: each viewer has one vote, so every row that answers needs a user.")
        yield from _vote(name, texts, answers, len(table.image_names), table.images, table.users)


def _vote(name: str, texts: Sequence[str], answers: Integers, count: int, polls: Integers, voters: Integers) -> _Added:
    given = answers != NO_NAME
    winners = hold_polls(count, polls[given], voters[given], answers[given])
    yield name, named(texts, winners.choices)
    yield f"{name}_share", winners.shares


def _renamed(columns: _Added, taken: Iterable[str]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, values in columns:
        found[free_name(name, {*taken, *found})] = values
    return found
