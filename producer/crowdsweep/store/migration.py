"""The one place that knows what earlier releases stored. Their folders are brought to today's form as they are read.

Nothing here writes. An old journal line stays as it is, and the lines that follow it have today's form.
"""

import json
from typing import Any

import numpy as np

from crowdsweep_common.scoring.sums import Aggregate

_VERSION_OF_FORMAT_1_ROWS = 1
# In format 1, an aggregate was a row of these for all the images, and then a row for each fold.
_SUMS_OF_FORMAT_1 = (
    "images",
    "f1",
    "delta",
    "images_with_matches",
    "pair_f",
    "images_with_marks",
    "matches",
    "clusters",
    "experts",
)


def migrate_manifest(stored: dict[str, Any]) -> dict[str, Any]:
    """The content of any release's sweep.json, as this release would have written it."""
    stored = dict(stored)
    if stored["format_version"] == 1:
        # An image's several experts were always taken as one.
        stored["settings"] = stored["settings"] | {"pool_experts": True}
        stored["sums"] = _SUMS_OF_FORMAT_1
        stored["first_format"] = 1
    if "chosen" not in stored:
        stored["chosen"] = _choices_before_release_2(stored)
    return stored


def _choices_before_release_2(stored: dict[str, Any]) -> dict[str, Any]:
    """Those releases did not record what was left out. So all that the folder has stands as chosen."""
    chosen = {name: stored["settings"][name] for name in ("max_distance", "objective")}
    if stored.get("kind", "sweep") == "sweep":
        chosen |= {name: ",".join(map(str, values)) for name, values in stored["grid"].items()}
    return chosen


def migrate_statistics(stored: dict[str, Any]) -> dict[str, Any]:
    """The content of any release's statistics.json, or a validation.json under the key "validation"."""
    validation = stored["validation"]
    if "findings" in validation:
        return stored | {"findings": validation["findings"]}
    findings = []
    for text in validation.get("doubts", ()):
        topic = "too few images" if text.startswith("There are too few") else ""
        findings.append({"severity": "doubt", "text": text, "topic": topic})
    findings += [{"severity": "warning", "text": text} for text in stored.get("notes", ())]
    return stored | {"findings": findings}


def migrate_line(line: bytes) -> dict[str, Any] | None:
    """A journal line of format 1, which had no checksum, in today's form. None if it is torn or damaged."""
    try:
        entry = json.loads(line)
        migrated = {"combination": dict(entry["combination"]), "version": _VERSION_OF_FORMAT_1_ROWS}
        if entry.keys() == {"combination", "failure"}:
            return migrated | {"failure": entry["failure"]}
        return migrated | {"aggregate": _migrate_aggregate(entry["aggregate"])}
    except (ValueError, KeyError, TypeError, IndexError):
        return None


def _migrate_aggregate(rows: object) -> Aggregate:
    """A damaged number shows even without a checksum: the folds no longer add up to the whole."""
    table = np.array(rows, dtype=np.float64)
    if not np.allclose(table[0], table[1:].sum(axis=0), rtol=1e-11, atol=0):
        raise ValueError("the folds do not add up")
    return dict(zip(_SUMS_OF_FORMAT_1, table.T.tolist(), strict=True))
