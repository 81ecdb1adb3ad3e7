"""Writes report.html."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from crowdsweep.analysis.bootstrap import Uncertainty
from crowdsweep.analysis.findings import Findings
from crowdsweep.analysis.finished import FinishedSweep
from crowdsweep.analysis.ranking import Ranking
from crowdsweep.output import write_text
from crowdsweep.report.charts import heat_maps, plain, trade_off
from crowdsweep.report.close_look import CloseLook
from crowdsweep.report.methods import methods_paragraph
from crowdsweep.report.pictures import Pictures

_MOST_TABLE_ROWS = 500


def write_page(path: Path, sweep: FinishedSweep, findings: Findings) -> None:
    manifest, study, ranking, best = sweep.manifest, sweep.study.aligned, sweep.ranking, sweep.best
    settings, validation, uncertainty = manifest.presentation, findings.validation, findings.uncertainty
    look = CloseLook(sweep)
    data = {
        "objective": settings.objective,
        "min_f1": settings.min_f1,
        "axes": list(manifest.grid.axes),
        "trade_off": trade_off(ranking),
        "heat_maps": heat_maps(ranking),
        "offsets": look.offsets(),
        "examples": look.examples(Pictures(Path(settings.images)) if settings.images else None),
    }
    page = _template().render(
        data=data,
        manifest=manifest,
        study=study,
        best=best,
        best_scores={name: plain(values[ranking.best]) for name, values in ranking.scores.items()},
        clusters=look.clusters,
        passing=len(ranking.passing),
        frontier=_frontier_rows(ranking, uncertainty),
        frontier_size=len(ranking.frontier),
        interval=plain(uncertainty.score[0]) if uncertainty else None,
        validation=validation,
        notes=findings.notes,
        methods=methods_paragraph(manifest, study, ranking, validation["held_out"], uncertainty),
        plotly=_plotly_script(),
    )
    write_text(path, page)


def _frontier_rows(ranking: Ranking, uncertainty: Uncertainty | None) -> list[dict[str, Any]]:
    rows = []
    for row, position in enumerate(ranking.frontier[:_MOST_TABLE_ROWS].tolist()):
        cells: dict[str, Any] = {name: plain(values[position]) for name, values in ranking.scores.items()}
        if uncertainty and row < len(uncertainty.positions):
            cells["intervals"] = plain(uncertainty.score[row]), plain(uncertainty.error[row])
            cells["like_best"] = bool(uncertainty.like_best[row])
        rows.append(cells | {"settings": ranking.grid[position]})
    return rows


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("crowdsweep.report", "assets"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["fixed"] = lambda value, places=3: "none" if value is None else f"{value:.{places}f}"
    environment.filters["count"] = "{:,}".format
    return environment.get_template("page.html")


def _plotly_script() -> str:
    return (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
