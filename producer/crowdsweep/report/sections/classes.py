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
    names = sweep.study.class_names
    tally = confusion(sweep.study.aligned, sweep.manifest.plan, sweep.best_objects)
    sizes = (tally.sum(axis=0) + tally.sum(axis=1))[:-1]
    shown = sorted(np.argsort(-sizes, kind="stable")[:_MOST_CONFUSED].tolist(), key=names.__getitem__)
    # The last row is of the false objects, and the last column of the misses.
    places = [*shown, len(names)]
    shares = tally / np.maximum(tally.sum(axis=1, keepdims=True), 1)
    return {
        "rows": rows_of(findings.classes),
        "names": [names[place] for place in shown],
        "cells": [[(tally[row, column], shares[row, column]) for column in places] for row in places],
    }
