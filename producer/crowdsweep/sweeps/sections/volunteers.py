"""Who finds what, who is careless, and who is precise."""

from typing import Any

import numpy as np

from crowdsweep.report.figures import INK, Figure, axis, colour_scale, dots, escaped, figure
from crowdsweep.report.words import rows_of
from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep.sweeps.skills import skill_table
from crowdsweep.sweeps.tables import Columns
from crowdsweep_common.clustering.consensus_learning import FittedConsensus

_LISTED, _MOST_LEFT_OUT = 5, 500
_MOST_DOTS = 2000


def volunteers(sweep: FinishedSweep) -> dict[str, Any] | None:
    """Only where the sweep has learned their skills: to learn them here would slow every other sweep."""
    study = sweep.study
    if not isinstance(study.fitted, FittedConsensus) or np.isnan(study.fitted.hit_rate).all():
        return None
    skills = skill_table(study.volunteers, study.fitted)

    def leading(column: str, sign: int, count: int = _LISTED) -> Columns:
        chosen = np.argsort(sign * np.array(skills[column]), kind="stable")[:count].tolist()
        return {name: [values[row] for row in chosen] for name, values in skills.items()}

    leaves_out = 1 in sweep.manifest.grid.axes["skill"]
    most_marks_first = rows_of(leading("marks", -1, len(skills["user"]))) if leaves_out else []
    left_out = [row for row in most_marks_first if row["careless"] and row["marks"]]
    return {
        "left_out": left_out[:_MOST_LEFT_OUT],
        "left_out_count": len(left_out),
        "left_out_marks": sum(row["marks"] for row in left_out),
        "count": len(skills["user"]),
        "drawn": min(len(skills["user"]), _MOST_DOTS),
        "figure": _rates(leading("images", -1, _MOST_DOTS)),
        "finders": rows_of(leading("hit_rate", -1)),
        "careless": rows_of(leading("weight", 1)),
        "precise": rows_of(leading("precision", -1)) if "precision" in skills else None,
    }


def _rates(skills: Columns) -> Figure:
    marker = colour_scale(skills["weight"], "weight") | {"size": 7, "line": {"color": INK, "width": 0.3}}
    says = "%{text}<br>%{customdata:,} images<br>hit rate %{y:.3f}, stray rate %{x:.3f}<br>weight %{marker.color}"
    points, names = np.column_stack([skills["stray_rate"], skills["hit_rate"]]), list(map(escaped, skills["user"]))
    trace = dots("volunteers", points, marker, says, text=names, customdata=skills["images"])
    return figure([trace], 340, xaxis=axis("stray rate"), yaxis=axis("hit rate"))
