"""Compiled sums of each reference, once its matches are known. `plain_scorer` says the same plainly."""

from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.compiler import kernel, piece
from crowdsweep_common.scoring.matching_kernels import NOBODY


class Followers(NamedTuple):
    """The volunteers' marks, grouped by their nearest expert mark, without those that have none in reach."""

    # Reference i has the entries starts[i]:starts[i + 1].
    starts: Integers
    marks: Integers
    # For each entry, the first of its group.
    leaders: Integers
    # Reference i has the targets target_starts[i]:target_starts[i + 1], each of which is this row of its marks.
    target_starts: Integers
    target_rows: Integers
    # For each reference: its image, that image's marks, and the ordered pairs of two marks in one group.
    images: Integers
    image_marks: Integers
    pairs: Floats


@piece
def _add_closest_first(holders: Integers, gaps: Floats, first: int, end: int) -> tuple[int, float]:
    """The number of matches and the sum of their distances. Sorts `gaps`, in linear time if they are in order."""
    matches = 0
    for target in range(first, end):
        matches += holders[target] != NOBODY
        gap, place = gaps[target], target
        while place > first and gaps[place - 1] > gap:
            gaps[place] = gaps[place - 1]
            place -= 1
        gaps[place] = gap
    total = 0.0
    for target in range(first, first + matches):  # An unmatched target's gap is the reach, so it comes last.
        total += gaps[target]
    return matches, total


@piece
def _pairs_in_both(labels: Integers, followers: Followers, reference: int, seen: Integers) -> int:
    """Pairs are counted as each mark arrives. `seen` counts up from the group's leader, so it needs no clearing."""
    pairs = 0
    for entry in range(np.uint32(followers.starts[reference]), np.uint32(followers.starts[reference + 1])):
        slot, leader = np.uint32(labels[followers.marks[entry]] + 1), followers.leaders[entry]
        reached = max(seen[slot], leader)
        seen[slot] = reached + (slot != 0)
        pairs += reached - leader
    return 2 * pairs


@kernel
def add_up(
    labels: Integers,
    starts: Integers,
    sizes: Integers,
    seen: Integers,
    holders: Integers,
    gaps: Floats,
    followers: Followers,
    sums: Floats,
    partners: Integers,
) -> None:
    """Fill the two parts of a `Matched`, from three columns of `Objects`. `seen` is a tally that starts at 0."""
    for reference, image in enumerate(followers.images):
        first, end = followers.target_starts[reference], followers.target_starts[reference + 1]
        for target in range(first, end):
            partners[followers.target_rows[target]] = (
                -1 if holders[target] == NOBODY else holders[target] - starts[image]
            )
        marks, clusters = followers.image_marks[reference], starts[image + 1] - starts[image]
        matches, total = _add_closest_first(holders, gaps, first, end)
        f1 = delta = pair_f = 0.0
        if matches:
            precision, recall = matches / clusters, matches / (end - first)
            f1, delta = 2 * precision * recall / (precision + recall), total / matches
        if marks:  # Every mark also pairs with itself, on both sides.
            in_either = 2 * marks + followers.pairs[reference]
            for each in range(starts[image], starts[image + 1]):
                in_either += sizes[each] * (sizes[each] - 1)
            pair_f = 2 * (marks + _pairs_in_both(labels, followers, reference, seen)) / in_either
        own = sums[:, reference]
        own[0], own[1], own[2], own[3], own[4] = 1.0, f1, delta, matches > 0, pair_f
        own[5], own[6], own[7], own[8], own[9] = marks > 0, matches, clusters, end - first, matches * (1 - delta)


@kernel
def add_by_fold(sums: Floats, folds: Integers, table: Floats) -> None:
    """Add each image's column of `sums` to column 0 of `table`, and to its fold's after that."""
    for image in range(len(folds)):
        column = np.uint32(1 + folds[image])
        for name in range(len(sums)):
            table[name, 0] += sums[name, image]
            table[name, column] += sums[name, image]
