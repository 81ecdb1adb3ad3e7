"""Simulated marks of the shapes that are drawn."""

import numpy as np
import pandas as pd
import shapely

from crowdsweep_common.shapes.registry import SHAPES

DRAWN = ["polygon", "ellipse", "rotated-box", "line"]


def blob(random, x, y, radius, vertices=12, wobble=0.15):
    angles = np.linspace(0, 2 * np.pi, vertices, endpoint=False) + random.uniform(0, 2 * np.pi)
    radii = radius * (1 + wobble * np.sin(random.integers(2, 6) * angles + random.uniform(0, 2 * np.pi)))
    return shapely.Polygon(np.column_stack([x + radii * np.cos(angles), y + radii * np.sin(angles)]).round(1))


def _draw(shape, random, place, error, vertices):
    x, y, size, angle = (place + error * random.normal(size=4) * (1, 1, 0.5, 3)).round(1)
    if shape == "polygon":
        return [blob(random, x, y, size, vertices).wkt]
    if shape == "line":
        half = size * np.array([np.cos(np.radians(angle)), np.sin(np.radians(angle))]) * random.choice([-1, 1])
        return (np.array([x, y, x, y]) + np.append(-half, half)).round(1).tolist()
    extents = np.array([size, 0.6 * size]) * (1 if shape == "ellipse" else 2)
    quarters = random.integers(4)
    return [x, y, *np.roll(extents, quarters), angle + 90 * quarters]


def drawn_study(shape, images=8, objects=4, volunteers=6, vertices=12, seed=0):
    """Neighbours may overlap. A tenth of the marks are missed, and as many are stray. Each is written in any way."""
    random = np.random.default_rng(seed)
    side = 90 * objects**0.5
    rows = {"volunteers": [], "experts": []}

    def places(count):
        return random.uniform((0, 0, 14, 0), (side, side, 24, 180), (count, 4))

    for image in range(images):
        truth = places(objects)
        name = f"image_{image}"
        rows["experts"] += [
            [name, "e", "ab"[at % 2], *_draw(shape, random, place, 0, vertices)] for at, place in enumerate(truth)
        ]
        for user in range(volunteers):
            for at, (place, stray) in enumerate(zip(truth, places(objects), strict=True)):
                mark = _draw(shape, random, place if random.random() > 0.1 else stray, 1.5, vertices)
                rows["volunteers"].append([name, f"u{user}", "ab"[(at + (random.random() < 0.1)) % 2], *mark])
    columns = ["file_rad", "user", "class", *SHAPES[shape].columns]
    return tuple(pd.DataFrame(own, columns=columns) for own in rows.values())
