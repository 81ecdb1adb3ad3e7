"""A study as it stood with fewer viewers.

A viewer's turn is their place, from 0, among their image's viewers. There is one for each of `Viewers.users`.
"""

from dataclasses import replace

import numpy as np

from crowdsweep_common.arrays import Floats, Integers, run_of_item, starts_of
from crowdsweep_common.study.marks import UNKNOWN_USER, Marks, Viewers


def random_turns(viewers: Viewers, random: np.random.Generator, eagerness: Floats | float = 1) -> Integers:
    """Shuffle each image's viewers. One who is twice as eager is twice as likely to come next."""
    waits = -np.log1p(-random.random(len(viewers.users))) / eagerness
    phases = random.integers(np.maximum(viewers.counts, 1))
    return _turns(viewers, waits, phases)


def turns_in_table(viewers: Viewers, images: Integers, users: Integers) -> Integers:
    """Order each image's viewers by their first row. Takes the image and the user of every row."""
    known = users != UNKNOWN_USER
    user_count = int(users.max(initial=0)) + 1
    pairs = images[known].astype(np.int64) * user_count + users[known]
    _, first_rows = np.unique(pairs, return_index=True)
    return _turns(viewers, first_rows, viewers.counts // 2)


def _turns(viewers: Viewers, times: Floats | Integers, phases: Integers) -> Integers:
    """Turns in the order of `times`.

    Viewers who are counted but not listed take their turns evenly between the others. An image's phase, which is
    below its count of viewers, says how early the first of them comes.
    """
    images = run_of_item(viewers.starts)
    listed = np.diff(viewers.starts)
    places = np.argsort(np.lexsort((times, images))) - viewers.starts[images]
    return np.asarray((places * viewers.counts[images] + phases[images]) // listed[images])


def first_viewers(marks: Marks, turns: Integers, most: int | Integers) -> Marks:
    """Only each image's first viewers, and their marks. `most` is one number, or one for each image.

    Every mark must have a user.
    """
    viewers = marks.viewers
    images = run_of_item(viewers.starts)
    counts = np.minimum(viewers.counts, most)
    is_early = turns < counts[images]
    early_viewers = Viewers(starts_of(is_early)[viewers.starts], viewers.users[is_early], counts)

    user_count = len(marks.user_names)
    viewer_codes = images * user_count + viewers.users
    viewer_of_mark = np.searchsorted(viewer_codes, marks.image_of_mark() * user_count + marks.users)
    return replace(marks.keeping(is_early[viewer_of_mark]), viewers=early_viewers)
