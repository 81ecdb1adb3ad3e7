"""`evaluate`: one combination, image by image."""

from typing import Any

import pandas as pd

from crowdsweep.reading.description import describe_study
from crowdsweep.reading.study import read_study, split_options
from crowdsweep.reading.tables import Source
from crowdsweep.store.settings import Settings
from crowdsweep_common.clustering.registry import find_algorithm
from crowdsweep_common.evaluate import Evaluator, Plan
from crowdsweep_common.grid import ranges_of
from crowdsweep_common.scoring.aggregate import name_sums, scores


def evaluate(
    volunteers: Source,
    experts: Source,
    *,
    min_samples: int | None = None,
    epsilon: float | None = None,
    shape_weight: float | None = None,
    algorithm: str = Settings.algorithm,
    max_distance: float = Settings.max_distance,
    engine: str = Settings.engine,
    **options: Any,
) -> pd.DataFrame:
    """One combination's scores, with a row for each image of the expert table.

    The columns are file_rad, F1, delta, pair_F, marks, clusters, experts and matches.
    `shape_weight` is 1 unless given. `options` are those of `sweep`.

    >>> marks = pd.DataFrame({"file_rad": "a", "x": [0, 1, 2], "y": 0})
    >>> expert = pd.DataFrame({"file_rad": ["a"], "x": [4], "y": [4]})
    >>> evaluate(marks, expert, min_samples=3, epsilon=2)[["F1", "delta"]].to_numpy().tolist()
    [[1.0, 5.0]]
    """
    axes, reading = split_options(
        {"min_samples": min_samples, "epsilon": epsilon, "shape_weight": shape_weight} | options
    )
    combination = find_algorithm(algorithm).combination(axes)
    settings = Settings(engine=engine, max_distance=max_distance)
    study = read_study(volunteers, experts, reading)
    describe_study(study)
    study = study.aligned
    plan = Plan(algorithm, engine, settings.max_distance, ranges_of(combination))
    sums = Evaluator(study, plan).image_sums(combination)
    per_image, counts = scores(sums), name_sums(sums)
    return pd.DataFrame(
        {"file_rad": study.experts.names}
        | {name: per_image[name] for name in ("F1", "delta", "pair_F")}
        | {"marks": study.volunteers.sizes}
        | {name: getattr(counts, name).astype(int) for name in ("clusters", "experts", "matches")}
    )
