"""Compiled columns of `Objects`, to the same bits.

Image i has the marks starts[i]:starts[i + 1] and the objects firsts[i]:firsts[i + 1]. Tallies have a row
for each object after row 0, which takes the noise and so saves a branch.
"""

import numpy as np

from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.compiler import kernel, piece, signed
from crowdsweep_common.scoring.votes import WHOLE_VOTE


@piece
def tally_row(first: int, label: int) -> np.uint32:
    return np.uint32((first + label + 1) * (label >= 0))


@kernel
def find_means(
    starts: Integers,
    labels: Integers,
    geometry: Floats,
    weights: Floats | None,
    columns: tuple[int, ...],
    firsts: Integers,
    sizes: Integers,
    masses: Floats,
    means: Floats,
) -> None:
    """Fill `firsts`, and the tallies `sizes` and `means`. As a tuple, `columns` has its length compiled in."""
    first = firsts[0] = signed(0)
    for image in range(len(starts) - 1):
        own, count = range(np.uint32(starts[image]), np.uint32(starts[image + 1])), 0
        for mark in own:
            count = max(count, labels[mark] + 1)
        for each in range(first + (first > 0), first + count + 1):
            sizes[each] = 0
            if weights is not None:
                masses[each] = 0.0
            for column in range(len(columns)):
                means[each, column] = 0.0
        for mark in own:
            row, weight = tally_row(first, labels[mark]), 1.0
            if weights is not None:
                weight = weights[mark]
                masses[row] += weight
            sizes[row] += 1
            for column in range(len(columns)):
                means[row, column] += geometry[mark, column] * weight
        first = firsts[image + 1] = first + count
    for each in range(1, first + 1):
        for column in range(len(columns)):
            means[each, column] /= sizes[each] if weights is None else masses[each]


@kernel
def count_volunteers(
    starts: Integers,
    labels: Integers,
    users: Integers,
    by_user: Integers,
    firsts: Integers,
    latest: Integers,
    totals: Integers,
) -> None:
    """Count the distinct users in the tally `totals`. The tally `latest` starts as no user."""
    for image in range(len(starts) - 1):
        for position in range(starts[image], starts[image + 1]):
            mark = np.uint32(starts[image] + by_user[position])
            row, user = tally_row(firsts[image], labels[mark]), users[mark]
            totals[row] += latest[row] != user
            latest[row] = user


@kernel
def split_votes(
    starts: Integers,
    labels: Integers,
    classes: Integers,
    voters: Integers,
    by_voter: Integers,
    firsts: Integers,
    ballots: Integers,
    parts: Integers,
) -> None:
    """Fill each mark's part of a vote.

    The tally `ballots` starts at -1: the latest voter, their latest class, and how many classes they gave.
    """
    for image in range(len(starts) - 1):
        start, waiting = starts[image], starts[image]
        for position in range(start, starts[image + 1]):
            mark = start + by_voter[position]
            row, voter = tally_row(firsts[image], labels[mark]), voters[mark]
            again = ballots[row, 0] == voter
            parts[mark] = not (again and ballots[row, 1] == classes[mark])
            ballots[row, 0], ballots[row, 1], ballots[row, 2] = (
                voter,
                classes[mark],
                again * ballots[row, 2] + parts[mark],
            )
            if position + 1 == starts[image + 1] or voters[start + by_voter[position + 1]] != voter:
                for own in by_voter[waiting : position + 1]:
                    parts[start + own] *= WHOLE_VOTE // ballots[tally_row(firsts[image], labels[start + own]), 2]
                waiting = position + 1


@kernel
def count_votes(
    starts: Integers,
    labels: Integers,
    classes: Integers,
    by_class: Integers,
    parts: Integers,
    firsts: Integers,
    polls: Integers,
) -> None:
    """The tally `polls` starts at 0. Its columns are the leading class, its votes, the latest class, and its votes."""
    for image in range(len(starts) - 1):
        for position in range(starts[image], starts[image + 1]):
            mark = np.uint32(starts[image] + by_class[position])
            row, vote = tally_row(firsts[image], labels[mark]), classes[mark]
            votes = polls[row, 3] * (polls[row, 2] == vote) + parts[mark]
            polls[row, 2], polls[row, 3] = vote, votes
            if votes > polls[row, 1]:
                polls[row, 0], polls[row, 1] = vote, votes


@kernel
def close_ranks(
    starts: Integers, labels: Integers, firsts: Integers, kept: Flags, numbers: Integers, new_labels: Integers
) -> None:
    """Fill `new_labels`, as the objects that are not kept become noise. `numbers` is a tally to work in."""
    numbers[0] = -1
    for image in range(len(starts) - 1):
        first, count = firsts[image], 0
        for each in range(first, firsts[image + 1]):
            numbers[each + 1] = count if kept[each] else -1
            count += kept[each]
        for mark in range(np.uint32(starts[image]), np.uint32(starts[image + 1])):
            new_labels[mark] = numbers[tally_row(first, labels[mark])]
