"""Each class's scores, and which classes are taken for which."""

from typing import Any

import numpy as np

from crowdsweep.analysis.classes import confusion
from crowdsweep.analysis.findings import Findings
from crowdsweep.analysis.finished import FinishedSweep
from crowdsweep.report.words import rows_of

_MOST_CONFUSED = 20


def classes(sweep: FinishedSweep, findings: Findings) -> dict[str, Any] | None:
    if not findings.classes:
        return None
    names, amounts, shares = confusion(sweep.study.aligned, sweep.manifest.plan, sweep.best_objects, _MOST_CONFUSED)
    return {"rows": rows_of(findings.classes), "names": names, "cells": np.dstack([amounts, shares]).tolist()}
