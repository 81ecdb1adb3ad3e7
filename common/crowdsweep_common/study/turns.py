"""A study as it stood with fewer viewers.

A viewer's turn is their place, from 0, among their image's viewers. There is one for each of `Viewers.users`.
"""

from dataclasses import replace

import numpy as np

from crowdsweep_common.arrays import Floats, Integers, run_of_item, starts_of
from crowdsweep_common.study.marks import UNKNOWN_USER, Marks, Viewers


def random_turns(viewers: Viewers, random: np.random.Generator, eagerness: Floats | float = 1) -> Integers:
    """A viewer who is twice as eager is twice as likely to come next."""
    waits = -np.log1p(-random.random(len(viewers.users))) / eagerness
    return _turns(viewers, waits, random.integers(np.maximum(viewers.counts, 1)))


def turns_in_table(viewers: Viewers, images: Integers, users: Integers) -> Integers:
    """By each viewer's first row. Takes the image and the user of every row."""
    known = users != UNKNOWN_USER
    pairs = images[known].astype(np.int64) * (int(users.max(initial=0)) + 1) + users[known]
    return _turns(viewers, np.unique(pairs, return_index=True)[1], viewers.counts // 2)


def _turns(viewers: Viewers, times: Floats | Integers, phase: Integers) -> Integers:
    """Viewers who are counted but not listed take their turns evenly between the others."""
    images, listed = run_of_item(viewers.starts), np.diff(viewers.starts)
    places = np.argsort(np.lexsort((times, images))) - viewers.starts[images]
    return np.asarray((places * viewers.counts[images] + phase[images]) // listed[images])


def first_viewers(marks: Marks, turns: Integers, most: int | Integers) -> Marks:
    """With only each image's first viewers, and their marks. `most` is one number, or one for each image.

    Every mark must have a user.
    """
    viewers, span = marks.viewers, len(marks.user_names)
    images, counts = run_of_item(viewers.starts), np.minimum(viewers.counts, most)
    early = turns < counts[images]
    viewer_of_mark = np.searchsorted(images * span + viewers.users, marks.image_of_mark() * span + marks.users)
    kept = Viewers(starts_of(early)[viewers.starts], viewers.users[early], counts)
    return replace(marks.keeping(early[viewer_of_mark]), viewers=kept)
