"""`--vote`, `--image-vote` and `--field`: further columns of the volunteers' table, for each object or image."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from crowdsweep.catalogue.catalogue import Catalogue
from crowdsweep.catalogue.options import VoteOptions
from crowdsweep.reading.cells import NO_NAME
from crowdsweep.reading.mark_table import MarkTable
from crowdsweep.reading.other_columns import free_name
from crowdsweep.sweeps.tables import named
from crowdsweep_common.arrays import Integers
from crowdsweep_common.errors import InputError
from crowdsweep_common.scoring.votes import hold_polls

# Each new column, with its name.
_NewColumns = Iterator[tuple[str, Any]]

# COCO and GeoJSON take an object's category and score from these, so no new column may pass for one.
_MEANINGFUL = "class", "confidence", "share", "fraction"


def with_votes_and_fields(catalogue: Catalogue, options: VoteOptions, is_table: bool) -> Catalogue:
    taken = list(catalogue.frame.columns)
    if not is_table:
        taken += _MEANINGFUL
    of_objects = _renamed(_of_objects(catalogue, options), taken)
    of_images = _renamed(_of_images(catalogue, options), catalogue.counts().columns)
    record = {"field": options.field, "vote": options.vote, "image_vote": options.image_vote}
    return replace(catalogue.adding(of_objects, record), image_columns={**catalogue.image_columns, **of_images})


def image_field(catalogue: Catalogue, name: str) -> tuple[tuple[str, ...], Integers]:
    """As `field_of_images`, but the table of tiles may have the column instead."""
    if catalogue.tiles and name in catalogue.tiles.fields:
        texts, places = np.unique(np.array(catalogue.tiles.fields[name], object), return_inverse=True)
        return tuple(texts), places
    return field_of_images(catalogue.table, name)


def field_of_images(table: MarkTable, name: str) -> tuple[tuple[str, ...], Integers]:
    """A column that is constant on each image, such as a site: its sorted texts, and each image's place in them.

    That is NO_NAME if none of the image's rows gives a value.
    """
    texts, places = table.carried[name]
    # One row is enough of each run with the same image and value. Of a large table, that is often few.
    is_telling = places != NO_NAME
    is_telling[1:] &= (table.images[1:] != table.images[:-1]) | (places[1:] != places[:-1])
    images = table.images[is_telling]
    given = places[is_telling]
    values = np.full(len(table.image_names), NO_NAME, places.dtype)
    values[images] = given
    differing = np.flatnonzero(values[images] != given)
    if len(differing):
        image = images[differing[0]]
        raise InputError(
            f"{table.source}: the column {name!r} must be the same on all of an image's rows, but "
            f"{table.image_names[image]!r} has both {texts[given[differing[0]]]!r} and {texts[values[image]]!r}."
        )
    return texts, values


def _of_objects(catalogue: Catalogue, options: VoteOptions) -> _NewColumns:
    table = catalogue.table
    objects = catalogue.objects
    for name in options.field:
        texts, places = image_field(catalogue, name)
        yield name, named(texts, places[objects.images])
    for name in options.vote:
        texts, places = table.carried[name]
        answers = places[table.grouped_rows[objects.clustered]]
        voters = objects.marks.voters[objects.clustered]
        yield from _vote(name, texts, answers, len(objects), objects.owners, voters)


def _of_images(catalogue: Catalogue, options: VoteOptions) -> _NewColumns:
    table = catalogue.table
    for name in options.field:
        yield name, named(*image_field(catalogue, name))
    for name in options.image_vote:
        texts, answers = table.carried[name]
        if (table.users[answers != NO_NAME] == NO_NAME).any():
            raise InputError(f"--image-vote {name}: each viewer has one vote, so every row that answers needs a user.")
        yield from _vote(name, texts, answers, len(table.image_names), table.images, table.users)


def _vote(
    name: str, texts: Sequence[str], answers: Integers, count: int, polls: Integers, voters: Integers
) -> _NewColumns:
    """The commonest answer in each of so many polls, and its share."""
    given = answers != NO_NAME
    winners = hold_polls(count, polls[given], voters[given], answers[given])
    yield name, named(texts, winners.choices)
    yield f"{name}_share", winners.shares


def _renamed(columns: _NewColumns, taken: Iterable[str]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, values in columns:
        found[free_name(name, {*taken, *found})] = values
    return found
