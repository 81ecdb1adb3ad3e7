"""Studies cut into tiles, and their catalogues put back together."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import crowdsweep
from crowdsweep_common.shapes.registry import find_shape

# Pooled F1 to come within 0.01 of, on 3 by 3 tiles that overlap by a quarter and each have half of the viewers.
ONE_OWNER = {"spots_microscope": 0.870, "mitoses": 0.779, "cell_boxes": 0.956}


class Survey(NamedTuple):
    marks: pd.DataFrame
    tiles: pd.DataFrame


def cut(volunteers, overlap=0.25, viewers=0.5, seed=0, enlargements=(1,)):
    """Each image becomes a scene of 3 by 3 tiles. A mark goes to every tile that holds its centre.

    Each tile is seen by a random share of its image's viewers, and is enlarged by one of the factors in turn.
    """
    random = np.random.default_rng(seed)
    marks = []
    tiles = []
    for scene, own in volunteers.groupby("file_rad"):
        users = own.user.unique()
        origin = np.floor(own[["x", "y"]].min().to_numpy())
        size = np.ceil((own[["x", "y"]].max().to_numpy() + 1 - origin) / (3 - 2 * overlap))
        for number, place in enumerate(np.ndindex(3, 3)):
            name = f"{scene} {number}"
            factor = enlargements[number % len(enlargements)]
            corner = origin + np.array(place) * (1 - overlap) * size
            tiles.append((name, scene, *(size * factor), *corner, *(corner + size)))
            seen_by = random.choice(users, max(round(viewers * len(users)), 1), replace=False)
            pixels = own[["x", "y"]] - corner
            inside = own[((pixels >= 0) & (pixels < size)).all(axis=1) & own.user.isin(seen_by)]
            inside = inside.assign(file_rad=name, x=inside.x - corner[0], y=inside.y - corner[1])
            lengths = inside.columns.intersection(["x", "y", "width", "height"])
            marks += [inside.assign(**(inside[lengths] * factor)), pd.DataFrame({"file_rad": name, "user": seen_by})]
    columns = ["file_rad", "scene", "width", "height", "left", "top", "right", "bottom"]
    return Survey(pd.concat(marks, ignore_index=True), pd.DataFrame(tiles, columns=columns))


def in_scenes(catalogue, tiles):
    """A catalogue of tiles as one of their scenes, every row kept."""
    own = tiles.set_index("file_rad").loc[catalogue.file_rad].reset_index()
    step = (own.right - own.left) / own.width
    lengths = catalogue[catalogue.columns.intersection(["x", "y", "width", "height"])].mul(step, axis=0)
    return lengths.assign(file_rad=own.scene, x=lengths.x + own.left, y=lengths.y + own.top)


def pooled_f1(objects, trial):
    """Of these objects, against the trial's expert."""
    shape = find_shape(trial.options.get("shape", "point"))
    objects = objects[["file_rad", *shape.columns]]
    rows = crowdsweep.evaluate(objects, trial.files[1], algorithm="given", **trial.options)
    return 2 * rows.matches.sum() / (rows.clusters.sum() + rows.experts.sum())


def with_and_without_tiles(trial, **cutting):
    """The number of objects and the pooled F1: with --tiles, and then without."""
    survey = cut(pd.read_csv(trial.files[0], dtype={"file_rad": str}), **cutting)
    options = {"shape": trial.options.get("shape", "point"), "despite_doubts": True}
    catalogues = [crowdsweep.apply(survey.marks, tiles=tiles, **options) for tiles in (survey.tiles, None)]
    return [(len(each), pooled_f1(in_scenes(each, survey.tiles), trial)) for each in catalogues]
