"""A priority queue for kernels, in which a cost can be lowered.

Of `2 * leaves` floats, item i's cost is at `leaves + i`, infinite if it is not queued. Node n holds the lesser of
nodes 2n and 2n + 1, so the least cost of all is at 1.
"""

import numpy as np

from crowdsweep_common.arrays import Floats
from crowdsweep_common.kernels.jit import piece


@piece
def lower(queue: Floats, leaf: int, cost: float) -> None:
    node = leaf
    while node > 0 and cost < queue[node]:
        queue[node] = cost
        node >>= 1


@piece
def take_cheapest(queue: Floats, leaves: int) -> int:
    node = 1
    while node < leaves:
        node = 2 * node + (queue[2 * node + 1] < queue[2 * node])
    item = node - leaves
    queue[node] = np.inf
    while node > 1:
        node >>= 1
        queue[node] = min(queue[2 * node], queue[2 * node + 1])
    return item


@piece
def clear_above(queue: Floats, leaf: int) -> None:
    """Doing this for every item that was queued empties the queue."""
    node = leaf
    while node > 0 and queue[node] < np.inf:
        queue[node] = np.inf
        node >>= 1
