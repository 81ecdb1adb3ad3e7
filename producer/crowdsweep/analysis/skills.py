"""A row for each volunteer: what they found, how careless and how precise they are."""

from dataclasses import replace
from typing import Any

import numpy as np

from crowdsweep_common.clustering.consensus.learning import careless, learn, obstacle, skills_of
from crowdsweep_common.errors import InputError
from crowdsweep_common.study.marks import Marks


def can_judge_skills(marks: Marks) -> bool:
    return obstacle(marks) is None and bool(marks.viewers.counts.any())


def skill_table(marks: Marks, compiled: bool = True) -> dict[str, list[Any]]:
    """Of all the volunteers' marks, whatever the algorithm, in the order of the users' names."""
    if problem := obstacle(marks):
        raise InputError(f"--skills {problem}")
    if not marks.learned:
        marks = replace(marks, learned=learn(marks, compiled))
    skills, count = skills_of(marks), len(marks.user_names)
    columns = {
        "images": np.bincount(marks.viewers.users, minlength=count),
        "marks": np.bincount(marks.users, minlength=count),
        "weight": skills.weight,
        "careless": careless(marks),
        "hit_rate": skills.hit_rate,
        "stray_rate": skills.stray_rate,
        "precision": skills.precision,
    }
    columns |= {f"offset_{name}": column for name, column in zip(marks.shape.columns, skills.offset.T, strict=True)}
    return {"user": list(marks.user_names)} | {name: column.tolist() for name, column in columns.items()}
