"""A row for each volunteer: what they found, how careless and how precise they are."""

from typing import Any

import numpy as np

from crowdsweep_common.clustering.consensus_learning import FittedConsensus, learn, obstacle
from crowdsweep_common.errors import InputError
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.study import Fitted


def skill_table(marks: Marks, fitted: Fitted | None, compiled: bool = True) -> dict[str, list[Any]]:
    """Of all the volunteers' marks, whatever the algorithm, in the order of the users' names."""
    if problem := obstacle(marks):
        raise InputError(f"--skills {problem}")
    if not isinstance(fitted, FittedConsensus):
        fitted = learn(marks, compiled)
    skills, count = fitted.skills(marks), len(marks.user_names)
    columns = {
        "images": np.bincount(marks.viewers.users, minlength=count),
        "marks": np.bincount(marks.users, minlength=count),
        "weight": skills.weight,
        "careless": fitted.careless,
        "hit_rate": skills.hit_rate,
        "stray_rate": skills.stray_rate,
    }
    if skills.offset.size:
        columns["precision"] = skills.precision
        columns |= {f"offset_{name}": column for name, column in zip(marks.shape.columns, skills.offset.T, strict=True)}
    return {"user": list(marks.user_names)} | {name: column.tolist() for name, column in columns.items()}
