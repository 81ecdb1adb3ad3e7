"""Compiled search for the tile that owns a place. `tiles.py` says what that means."""

import numpy as np

from crowdsweep_common.arrays import Floats, Integers
from crowdsweep_common.compiler import kernel, piece


@piece
def _depth(x: float, y: float, tile: int, to_pixels: Floats, sizes: Floats) -> float:
    """How far a place lies inside a tile, in the tile's pixels. It is negative outside."""
    across = to_pixels[tile, 0, 0] * x + to_pixels[tile, 0, 1] * y + to_pixels[tile, 0, 2]
    down = to_pixels[tile, 1, 0] * x + to_pixels[tile, 1, 1] * y + to_pixels[tile, 1, 2]
    from_side = min(across, sizes[tile, 0] - across)
    from_end = min(down, sizes[tile, 1] - down)
    if from_side <= 0 or from_end <= 0:
        return float(min(from_side, from_end))
    # A smooth minimum. Under the plain one, two tiles side by side would tie all along their top and bottom.
    return float(1 / (1 / from_side + 1 / from_end))


@kernel
def find_owners(
    places: Floats,
    tiles: Integers,
    to_pixels: Floats,
    sizes: Floats,
    pixel_sizes: Floats,
    neighbour_starts: Integers,
    neighbours: Integers,
    owners: Integers,
    leads: Floats,
) -> None:
    """For each place, which was found on one of `tiles`: its owner, and how far it lies on that tile's own side.

    A lead is negative where another tile is the owner. Its size is at most the distance to the nearest boundary of
    the tile's own part, in the units of `places`.
    """
    for row in range(len(tiles)):
        x = places[row, 0]
        y = places[row, 1]
        own = tiles[row]
        own_depth = _depth(x, y, own, to_pixels, sizes)
        deepest = own_depth
        owners[row] = own
        leads[row] = np.inf
        for at in range(neighbour_starts[own], neighbour_starts[own + 1]):
            other = neighbours[at]
            depth = _depth(x, y, other, to_pixels, sizes)
            lead = (own_depth - depth) / (1 / pixel_sizes[own] + 1 / pixel_sizes[other])
            leads[row] = min(leads[row], lead)
            if depth > deepest or (depth == deepest and other < owners[row]):
                deepest = depth
                owners[row] = other
