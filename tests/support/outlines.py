"""Simulated drawings of objects that overlap their neighbours."""

import numpy as np
import pandas as pd
import shapely

_TURNS = np.linspace(0, 2 * np.pi, 24, endpoint=False)


def _columns(shape, marks, random, roughness):
    """From rows of x, y, the two radii, and the angle in radians."""
    x, y, long, short, angle = marks.T
    if shape == "line":
        across = long * np.cos(angle)
        down = long * np.sin(angle)
        return {"x1": x - across, "y1": y - down, "x2": x + across, "y2": y + down}
    if shape == "polygon":
        wobble = 1 + roughness * random.normal(size=(len(marks), len(_TURNS)))
        ring = (long[:, None] * np.cos(_TURNS) + 1j * short[:, None] * np.sin(_TURNS)) * wobble
        ring = ring * np.exp(1j * angle[:, None]) + (x + 1j * y)[:, None]
        return {"polygon": shapely.to_wkt(shapely.polygons(np.stack([ring.real, ring.imag], -1)), 2)}
    extents = {"rx": long, "ry": short} if shape == "ellipse" else {"width": 2 * long, "height": 2 * short}
    return {"x": x, "y": y, **extents, "angle": np.degrees(angle)}


def neighbours(shape, images=10, objects=8, viewers=10, seed=0, error=0.12):
    """The volunteers' table and the expert's. Objects come in pairs, the second partly over the first.

    A viewer finds four in five, now and then draws one mark around a pair, and adds a stray.
    """
    random = np.random.default_rng(seed)
    drawn = []
    true = []

    def invent(count):
        places = random.uniform(0, 120 * objects**0.5, (count, 2))
        return np.column_stack([places, random.uniform((25, 12, 0), (45, 25, np.pi), (count, 3))])

    for image in range(images):
        firsts = invent(objects // 2)
        seconds = invent(objects // 2)
        turn, gap = random.uniform((0, 15), (2 * np.pi, 35), (len(firsts), 2)).T
        seconds[:, :2] = firsts[:, :2] + gap[:, None] * np.column_stack([np.cos(turn), np.sin(turn)])
        both = np.vstack([firsts, seconds])
        true += [(image, *each) for each in both]
        for user in range(viewers):
            joined = random.random(len(firsts)) < 0.08
            around = (firsts + seconds)[joined] / 2 + [0, 0, 10, 15, 0]
            found = (random.random(len(both)) < 0.8) & ~np.tile(joined, 2)
            marks = np.vstack([both[found], around, invent(random.poisson(objects / 10))])
            noise = random.normal(0, error, marks.shape)
            marks[:, :2] += 25 * noise[:, :2]
            marks[:, 2:4] *= np.exp(noise[:, 2:4])
            marks[:, 4] += noise[:, 4]
            drawn += [(image, user, *each) for each in random.permutation(marks)]
    drawn = np.array(drawn)
    true = np.array(true)
    volunteers = {"file_rad": drawn[:, 0].astype(int), "user": drawn[:, 1].astype(int)}
    return (
        pd.DataFrame(volunteers | _columns(shape, drawn[:, 2:], random, error / 2)),
        pd.DataFrame({"file_rad": true[:, 0].astype(int)} | _columns(shape, true[:, 1:], random, 0)),
    )
