"""`evaluate`: one combination's scores, image by image or match by match."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crowdsweep.catalogue.setting import Setting
from crowdsweep.options import say_chosen, verb
from crowdsweep.reading.defaults import choose_reading
from crowdsweep.reading.study import describe_study, read_study
from crowdsweep.shared_options import choose_algorithm
from crowdsweep.store.overwriting import check_outputs
from crowdsweep.store.review_folder import evenly_drawn, scored_against
from crowdsweep.sweeps.defaults import choose_distance, matches_by_distance
from crowdsweep.sweeps.matches import NONE, find_matches
from crowdsweep.sweeps.options import EvaluateOptions
from crowdsweep.sweeps.settings import plan_of, space_of
from crowdsweep.sweeps.tables import named
from crowdsweep.writing.tables import table_paths, write_table
from crowdsweep_common.arrays import Integers
from crowdsweep_common.clustering.labelling import describe_fit, fit
from crowdsweep_common.errors import InputError, require_choice
from crowdsweep_common.evaluator import Evaluator, Scorer
from crowdsweep_common.grid import ranges_of
from crowdsweep_common.scoring.objects import Objects
from crowdsweep_common.shapes.shape import Geometry, Shape


@verb(EvaluateOptions)
def evaluate(options: EvaluateOptions) -> pd.DataFrame:
    """One combination's scores, image by image, as `crowdsweep evaluate` prints them.

    With no setting, the objects are those of consensus, as `apply` finds them. Another algorithm needs one value for
    each of its axes, of which `shape_weight` is 1 unless given.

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
    experts = scored_against(options.experts)
    require_choice("returns", options.returns, ("images", "matches"))
    if options.count_column and options.returns == "matches":
        raise InputError("There are no matches to return: with count_column, the experts gave no marks.")
    check_outputs([options.volunteers, experts], table_paths(options.matches))
    reading, chosen = choose_reading(options, options.volunteers, experts)
    chosen |= choose_algorithm(options)
    plan = plan_of(options.choosing(chosen), reading)
    space = space_of(plan, reading)
    given_axes = space.parse(options.given_axes)
    space.require_one_each(given_axes)

    study = evenly_drawn(read_study(options.volunteers, experts, reading), experts)
    setting = Setting(reading, plan, given_axes, chosen=chosen).suited_to(study.volunteers)
    plan = setting.plan
    chosen = dict(setting.chosen)
    study = replace(study, fitted=fit(study.volunteers, plan, given_axes))
    if matches_by_distance(study) and options.max_distance is None:
        chosen["max_distance"] = choose_distance(study.aligned)
        plan = replace(plan, max_distance=chosen["max_distance"])
    combination = space_of(plan, reading).combination(given_axes, study.fitted)
    describe_fit(study.volunteers, plan, ranges_of(combination), study.fitted)
    evaluator = Evaluator(study.aligned, plan, ranges_of(combination))
    describe_study(study, pooled=True)
    say_chosen(chosen)

    objects = evaluator.objects(combination)
    if options.matches is not None:
        write_table(match_table(evaluator.score, objects), options.matches)
    if options.returns == "matches":
        return match_table(evaluator.score, objects)
    return image_table(evaluator.score, objects)


def image_table(scorer: Scorer, objects: Objects) -> pd.DataFrame:
    """A row for each of the expert's images."""
    study = scorer.study
    sums = scorer(objects)
    images = {"file_rad": study.experts.names}
    found = {"marks": study.volunteers.sizes, "clusters": np.diff(objects.starts)}
    if study.counts is not None:
        return pd.DataFrame(images | found | {"count": study.counts, "error": sums["error"].astype(int)})

    every_score = scorer.yardstick.finish(sums)
    scores = {name: every_score[name] for name in ("F1", "delta", "pair_F", objects.marks.shape.objective)}
    count_type = float if study.has_several_experts else int  # They are then means over the experts.
    counts = {name: sums[name].astype(count_type) for name in ("experts", "matches")}
    return pd.DataFrame(images | scores | found | counts)


def match_table(scorer: Scorer, objects: Objects) -> pd.DataFrame:
    """A row for each match, false object and missed expert mark."""
    study = scorer.study
    shape = objects.marks.shape
    matches = find_matches(scorer, objects)
    columns: dict[str, Any] = {"file_rad": named(study.experts.names, study.references.images[matches.references])}
    if study.has_several_experts:
        columns["expert"] = named(study.experts.user_names, study.expert_of_reference[matches.references])
    columns["outcome"] = np.select([matches.objects == NONE, matches.experts == NONE], ["missed", "false"], "match")
    numbers = _numbers_at(objects.numbers, matches.objects)
    columns["cluster"] = pd.arrays.IntegerArray(numbers, numbers == NONE)

    of_crowd = _geometry_at(shape, objects.geometry, matches.objects)
    columns |= shape.cells(of_crowd)
    if objects.classes is not None:
        columns["class"] = named(study.class_names, _numbers_at(objects.classes, matches.objects))

    expert_marks = study.references.marks
    of_expert = _geometry_at(shape, expert_marks.geometry, matches.experts)
    columns |= {f"expert_{name}": values for name, values in shape.cells(of_expert).items()}
    if expert_marks.classes is not None:
        columns["expert_class"] = named(study.experts.class_names, _numbers_at(expert_marks.classes, matches.experts))

    columns["distance"] = shape.distance(of_crowd, of_expert)
    return pd.DataFrame(columns)


def _numbers_at(numbers: Integers, rows: Integers) -> Integers:
    """The row NONE gives NONE."""
    return np.append(numbers, NONE)[rows]


def _geometry_at(shape: Shape, geometry: Geometry, rows: Integers) -> Geometry:
    """The row NONE gives a blank."""
    return np.vstack([geometry, shape.blanks(1)])[rows]
