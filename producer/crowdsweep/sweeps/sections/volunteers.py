"""The report's section on the volunteers: who finds the most, who is precise, and who is careless."""

from typing import Any

import numpy as np

from crowdsweep.report.figures import INK, Figure, axis, colour_scale, dots, escaped, figure
from crowdsweep.report.words import rows_of
from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep.sweeps.skills import skill_table
from crowdsweep.sweeps.tables import Columns
from crowdsweep_common.arrays import Integers
from crowdsweep_common.clustering.consensus_learning import FittedConsensus

_LISTED = 5
_MOST_LEFT_OUT = 500
_MOST_DOTS = 2000


def volunteers(sweep: FinishedSweep) -> dict[str, Any] | None:
    """Only where the sweep has learned their skills: to learn them here would slow every other sweep."""
    fitted = sweep.study.fitted
    if not isinstance(fitted, FittedConsensus) or np.isnan(fitted.hit_rate).all():
        return None
    skills = skill_table(sweep.study.volunteers, fitted)
    everyone = np.arange(len(fitted.weight))
    careless = np.flatnonzero(fitted.careless & (fitted.marks_made > 0))
    left_out = careless if 1 in sweep.manifest.grid.axes["skill"] else careless[:0]

    def first(users: Integers, key: Any, count: int = _LISTED) -> Columns:
        """The rows of those of the users who have the lowest key."""
        chosen = users[np.argsort(key[users], kind="stable")[:count]].tolist()
        return {name: [values[user] for user in chosen] for name, values in skills.items()}

    return {
        "count": len(everyone),
        "drawn": min(len(everyone), _MOST_DOTS),
        "figure": _rates_figure(first(everyone, -fitted.images_seen, _MOST_DOTS)),
        "finders": rows_of(first(everyone, -fitted.hit_rate)),
        "precise": rows_of(first(everyone, -fitted.precision)) if "precision" in skills else None,
        "careless": rows_of(first(careless, fitted.weight)),
        "left_out": rows_of(first(left_out, -fitted.marks_made, _MOST_LEFT_OUT)),
        "left_out_count": len(left_out),
        "left_out_marks": int(fitted.marks_made[left_out].sum()),
    }


def _rates_figure(skills: Columns) -> Figure:
    points = np.column_stack([skills["stray_rate"], skills["hit_rate"]])
    names = [escaped(name) for name in skills["user"]]
    marker = colour_scale(skills["weight"], "weight") | {"size": 7, "line": {"color": INK, "width": 0.3}}
    says = "%{text}<br>%{customdata:,} images<br>hit rate %{y:.3f}, stray rate %{x:.3f}<br>weight %{marker.color}"
    trace = dots("volunteers", points, marker, says, text=names, customdata=skills["images"])
    return figure([trace], 340, xaxis=axis("stray rate"), yaxis=axis("hit rate"))
