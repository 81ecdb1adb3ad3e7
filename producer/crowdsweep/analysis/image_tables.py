"""The tables of `evaluate`: a row for each image, or for each match."""

from typing import Any

import numpy as np
import pandas as pd

from crowdsweep.analysis.matches import NONE, find_matches
from crowdsweep.analysis.tables import named
from crowdsweep_common.evaluator import Scorer
from crowdsweep_common.scoring.objects import Objects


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
