"""The columns of `Objects`, compiled, to the same bits.

Image i has the marks starts[i]:starts[i + 1] and the objects firsts[i]:firsts[i + 1]. A *tally* has a row for each
object after row 0, which takes the noise and so saves a branch.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.compiler import kernel, piece, signed
from crowdsweep_common.scoring.votes import WHOLE_VOTE

_NOISE = -1


@piece
def _tally_row(first: int, label: int) -> np.uint32:
    """The row of a mark's object, on an image whose first object is `first`."""
    return np.uint32((first + label + 1) * (label >= 0))


@kernel
def find_means(
    starts: Integers,
    labels: Integers,
    geometry: Floats,
    weights: Floats | None,
    columns: tuple[int, ...],
    masses: Floats | None,
    firsts: Integers,
    sizes: Integers,
    means: Floats,
) -> int:
    """Fill `firsts`, and the tallies `sizes` and `means`. Gives the number of objects.

    With `weights`, the tally `masses` is working space. Only the length of `columns` matters: being a tuple's, it is
    compiled in.
    """
    first = signed(0)
    firsts[0] = 0
    for image in range(len(starts) - 1):
        marks = range(np.uint32(starts[image]), np.uint32(starts[image + 1]))
        count = 0
        for mark in marks:
            count = max(count, labels[mark] + 1)
        for new_row in range(first + (first > 0), first + count + 1):  # The first image also clears the noise's.
            sizes[new_row] = 0
            if masses is not None:
                masses[new_row] = 0.0
            for column in range(len(columns)):
                means[new_row, column] = 0.0
        for mark in marks:
            row = _tally_row(first, labels[mark])
            weight = 1.0
            if weights is not None and masses is not None:
                weight = weights[mark]
                masses[row] += weight
            sizes[row] += 1
            for column in range(len(columns)):
                means[row, column] += geometry[mark, column] * weight
        first += count
        firsts[image + 1] = first
    for full_row in range(1, first + 1):
        for column in range(len(columns)):
            means[full_row, column] /= sizes[full_row] if masses is None else masses[full_row]
    return first


@kernel
def close_ranks(
    starts: Integers, labels: Integers, firsts: Integers, kept: Flags, new_numbers: Integers, new_labels: Integers
) -> None:
    """Fill `new_labels`, as the objects that are not kept become noise. The tally `new_numbers` is working space."""
    new_numbers[0] = _NOISE
    for image in range(len(starts) - 1):
        first = firsts[image]
        count = 0
        for each in range(first, firsts[image + 1]):
            new_numbers[each + 1] = count if kept[each] else _NOISE
            count += kept[each]
        for mark in range(np.uint32(starts[image]), np.uint32(starts[image + 1])):
            new_labels[mark] = new_numbers[_tally_row(first, labels[mark])]


# Volunteers


class Chains(NamedTuple):
    """Working space, in which each object's marks are linked. A link is a mark plus 1, and 0 ends a chain."""

    # A tally of each object's last mark, and for each mark the one before it in its object.
    heads: Integers
    links: Integers
    # For each user plus 1, the last row of the tally in which they were counted.
    counted_in: Integers


def make_chains(marks: int, objects: int, users: int) -> Chains:
    return Chains(np.zeros(objects + 1, np.uint32), np.empty(marks + 1, np.uint32), np.zeros(users + 1, np.uint32))


@kernel
def count_volunteers(
    starts: Integers, labels: Integers, users: Integers, firsts: Integers, chains: Chains, totals: Integers
) -> None:
    """Fill in each object's number of distinct users. Each mark whose user is unknown counts as another."""
    heads, links, counted_in = chains
    for image in range(len(starts) - 1):
        for mark in range(np.uint32(starts[image]), np.uint32(starts[image + 1])):
            row = _tally_row(firsts[image], labels[mark])
            link = np.uint32(mark + 1)
            links[link] = heads[row]
            heads[row] = link
        for each in range(firsts[image], firsts[image + 1]):
            total = 0
            link = heads[each + 1]
            while link:
                slot = np.uint32(users[np.uint32(link - 1)] + 1)
                total += (counted_in[slot] != each + 1) | (slot == 0)
                counted_in[slot] = each + 1
                link = links[link]
            totals[each] = total


# The vote on each object's class


class Electorate(NamedTuple):
    starts: Integers
    labels: Integers
    # -1 is no vote.
    classes: Integers
    firsts: Integers


_BALLOT = np.dtype([("voter", np.int64), ("latest_class", np.int64), ("class_count", np.int64)])
_POLL = np.dtype([("leader", np.int64), ("leader_votes", np.int64), ("latest_class", np.int64), ("votes", np.int64)])


def make_ballots(objects: int) -> NDArray[np.void]:
    """A tally of the latest voter in each object, and of the classes that they gave it."""
    ballots = np.zeros(objects + 1, _BALLOT)
    ballots["voter"] = -1
    return ballots


def make_polls(objects: int) -> NDArray[np.void]:
    """A tally of the leading class in each object, and of the class whose votes are being counted."""
    polls = np.zeros(objects + 1, _POLL)
    polls["leader"] = -1
    return polls


@kernel
def split_votes(electorate: Electorate, voters: Integers, by_voter: Integers, ballots: Any, parts: Integers) -> None:
    """Fill in each mark's part of a vote. Of one voter's marks with one class in one object, the first has it all."""
    starts, labels, classes, firsts = electorate
    for image in range(len(starts) - 1):
        start = starts[image]
        end = starts[image + 1]
        voter_start = start
        for position in range(start, end):
            mark = start + by_voter[position]
            voter = voters[mark]
            ballot = ballots[_tally_row(firsts[image], labels[mark])]
            is_same_voter = ballot.voter == voter
            is_repeat = is_same_voter and ballot.latest_class == classes[mark]
            parts[mark] = classes[mark] >= 0 and not is_repeat
            ballot.voter = voter
            ballot.latest_class = classes[mark]
            ballot.class_count = is_same_voter * ballot.class_count + parts[mark]
            if position + 1 == end or voters[start + by_voter[position + 1]] != voter:  # All their classes are known.
                for place in by_voter[voter_start : position + 1]:
                    own = start + place
                    class_count = ballots[_tally_row(firsts[image], labels[own])].class_count
                    parts[own] *= WHOLE_VOTE // max(class_count, 1)
                voter_start = position + 1


@kernel
def count_votes(electorate: Electorate, by_class: Integers, parts: Integers, polls: Any) -> None:
    """Find each object's leading class. Classes are counted in rising order, so the least wins a tie."""
    starts, labels, classes, firsts = electorate
    for image in range(len(starts) - 1):
        for position in range(starts[image], starts[image + 1]):
            mark = np.uint32(starts[image] + by_class[position])
            poll = polls[_tally_row(firsts[image], labels[mark])]
            votes = poll.votes * (poll.latest_class == classes[mark]) + parts[mark]
            poll.latest_class = classes[mark]
            poll.votes = votes
            if votes > poll.leader_votes:
                poll.leader = classes[mark]
                poll.leader_votes = votes
