"""What both groupings' kernels do with their groups.

Each group remembers only its cheapest merge, and a tournament finds the cheapest of those. A remembered merge may be
out of date. But of any two groups, the one that looked last has seen the other as it is now, so no merge is cheaper
than the tournament's winner.
"""

from typing import Any

import numpy as np

from crowdsweep_common.arrays import Integers
from crowdsweep_common.clustering.consensus.grouping import FORGIVEN_PERCENT
from crowdsweep_common.kernels.jit import piece

NONE = -1

# A group goes by the row of its first mark. Its size is 0 once it has been merged into `parent`.
GROUP = np.dtype(
    [
        ("cost", np.float64),
        ("pair", np.int64),
        *((name, np.int32) for name in ("partner", "partner_size", "size", "parent", "volunteers")),
        # The chain of the groups in a bucket, and the chain of one mark for each of a group's volunteers.
        *((name, np.int32) for name in ("bucket", "next_in_bucket", "user", "next_volunteer")),
    ],
    align=True,
)


@piece
def flag_volunteers(groups: Any, group: int, present: Any, flag: bool) -> None:
    while group != NONE:
        present[groups[group].user] = flag
        group = groups[group].next_volunteer


@piece
def may_merge(groups: Any, group: int, other: int, present: Any) -> bool:
    forgiven = FORGIVEN_PERCENT * min(groups[group].volunteers, groups[other].volunteers)
    while other != NONE and forgiven >= 0:
        forgiven -= 100 * present[groups[other].user]
        other = groups[other].next_volunteer
    return bool(forgiven >= 0)


@piece
def remember(groups: Any, group: int, partner: int, cost: float) -> None:
    own = groups[group]
    own.cost, own.partner, own.partner_size = cost, partner, groups[partner].size
    own.pair = (min(group, partner) << 32) + max(group, partner)


@piece
def join(groups: Any, present: Any, first: int, second: int) -> None:
    kept, gone = groups[first], groups[second]
    kept.size += gone.size
    gone.size, gone.parent, gone.cost = 0, first, np.inf
    flag_volunteers(groups, first, present, True)
    mark = second
    while mark != NONE:
        following = groups[mark].next_volunteer
        if not present[groups[mark].user]:
            groups[mark].next_volunteer, kept.next_volunteer = kept.next_volunteer, mark
            kept.volunteers += 1
        mark = following
    flag_volunteers(groups, first, present, False)


@piece
def play(groups: Any, tournament: Integers, node: int) -> None:
    left, right = tournament[2 * node], tournament[2 * node + 1]
    one, other = groups[left], groups[right]
    tournament[node] = left if one.cost < other.cost or (one.cost == other.cost and one.pair < other.pair) else right


@piece
def replay(groups: Any, tournament: Integers, leaf: int) -> None:
    while leaf > 1:
        leaf >>= 1
        play(groups, tournament, leaf)
