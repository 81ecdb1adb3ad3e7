"""Simulated studies of many kinds in which nothing is wrong, and the slips that spoil one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Kind:
    # On an image, on average; with `exactly`, on each.
    objects: float = 5
    exactly: bool = False
    empty_share: float = 0
    # The side of the image, and of the square at its centre in which the objects lie.
    size: float = 1000
    region: float = 1000
    fixed_camera: bool = False
    viewers: int = 12
    hit_rate: float = 0.8
    scatter: float = 5
    strays_per_view: float = 0.3
    # The side of a box. Without one, the marks are points.
    box: float = 0
    # The share of the images on which the crowd takes every object for another class. None for no classes.
    confused_share: float | None = None
    counts_only: bool = False
    unit: float = 1


KINDS = {
    "ordinary": Kind(),
    "three viewers": Kind(viewers=3),
    "a hard task": Kind(hit_rate=0.3, scatter=10),
    "mostly strays": Kind(objects=2, strays_per_view=6),
    "mostly empty": Kind(objects=2, empty_share=0.7),
    "dense spots": Kind(objects=40, size=120, region=120, scatter=1, viewers=8),
    "wide scatter": Kind(size=30_000, region=30_000, scatter=150),
    "in degrees": Kind(objects=1, exactly=True, unit=1e-4),
    "one object, centred": Kind(objects=1, exactly=True, region=60, strays_per_view=0),
    "one large box, centred": Kind(objects=1, exactly=True, region=60, box=400, strays_per_view=0),
    "a fixed camera with strays": Kind(objects=3, exactly=True, fixed_camera=True, strays_per_view=4),
    "boxes": Kind(box=60),
    "a class mistaken on whole images": Kind(objects=20, viewers=6, confused_share=0.15),
    "counts": Kind(counts_only=True),
    "counts that hardly vary": Kind(objects=20, exactly=True, viewers=6, counts_only=True),
}


def sound_study(kind, images, seed=0):
    """The volunteers' table, the expert's, and any options that they need."""
    random = np.random.default_rng(seed)
    margin = (kind.size - kind.region) / 2
    fixed_places = random.uniform(margin, margin + kind.region, (round(kind.objects), 2))
    volunteers = []
    experts = []
    for number in range(images):
        image = f"image_{number:04d}"
        count = round(kind.objects) if kind.exactly else 1 + random.poisson(kind.objects - 1)
        if number and random.random() < kind.empty_share:
            count = 0
        places = fixed_places if kind.fixed_camera else random.uniform(margin, margin + kind.region, (count, 2))
        experts += _rows(kind, random, image, random.normal(places, kind.scatter / 3), "egret", "expert")
        label = "ibis" if random.random() < (kind.confused_share or 0) else "egret"
        for viewer in random.choice(100, kind.viewers, replace=False):
            seen = random.normal(places[random.random(count) < kind.hit_rate], kind.scatter)
            strays = random.uniform(0, kind.size, (random.poisson(kind.strays_per_view), 2))
            volunteers += _rows(kind, random, image, np.vstack([seen, strays]), label, f"user_{viewer}")

    volunteers = _table(kind, volunteers)
    experts = _table(kind, experts).drop(columns="user")
    if not kind.counts_only:
        return volunteers, experts, {}
    counts = experts.groupby("file_rad").x.count().reset_index(name="count")
    counts.loc[0, "count"] += 1  # The expert is not perfect either.
    return volunteers, counts, {"count_column": "count"}


def _rows(kind, random, image, places, label, user):
    if not len(places):
        return [(image, np.nan, np.nan, np.nan, np.nan, None, user)]
    sides = kind.box * random.lognormal(0, 0.05, places.shape)
    return [(image, *place, *side, label, user) for place, side in zip(places * kind.unit, sides, strict=True)]


def _table(kind, rows):
    table = pd.DataFrame(rows, columns=["file_rad", "x", "y", "width", "height", "class", "user"])
    if not kind.box:
        table = table.drop(columns=["width", "height"])
    if kind.confused_share is None:
        table = table.drop(columns="class")
    return table


def renamed(experts):
    """Each image's answers go under the next one's name."""
    names = np.sort(experts.file_rad.unique())
    return experts.assign(file_rad=experts.file_rad.map(dict(zip(names, np.roll(names, 1), strict=True))))


def flipped(experts):
    return experts.assign(y=experts.y.min() + experts.y.max() - experts.y)


def swapped(experts):
    return experts.assign(x=experts.y, y=experts.x)


def doubled(experts):
    return experts.assign(x=2 * experts.x, y=2 * experts.y)
