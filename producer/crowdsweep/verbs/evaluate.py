"""`evaluate`: one combination, image by image."""

from dataclasses import replace
from typing import Literal

import pandas as pd

from crowdsweep.analysis.image_tables import image_table, match_table
from crowdsweep.reading.description import describe_study
from crowdsweep.reading.read_options import ReadOptions
from crowdsweep.reading.study import read_study
from crowdsweep.reading.tables import Source
from crowdsweep.store.folder import check_outputs
from crowdsweep.sweeps.settings import Options, space_of
from crowdsweep.writing.files import PathLike
from crowdsweep.writing.tables import table_paths, write_table
from crowdsweep_common.clustering.labelling import describe_fit, fit
from crowdsweep_common.errors import InputError, require_choice
from crowdsweep_common.evaluator import Evaluator
from crowdsweep_common.grid import ranges_of
from crowdsweep_common.plan import Plan


def evaluate(
    volunteers: Source,
    experts: Source,
    *,
    algorithm: str = Plan.algorithm,
    min_samples: int | None = None,
    epsilon: float | None = None,
    shape_weight: float | None = None,
    min_cluster_size: int | None = None,
    cluster_selection_epsilon: float | None = None,
    radius: float | None = None,
    skill: int | None = None,
    min_volunteers: int | None = None,
    min_share: float | None = None,
    matches: PathLike | None = None,
    returns: Literal["images", "matches"] = "images",
    max_distance: float | None = None,
    min_iou: float | None = None,
    matching: str | None = None,
    shape: str = ReadOptions.shape,
    class_column: str | None = None,
    classes: str = Plan.classes,
    only_class: str | None = None,
    viewers_column: str | None = None,
    count_column: str | None = None,
    pool_experts: bool = False,
    shift: str | tuple[float, float] | None = None,
    engine: str = Plan.engine,
    image_column: str | None = None,
    x_column: str | None = None,
    y_column: str | None = None,
    width_column: str | None = None,
    height_column: str | None = None,
    r_column: str | None = None,
    user_column: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    skip_bad_rows: bool = False,
    **axes: float,
) -> pd.DataFrame:
    """One combination's scores, image by image, as `crowdsweep evaluate` prints them.

    Parameters
    ----------
    volunteers, experts : path or DataFrame
    algorithm : {"dbscan", "hdbscan", "consensus"}
    min_samples, epsilon, shape_weight, min_cluster_size, cluster_selection_epsilon, radius, skill : number
        One value for each of the algorithm's axes. `shape_weight` is 1 unless given, and consensus needs none.
    min_volunteers, min_share : number, optional
    matches : path, optional
        A .csv or .parquet file to write, with a row for each match, false object and missed expert mark.
    returns : {"images", "matches"}
        Which table to return.
    max_distance, min_iou, matching, shape, class_column, classes, only_class, viewers_column, count_column
        As in `sweep`.
    pool_experts, shift, engine, encoding, decimal, skip_bad_rows, **axes
        As in `sweep`.
    image_column, x_column, y_column, width_column, height_column, r_column, user_column
        As in `sweep`.

    Returns
    -------
    DataFrame
        A row for each image of the expert table: file_rad, F1, delta, pair_F, marks, clusters, experts and matches.
        Against counts, the columns are file_rad, marks, clusters, count and error.

    Examples
    --------
    >>> marks = pd.DataFrame({"file_rad": "a", "x": [0, 1, 2], "y": 0})
    >>> expert = pd.DataFrame({"file_rad": ["a"], "x": [4], "y": [4]})
    >>> evaluate(marks, expert, min_samples=3, epsilon=2)[["F1", "delta"]].to_numpy().tolist()
    [[1.0, 5.0]]
    """
    options = Options(locals())
    reading = options.reading()
    plan = options.plan(reading)
    space = space_of(plan, reading)
    given = space.parse(options.axes)
    space.require_one_each(given)
    require_choice("returns", returns, ("images", "matches"))
    if count_column and returns == "matches":
        raise InputError("There are no matches to return: with count_column, the experts gave no marks.")
    check_outputs([volunteers, experts], table_paths(matches))

    study = read_study(volunteers, experts, reading)
    study = replace(study, fitted=fit(study.volunteers, plan))
    combination = space.combination(given, study.fitted)
    describe_fit(study.volunteers, plan, ranges_of(combination), study.fitted)
    evaluator = Evaluator(study.aligned, plan, ranges_of(combination))
    describe_study(study)
    objects = evaluator.objects(combination)
    if matches is not None:
        write_table(match_table(evaluator.score, objects), matches)
    return (match_table if returns == "matches" else image_table)(evaluator.score, objects)
