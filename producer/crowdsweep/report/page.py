"""The report step: bootstraps the frontier, then writes intervals.csv and report.html."""

import logging
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from crowdsweep.analysis.bootstrap import FEWEST_IMAGES, MOST_ROWS, Uncertainty, bootstrap
from crowdsweep.analysis.edges import edge_warnings
from crowdsweep.analysis.ranking import Ranking
from crowdsweep.analysis.tables import SHOWN_DECIMALS, csv_text, number_cells, ranked_columns
from crowdsweep.output import write_text
from crowdsweep.report.charts import heat_maps, plain, trade_off
from crowdsweep.report.close_look import CloseLook
from crowdsweep.report.methods import methods_paragraph
from crowdsweep.report.pictures import Pictures
from crowdsweep.store.folder import SweepFolder
from crowdsweep.store.manifest import Manifest
from crowdsweep_common.evaluate import Evaluator, Plan
from crowdsweep_common.study.study import Study

log = logging.getLogger("crowdsweep")

_MOST_TABLE_ROWS = 500


def write_report(
    folder: SweepFolder, manifest: Manifest, study: Study, ranking: Ranking, validation: dict[str, Any]
) -> Uncertainty | None:
    settings, study = manifest.settings, study.aligned
    # Both engines give the same labels, so the quick one serves.
    evaluator = Evaluator(study, Plan(settings.algorithm, "fast", settings.max_distance, manifest.grid.ranges))
    notes = [*filter(None, [validation.get("note")]), *edge_warnings(ranking)]
    uncertainty = None
    if len(study.experts.names) >= FEWEST_IMAGES:
        uncertainty = _bootstrap_frontier(evaluator, ranking, settings.seed)
        write_text(folder.intervals, _interval_table(ranking, uncertainty))
    else:
        notes.append(f"Too few images for bootstrap intervals, which need at least {FEWEST_IMAGES}.")
        log.warning(notes[-1])

    best = manifest.grid[ranking.best]
    look = CloseLook(study, evaluator.label(best), settings.max_distance, settings.objective)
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
        notes=notes,
        methods=methods_paragraph(manifest, study, ranking, validation["held_out"], uncertainty),
        plotly=_plotly_script(),
    )
    write_text(folder.report, page)
    return uncertainty


def _bootstrap_frontier(evaluator: Evaluator, ranking: Ranking, seed: int) -> Uncertainty:
    positions = ranking.frontier[:MOST_ROWS] if len(ranking.frontier) else np.array([ranking.best])
    sums = {at: evaluator.image_sums(ranking.grid[at]) for at in ranking.grid.in_working_order(positions.tolist())}
    return bootstrap(positions, np.stack([sums[at] for at in positions.tolist()], axis=1), ranking.objective, seed)


def _interval_table(ranking: Ranking, uncertainty: Uncertainty) -> str:
    columns = ranked_columns(ranking, uncertainty.positions)
    for name, intervals in ((ranking.objective, uncertainty.score), ("delta", uncertainty.delta)):
        for end, values in zip(("low", "high"), intervals.T, strict=True):
            columns[f"{name}_{end}"] = number_cells(values, SHOWN_DECIMALS)
    return csv_text(columns | {"like_best": map(str, uncertainty.like_best.tolist())})


def _frontier_rows(ranking: Ranking, uncertainty: Uncertainty | None) -> list[dict[str, Any]]:
    rows = []
    for row, position in enumerate(ranking.frontier[:_MOST_TABLE_ROWS].tolist()):
        cells: dict[str, Any] = {name: plain(values[position]) for name, values in ranking.scores.items()}
        if uncertainty and row < len(uncertainty.positions):
            cells["intervals"] = plain(uncertainty.score[row]), plain(uncertainty.delta[row])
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
