"""Average linkage on a table of distances, in memory that is linear in the table."""

from typing import Any, NamedTuple

import numpy as np

from crowdsweep_common.arrays import Flags, Floats, Integers
from crowdsweep_common.clustering.consensus.group_kernels import (
    NONE,
    flag_volunteers,
    join,
    may_merge,
    play,
    remember,
    replay,
)
from crowdsweep_common.kernels.jit import kernel, piece


class Links(NamedTuple):
    """A group's links lie in its marks' runs of the table, starts[mark]:ends[mark], which `following` chains."""

    starts: Integers
    ends: Integers
    following: Integers
    # A mark of the other group, and the sum over some pairs of their marks of how much nearer than `far` those are.
    others: Integers
    nearness: Floats
    far: float
    doubled: float


class Scratch(NamedTuple):
    """Each has a row for every mark, but `tournament` two, and `present` one for every user."""

    groups: Any
    # All 0 between uses.
    sums: Floats
    linked: Integers
    tournament: Integers
    present: Any


@piece
def _group_of(groups: Any, mark: int) -> int:
    while groups[mark].parent != mark:
        mark = groups[mark].parent
    return mark


@piece
def _gather(groups: Any, links: Links, sums: Floats, linked: Integers, group: int) -> int:
    """Adds up a group's links by the groups at their other ends, which it lists. Gives their number."""
    count, mark = 0, group
    while mark != NONE:
        for link in range(links.starts[mark], links.ends[mark]):
            other = _group_of(groups, links.others[link])
            if other != group and groups[other].size and links.nearness[link] > 0:
                if sums[other] == 0:
                    linked[count] = other
                    count += 1
                sums[other] += links.nearness[link]
        mark = links.following[mark]
    return count


@kernel
def _find_partner(links: Links, scratch: Scratch, group: int) -> None:
    """Also leaves the group with just one link to each other."""
    groups, sums, linked, _, present = scratch
    count, mark, least, partner = _gather(groups, links, sums, linked, group), group, np.inf, NONE
    flag_volunteers(groups, group, present, True)
    while mark != NONE:
        links.ends[mark] = min(links.starts[mark] + count, links.starts[mark + 1])
        for link in range(links.starts[mark], links.ends[mark]):
            count -= 1
            other = linked[count]
            links.others[link], links.nearness[link], sums[other] = other, sums[other], 0.0
            gap = links.far - links.nearness[link] / (np.float64(groups[group].size) * groups[other].size)
            better = gap < least or (gap == least and other < partner)
            if better and (gap < links.doubled or may_merge(groups, group, other, present)):
                least, partner = gap, other
        mark = links.following[mark]
    flag_volunteers(groups, group, present, False)
    remember(groups, group, partner, least)


@kernel
def link_images(
    starts: Integers, users: Integers, kept: Flags, links: Links, scratch: Scratch, joined: Integers, radius: Floats
) -> None:
    """For each group's first mark, fills in the group that it joined, and the least radius under which it does."""
    groups, _, _, tournament, present = scratch
    for mark in range(len(users)):
        own = groups[mark]
        own.size, own.parent, own.cost = kept[mark], mark, np.inf
        own.volunteers, own.user, own.next_volunteer = 1, users[mark], NONE
    for image in range(len(starts) - 1):
        count, widest = starts[image + 1] - starts[image], 0.0
        leaves = count - starts[image]
        for mark in range(starts[image], starts[image + 1]):
            if kept[mark]:
                _find_partner(links, scratch, mark)
            tournament[leaves + mark] = mark
        for node in range(count - 1, 0, -1):
            play(groups, tournament, node)

        while count and groups[tournament[1]].cost < np.inf:
            group: Any = np.int64(tournament[1])
            partner = groups[group].partner
            if groups[partner].size == groups[group].partner_size:
                widest = max(widest, groups[group].cost)
                group, gone = min(group, partner), max(group, partner)
                joined[gone], radius[gone], last = group, widest, group
                while links.following[last] != NONE:
                    last = links.following[last]
                links.following[last] = gone
                join(groups, present, group, gone)
                replay(groups, tournament, leaves + gone)
            _find_partner(links, scratch, group)
            replay(groups, tournament, leaves + group)
