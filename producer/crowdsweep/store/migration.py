"""Folders of format 1 are migrated as they are read, and keep the meaning that they were made with.

Their journal lines are never rewritten: the lines that follow them have today's form.
"""

import json
from dataclasses import replace
from typing import Any

import numpy as np

from crowdsweep_common.scoring.sums import Aggregate
from crowdsweep_common.study.codec import hash_study
from crowdsweep_common.study.marks import UNKNOWN_USER, Marks, Viewers
from crowdsweep_common.study.study import Study

SCORING_VERSION = 1
# An aggregate was a row of these for all the images, then a row for each fold.
_SUMS = "images", "f1", "delta", "images_with_matches", "pair_f", "images_with_marks", "matches", "clusters", "experts"


def migrate_manifest(stored: dict[str, Any]) -> dict[str, Any]:
    return stored | {"settings": stored["settings"] | {"pool_experts": True}, "sums": _SUMS, "first_format": 1}


def migrate_aggregate(rows: object) -> Aggregate | None:
    """There was no checksum, but a damaged number shows all the same: the folds no longer add up to the whole."""
    try:
        table = np.array(rows, dtype=np.float64)
        whole = np.allclose(table[0], table[1:].sum(axis=0), rtol=1e-11, atol=0)
        return dict(zip(_SUMS, table.T.tolist(), strict=True)) if whole else None
    except (TypeError, ValueError, IndexError):
        return None


def migrate_line(line: bytes) -> dict[str, Any] | None:
    try:
        entry = json.loads(line)
        combination = dict(entry["combination"])
    except (ValueError, KeyError, TypeError):
        return None
    if entry.keys() == {"combination", "failure"}:
        outcome = {"failure": entry["failure"]}
    elif aggregate := migrate_aggregate(entry.get("aggregate")):
        outcome = {"aggregate": aggregate}
    else:
        return None
    return {"combination": combination, "version": SCORING_VERSION, **outcome}


def hash_as_then(study: Study) -> str:
    """Viewers and the users' names were not kept."""
    marks = replace(study.volunteers, user_names=(), viewers=Viewers.unknown(len(study.volunteers.names)))
    return hash_study(replace(study, volunteers=marks))


def differs_by_blank_users(now: Marks, then: Marks) -> bool:
    """Whether both come from one table, in which a user such as `NA` was then a volunteer, and is now unknown."""
    same = now.names == then.names and np.array_equal(now.starts, then.starts)
    if not (same and np.array_equal(now.geometry, then.geometry)) or np.array_equal(now.users, then.users):
        return False
    known = now.users != UNKNOWN_USER
    pairs = np.unique(np.column_stack([now.users[known], then.users[known]]), axis=0)
    return bool((np.diff(pairs, axis=0) > 0).all() and (pairs != UNKNOWN_USER).all())
