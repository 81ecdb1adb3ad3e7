"""The compiled loops of consensus's poll: each group's marks and votes, and which marks count in its place."""

from typing import NamedTuple

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.clustering.consensus_kernels import NONE, range_of
from crowdsweep_common.compiler import kernel, piece, signed


class Members(NamedTuple):
    """Group g has the marks rows[starts[g]:starts[g + 1]]."""

    starts: Integers
    rows: Integers


class Votes(NamedTuple):
    """A vote is one volunteer's marks in one group. The votes are in the order of their groups."""

    groups: Integers
    # The place of the volunteer's view of the image in `Viewers.users`.
    views: Integers
    marks: Integers


@kernel
def list_members(starts: Integers, labels: Integers, first_groups: Integers, filled: Integers, rows: Integers) -> None:
    """Fill `Members.rows`. `filled` begins as a copy of `Members.starts`."""
    for image in range(len(starts) - 1):
        for row in range(starts[image], starts[image + 1]):
            if labels[row] != NONE:
                group = np.uint64(first_groups[image] + labels[row])
                rows[np.uint64(filled[group])] = row
                filled[group] += 1


@kernel
def list_votes(
    first_groups: Integers,
    members: Members,
    users: Integers,
    view_starts: Integers,
    viewers: Integers,
    view_of_user: Integers,
    latest_vote: Integers,
    votes: Votes,
    vote_of_mark: Integers,
) -> int:
    """Fill the votes, and give their number. `view_of_user` and `latest_vote` are working space, by user."""
    count = 0
    for image in range(len(first_groups) - 1):
        for view in range(view_starts[image], view_starts[image + 1]):
            view_of_user[viewers[view]] = view
            latest_vote[viewers[view]] = NONE
        for group in range(first_groups[image], first_groups[image + 1]):
            first_vote = count
            for row in members.rows[members.starts[group] : members.starts[group + 1]]:
                user = np.uint32(users[row])
                if latest_vote[user] < first_vote:
                    latest_vote[user] = count
                    votes.groups[count] = group
                    votes.views[count] = view_of_user[user]
                    votes.marks[count] = 0
                    count += 1
                votes.marks[latest_vote[user]] += 1
                vote_of_mark[row] = latest_vote[user]
    return count


@piece
def _median(values: Floats) -> float:
    """By Hoare's selection, which reorders the values. Of an even number, the mean of the middle two."""
    middle = len(values) // 2
    low = signed(0)
    high = len(values) - 1
    while low < high:
        pivot = values[middle]
        left = low
        right = high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left += 1
                right -= 1
        if right < middle:
            low = left
        if left > middle:
            high = right
    if len(values) % 2:
        return float(values[middle])
    below = values[0]
    for value in values[:middle]:
        below = max(below, value)
    return float(below + values[middle]) / 2


@piece
def _squared_gap(places: Floats, row: int, centre: Floats) -> float:
    total = 0.0
    for column in range(len(centre)):
        gap = places[row, column] - centre[column]
        total += gap * gap
    return total


@kernel
def silence_strays(
    members: Members, places: Floats, leeway: Floats, times: float, centre: Floats, values: Floats, weights: Floats
) -> None:
    """Give no weight to a mark that is `times` as far from its group's median as is usual there, and beyond the leeway.

    `leeway` has a distance for each group. `centre` and `values` are working space, for a row and for a group.
    """
    for group in range(len(leeway)):
        rows = members.rows[members.starts[group] : members.starts[group + 1]]
        if len(rows) < 3:
            continue
        # Most groups are all within the leeway of their mean, which is far quicker to find than a median.
        for column in range(len(centre)):
            total = 0.0
            for row in rows:
                total += places[row, column]
            centre[column] = total / len(rows)
        furthest = 0.0
        for row in rows:
            furthest = max(furthest, _squared_gap(places, row, centre))
        if furthest <= leeway[group] * leeway[group]:
            continue
        own_values = values[: len(rows)]
        for column in range(len(centre)):
            for mark in range(len(rows)):
                own_values[mark] = places[rows[mark], column]
            centre[column] = _median(own_values)
        for mark in range(len(rows)):
            own_values[mark] = _squared_gap(places, rows[mark], centre)
        limit = max(times * times * _median(own_values), leeway[group] * leeway[group])
        strays = 0
        for row in rows:
            strays += _squared_gap(places, row, centre) > limit
        # More than a few are a second opinion.
        if strays <= max(len(rows) // 5, 1):
            for row in rows:
                weights[row] *= _squared_gap(places, row, centre) <= limit


@kernel
def keep_among_marks(members: Members, as_made: Floats, weights: Floats, corrected: Floats) -> None:
    """Where the mean of a group's corrected marks is outside the box around them as made, move them to its edge."""
    for group in range(len(members.starts) - 1):
        rows = members.rows[members.starts[group] : members.starts[group + 1]]
        for column in range(2):
            total = 0.0
            mass = 0.0
            for row in rows:
                total += weights[row] * corrected[row, column]
                mass += weights[row]
            low, high = range_of(as_made, rows, column)
            if not low <= total / mass <= high:
                for row in rows:
                    corrected[row, column] = min(max(total / mass, low), high)
