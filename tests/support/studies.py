"""Studies to test on: written inline, simulated, or the reference studies beside the checkout."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from crowdsweep.demo.simulator import Design, simulate_study
from crowdsweep_common.clustering.labelling import fit
from crowdsweep_common.plan import Plan, Space
from crowdsweep_common.shapes.point import POINT

CHECKOUT = Path(__file__).parents[2]
SHARED = CHECKOUT.parent / "shared"
TABLES = ("all.csv", "results.csv", "pareto.csv", "validation.json")

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the reference data is not beside the checkout")
both_engines = pytest.mark.parametrize("engine", ["fast", "sklearn"])

REFERENCE_STUDIES = {
    "mars_simulated": {},
    "pedestrians": {},
    "spots_microscope": {
        "min_samples": "3:9:2",
        "epsilon": "1,1.5,2,2.5,3,4,6",
        "shape_weight": "0.75,1,1.25",
        "max_distance": 4,
    },
    "spots_dense": {"min_samples": "3,5,9", "epsilon": "1:5", "shape_weight": "0.8,1,1.2,1.5", "max_distance": 4},
}
_CELLS = {"shape": "box", "class_column": "class", "min_samples": "2,4,6", "epsilon": "0.3:0.6:0.1"}
_SPOTS = {"min_samples": "3,5,8", "epsilon": "3,4.5,6", "shape_weight": 1, "max_distance": 10}
EXPECTED_TABLES = {
    ("pedestrian_boxes", "expected.csv"): {
        "shape": "box",
        "min_samples": "2,3",
        "epsilon": "0.3,0.5",
        "min_share": "0.25,0.5",
    },
    ("cell_boxes", "expected.csv"): _CELLS,
    ("cell_boxes", "expected_separate.csv"): _CELLS | {"classes": "separate"},
    ("spots_three_experts", "expected.csv"): _SPOTS,
    ("spots_three_experts", "expected_optimal.csv"): _SPOTS | {"matching": "optimal"},
}
SMALL_GRID = {"min_samples": "3:5", "epsilon": "6:14:2", "shape_weight": "1:1.6:0.2"}


def grid_of(axes, marks=None, algorithm="dbscan"):
    """A sweep's grid. The marks are needed only for their shape, or for an algorithm that learns."""
    space = Space(algorithm, POINT if marks is None else marks.shape)
    return space.with_defaults(space.parse(axes), fit(marks, Plan(algorithm)))


def flags(options):
    return [word for name, value in options.items() for word in ("--" + name.replace("_", "-"), str(value))]


def reference_files(name):
    return SHARED / "data" / name / "volunteers.csv", SHARED / "data" / name / "experts.csv"


def assert_matches_expected(folder, name, file="expected.csv"):
    expected = pd.read_csv(SHARED / "data" / name / file)
    pd.testing.assert_frame_equal(pd.read_csv(folder / "all.csv"), expected, rtol=0, atol=1e-12, check_dtype=False)


def table(**images):
    """A bare number is a mark at (x, 0); an image without marks gets a blank row."""
    rows = [
        (name, *(mark if isinstance(mark, tuple) else (mark, 0)))
        for name, marks in images.items()
        for mark in marks or [(None, None)]
    ]
    return pd.DataFrame(rows, columns=["file_rad", "x", "y", "user"][: len(rows[0])])


def simulated(images=12, seed=0, **design):
    """`design` takes the fields of the simulator's Design: shape, classes, experts, volunteers and spammers."""
    design = Design(**design)
    volunteers, experts = simulate_study(images, seed, design)
    return pd.DataFrame(volunteers, columns=design.columns(False)), pd.DataFrame(experts, columns=design.columns(True))


def detected(experts):
    """A simulated detector finds every object, and as many false ones, to which it mostly gives lower scores."""
    random = np.random.default_rng(0)
    size = len(experts)
    found = experts.assign(x=experts.x + random.normal(0, 1, size), p=random.beta(5, 2, size))
    return pd.concat([found, experts.assign(x=experts.x + 2000, p=random.beta(2, 5, size))])


def write_study(folder, volunteers, experts):
    paths = folder / "volunteers.csv", folder / "experts.csv"
    for path, frame in zip(paths, (volunteers, experts), strict=True):
        frame.to_csv(path, index=False)
    return paths


def tables_of(folder):
    return {name: (folder / name).read_bytes() for name in TABLES}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def journal_lines(folder):
    journal = folder / "journal.jsonl"
    return journal.read_bytes().count(b"\n") if journal.exists() else 0
