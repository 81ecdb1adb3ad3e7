"""A column of the volunteers' table that is constant on each image, such as a site."""

import numpy as np

from crowdsweep.reading.cells import NO_NAME
from crowdsweep.reading.mark_table import MarkTable
from crowdsweep_common.arrays import Integers
from crowdsweep_common.errors import InputError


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
