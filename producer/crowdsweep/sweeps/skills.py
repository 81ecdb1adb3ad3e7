"""The table of volunteers: what each found, how careless and how precise they are."""

from typing import Any

from crowdsweep_common.clustering.consensus_learning import FittedConsensus, learn, obstacle
from crowdsweep_common.errors import InputError
from crowdsweep_common.study.marks import Marks
from crowdsweep_common.study.study import Fitted


def skill_table(marks: Marks, fitted: Fitted | None, compiled: bool = True) -> dict[str, list[Any]]:
    """A row for each user, in the order of their names.

    The skills are those that consensus has fitted. Under any other algorithm they are learned here, from `marks`.
    """
    if not isinstance(fitted, FittedConsensus):
        problem = obstacle(marks)
        if problem:
            raise InputError(f"--skills {problem}")
        fitted = learn(marks, compiled)
    columns = {
        "images": fitted.images_seen,
        "marks": fitted.marks_made,
        "weight": fitted.weight,
        "careless": fitted.careless,
        "hit_rate": fitted.hit_rate,
        "stray_rate": fitted.stray_rate,
    }
    if fitted.offset.size:
        columns["precision"] = fitted.precision
        offsets = fitted.offset * fitted.scale if marks.shape.is_position else fitted.offset
        for name, offset in zip(marks.shape.columns, offsets.T, strict=True):
            columns[f"offset_{name}"] = offset
    return {"user": list(marks.user_names)} | {name: column.tolist() for name, column in columns.items()}
