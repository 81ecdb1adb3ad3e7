"""The sums of each reference, compiled, once its matches are known. `PlainScorer` says the same plainly."""

from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.compiler import kernel, piece
from crowdsweep_common.scoring.matching_kernels import NOBODY

# The rows of `sums`, in the order of MATCHING_SUMS.
_IMAGES, _F1, _DELTA, _WITH_MATCHES, _PAIR_F, _WITH_MARKS, _MATCHES, _CLUSTERS, _EXPERTS, _OVERLAP = range(10)
LANES = 8


class Followers(NamedTuple):
    """The volunteers' marks, grouped by their nearest expert mark, without those that have none in reach.

    Counting one group's marks is a chain, in which each step waits for the last. So the entries of LANES groups at a
    time are dealt in turn, and each of those groups is counted in a lane of its own.
    """

    # Reference i has the entries starts[i]:starts[i + 1].
    starts: Integers
    marks: Integers
    # For each entry: the number of entries in all earlier groups, and its group's lane.
    leaders: Integers
    lanes: Integers
    # Reference i has the targets target_starts[i]:target_starts[i + 1], each of which is this row of its marks.
    target_starts: Integers
    target_rows: Integers
    # For each reference: its image, that image's marks, and the ordered pairs of two marks in one group.
    images: Integers
    image_marks: Integers
    pairs: Floats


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
    """Fill the two parts of a `Matched`, from three columns of `Objects` and two of `Targets`.

    `seen` is working space that starts at 0, with LANES entries for each label plus 1.
    """
    for reference, image in enumerate(followers.images):
        first = followers.target_starts[reference]
        end = followers.target_starts[reference + 1]
        for target in range(first, end):
            holder = holders[target]
            partners[followers.target_rows[target]] = -1 if holder == NOBODY else holder - starts[image]

        clusters = starts[image + 1] - starts[image]
        experts = end - first
        matches, total_gap = _add_closest_first(holders, gaps, first, end)
        f1 = 0.0
        delta = 0.0
        if matches:
            precision = matches / clusters
            recall = matches / experts
            f1 = 2 * precision * recall / (precision + recall)
            delta = total_gap / matches

        marks = followers.image_marks[reference]
        pair_f = 0.0
        if marks:  # Every mark also pairs with itself, on both sides.
            in_either = 2 * marks + followers.pairs[reference]
            for each in range(starts[image], starts[image + 1]):
                in_either += sizes[each] * (sizes[each] - 1)
            pair_f = 2 * (marks + _pairs_in_both(labels, followers, reference, seen)) / in_either

        sums[_IMAGES, reference] = 1.0
        sums[_F1, reference] = f1
        sums[_DELTA, reference] = delta
        sums[_WITH_MATCHES, reference] = matches > 0
        sums[_PAIR_F, reference] = pair_f
        sums[_WITH_MARKS, reference] = marks > 0
        sums[_MATCHES, reference] = matches
        sums[_CLUSTERS, reference] = clusters
        sums[_EXPERTS, reference] = experts
        sums[_OVERLAP, reference] = matches * (1 - delta)


@piece
def _add_closest_first(holders: Integers, gaps: Floats, first: int, end: int) -> tuple[int, float]:
    """The number of matches and the sum of their distances. Sorts `gaps`, in linear time if they are in order."""
    matches = 0
    for target in range(first, end):
        matches += holders[target] != NOBODY
        gap = gaps[target]
        place = target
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
    """The ordered pairs of two marks that share both an object and a nearest expert mark.

    Pairs are counted as each mark arrives. `seen` counts up from the group's leader, so it needs no clearing.
    """
    pairs = 0
    for entry in range(np.uint32(followers.starts[reference]), np.uint32(followers.starts[reference + 1])):
        label = labels[followers.marks[entry]]
        slot = np.uint32((label + 1) * LANES + followers.lanes[entry])
        leader = followers.leaders[entry]
        reached = max(seen[slot], leader)
        seen[slot] = reached + (label >= 0)
        pairs += reached - leader
    return 2 * pairs


@kernel
def add_by_fold(sums: Floats, folds: Integers, table: Floats) -> None:
    """Add each image's column of `sums` to column 0 of `table`, and to its fold's after that."""
    for image in range(len(folds)):
        column = np.uint32(1 + folds[image])
        for row in range(len(sums)):
            table[row, 0] += sums[row, image]
            table[row, column] += sums[row, image]
