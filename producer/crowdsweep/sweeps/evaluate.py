"""`evaluate`: one combination, image by image."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crowdsweep.options import verb
from crowdsweep.reading.study import describe_study, read_study
from crowdsweep.store.overwriting import check_outputs
from crowdsweep.store.review_folder import scored_against
from crowdsweep.sweeps.matches import NONE, find_matches
from crowdsweep.sweeps.options import EvaluateOptions
from crowdsweep.sweeps.settings import plan_of, reading_of, space_of
from crowdsweep.sweeps.tables import named
from crowdsweep.writing.tables import table_paths, write_table
from crowdsweep_common.clustering.labelling import describe_fit, fit
from crowdsweep_common.errors import InputError, require_choice
from crowdsweep_common.evaluator import Evaluator, Scorer
from crowdsweep_common.grid import ranges_of
from crowdsweep_common.scoring.objects import Objects

# The tables of `evaluate`: a row for each image, or for each match.


def image_table(scorer: Scorer, objects: Objects) -> pd.DataFrame:
    study, sums = scorer.study, scorer(objects)
    found = {"marks": study.volunteers.sizes, "clusters": np.diff(objects.starts)}
    if study.counts is not None:
        columns = found | {"count": study.counts, "error": sums["error"].astype(int)}
    else:
        scores = scorer.yardstick.finish(sums)
        kind = float if study.has_several_experts else int  # They are then means over the experts.
        shown = "F1", "delta", "pair_F", objects.marks.shape.objective
        columns = {name: scores[name] for name in shown} | found
        columns |= {name: sums[name].astype(kind) for name in ("experts", "matches")}
    return pd.DataFrame({"file_rad": study.experts.names} | columns)


def match_table(scorer: Scorer, objects: Objects) -> pd.DataFrame:
    study, matches = scorer.study, find_matches(scorer, objects)
    references, shape = study.references, objects.marks.shape
    columns: dict[str, Any] = {"file_rad": named(study.experts.names, references.images[matches.references])}
    if study.has_several_experts:
        columns["expert"] = named(study.experts.user_names, study.expert_of_reference[matches.references])
    columns["outcome"] = np.select([matches.objects == NONE, matches.experts == NONE], ["missed", "false"], "match")
    numbers = np.append(objects.numbers, NONE)[matches.objects]
    columns["cluster"] = pd.arrays.IntegerArray(numbers, numbers == NONE)

    geometries = []
    for prefix, geometry, classes, names, rows in (
        ("", objects.geometry, objects.classes, study.class_names, matches.objects),
        ("expert_", references.marks.geometry, references.marks.classes, study.experts.class_names, matches.experts),
    ):
        geometries.append(np.vstack([geometry, shape.blanks(1)])[rows])
        columns |= {prefix + name: values for name, values in shape.cells(geometries[-1]).items()}
        if classes is not None:
            columns[f"{prefix}class"] = named(names, np.append(classes, NONE)[rows])
    return pd.DataFrame(columns | {"distance": shape.distance(geometries[0], geometries[1])})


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
