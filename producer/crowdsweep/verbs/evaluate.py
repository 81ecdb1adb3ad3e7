"""`evaluate`: one combination, image by image."""

from dataclasses import replace

import pandas as pd

from crowdsweep.analysis.image_tables import image_table, match_table
from crowdsweep.options.evaluate import EvaluateOptions
from crowdsweep.options.keywords import verb
from crowdsweep.reading.description import describe_study
from crowdsweep.reading.study import read_study
from crowdsweep.store.overwriting import check_outputs
from crowdsweep.store.review_folder import scored_against
from crowdsweep.sweeps.settings import plan_of, reading_of, space_of
from crowdsweep.writing.tables import table_paths, write_table
from crowdsweep_common.clustering.labelling import describe_fit, fit
from crowdsweep_common.errors import InputError, require_choice
from crowdsweep_common.evaluator import Evaluator
from crowdsweep_common.grid import ranges_of


@verb(EvaluateOptions)
def evaluate(options: EvaluateOptions) -> pd.DataFrame:
    """One combination's scores, image by image, as `crowdsweep evaluate` prints them.

    Give one value for each of the algorithm's axes. `shape_weight` is 1 unless given, and consensus needs none.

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
    volunteers, experts = options.volunteers, scored_against(options.experts)
    matches, returns = options.matches, options.returns
    reading = reading_of(options)
    plan = plan_of(options, reading)
    space = space_of(plan, reading)
    given = space.parse(options.axes)
    space.require_one_each(given)
    require_choice("returns", returns, ("images", "matches"))
    if reading.count_column and returns == "matches":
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
