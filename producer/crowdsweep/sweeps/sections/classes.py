"""Each class's scores, and which classes are taken for which."""

from typing import Any

import numpy as np

from crowdsweep.report.words import rows_of
from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep.sweeps.statistics import Findings, confusion

_MOST_CONFUSED = 20
# A phone has room for the matrix of this many classes. With more, it lists the commonest mistakes.
_MOST_ON_A_PHONE, _MISTAKES = 5, 12


def classes(sweep: FinishedSweep, findings: Findings) -> dict[str, Any] | None:
    if not findings.classes:
        return None
    names, amounts, shares = confusion(sweep.study.aligned, sweep.manifest.plan, sweep.best_objects, _MOST_CONFUSED)
    cells, wrong = np.dstack([amounts, shares]).tolist(), np.where(np.eye(len(amounts)), 0, amounts)
    commonest = [divmod(at, len(wrong)) for at in np.argsort(-wrong, axis=None, kind="stable")[:_MISTAKES].tolist()]
    mistakes = [cell for cell in commonest if wrong[cell]] if len(names) > _MOST_ON_A_PHONE else []
    return {"rows": rows_of(findings.classes), "names": names, "cells": cells, "mistakes": mistakes}
