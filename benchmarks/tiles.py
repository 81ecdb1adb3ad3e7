"""What --tiles does to a catalogue's accuracy, and what it costs."""

import numpy as np
import pandas as pd

from benchmarks.measuring import Metered, show, side_by_side
from benchmarks.workloads import Workload
from tests.support.accuracy import TRIALS
from tests.support.processes import Lab
from tests.support.studies import SHARED
from tests.support.tiling import ONE_OWNER, with_and_without_tiles

_SEEDS = range(3)
_CUTS = {
    "overlapping by a quarter": {},
    "the same, some enlarged": {"enlargements": (1, 2, 1.5, 1)},
    "touching": {"overlap": 0},
}
_ROW = "  {:<18}{:<26}{:>16}{:>16}  {}"


def measure_accuracy(lab: Lab, workloads: list[Workload]) -> None:
    if not SHARED.is_dir():
        return print("  This needs the reference studies.")
    print(_ROW.format("Objects, F1", "3 by 3 tiles", "without", "with --tiles", ""))
    for trial in (each for each in TRIALS if each.name in ONE_OWNER):
        for name, cutting in _CUTS.items():
            runs = [with_and_without_tiles(trial, seed=seed, **cutting) for seed in _SEEDS]
            tiled, ignored = np.mean(runs, axis=0)
            least = ONE_OWNER[trial.name] - 0.01 if not cutting else ignored[1]
            verdict = f"Target {least:.3f}: {'met' if tiled[1] >= least else 'MISSED'}."
            cells = (f"{objects:,.0f}, {score:.3f}" for objects, score in (ignored, tiled))
            print(_ROW.format(trial.name, name, *cells, verdict), flush=True)
    return None


def _simulate_survey(lab: Lab, across: int, down: int) -> list[object]:
    """Tiles of 1,000 pixels that overlap by a quarter, each with 10 viewers and about 10 objects."""
    random = np.random.default_rng(0)
    step = 750
    corners = np.indices((across, down)).reshape(2, -1).T * step
    names = np.char.add("tile_", np.arange(len(corners)).astype(str))
    tiles = pd.DataFrame({"file_rad": names, "scene": "all", "width": 1000, "height": 1000})
    tiles.assign(left=corners[:, 0], top=corners[:, 1]).to_csv(lab.folder / "tiles.csv", index=False)

    objects = random.uniform(0, [across * step, down * step], (int(across * down * 10 * 0.75**2), 2))
    sightings = []
    for back in np.ndindex(2, 2):
        column, row = (objects // step - back).astype(int).T
        pixels = objects - np.column_stack([column, row]) * step
        is_seen = (column >= 0) & (row >= 0) & (pixels < 1000).all(axis=1)
        sightings.append(np.column_stack([column * down + row, pixels])[is_seen])
    seen = np.concatenate(sightings)
    seen = np.repeat(seen[np.argsort(seen[:, 0])], 10, axis=0)
    tile = seen[:, 0].astype(int)
    x, y = random.normal(seen[:, 1:], 3).round(1).T
    users = pd.Categorical((tile * 7 + np.arange(len(seen)) % 10) % 1000).rename_categories(str)
    marks = pd.DataFrame({"file_rad": pd.Categorical.from_codes(tile, names), "x": x, "y": y, "user": users})
    marks.to_csv(lab.folder / "marks.csv", index=False)
    return ["apply", lab.folder / "marks.csv", "--out", lab.folder / "catalogue.csv"]


def measure_cost(lab: Lab, workloads: list[Workload]) -> None:
    command = _simulate_survey(lab, 400, 250)
    tiled, plain = side_by_side(
        3,
        lambda: Metered(lab, *command, "--tiles", lab.folder / "tiles.csv").cost().seconds,
        lambda: Metered(lab, *command).cost().seconds,
    )
    show("100,000 tiles", tiled / plain, "times `apply` without --tiles", f"{tiled:.1f} s and {plain:.1f} s", most=1.3)
