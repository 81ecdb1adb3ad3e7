"""A sweep's report.html. Each section's content comes from `sections/`, and its words from `templates/`."""

from pathlib import Path
from typing import Any

from crowdsweep.report.page import write_html
from crowdsweep.sweeps.finished import FinishedSweep, overview
from crowdsweep.sweeps.methods import methods_paragraph
from crowdsweep.sweeps.sections.errors import classes, counts, offsets
from crowdsweep.sweeps.sections.examples import examples
from crowdsweep.sweeps.sections.reliability import reliability
from crowdsweep.sweeps.sections.search import frontier, heat_maps, trade_off
from crowdsweep.sweeps.sections.volunteers import volunteers
from crowdsweep.sweeps.statistics import Statistics
from crowdsweep_common.clustering.registry import find_algorithm


def write_page(path: Path, sweep: FinishedSweep, statistics: Statistics) -> None:
    ranking = sweep.ranking
    facts = overview(sweep)
    write_html(
        path,
        "sweeps/templates/page.html",
        manifest=sweep.manifest,
        algorithm=find_algorithm(sweep.manifest.plan.algorithm).title,
        study=sweep.study.aligned,
        ranking=ranking,
        objective=ranking.objective.name,
        error=ranking.error.name,
        best=sweep.best,
        is_outdated=sweep.is_outdated,
        facts=facts,
        statistics=statistics,
        validation=statistics.validation,
        sections=_sections(sweep, statistics),
        methods=methods_paragraph(sweep, statistics, facts),
    )


def _sections(sweep: FinishedSweep, statistics: Statistics) -> dict[str, Any]:
    """Each section's content, by the name of its template. A section with nothing to show has None."""
    sections = {
        "trade_off": trade_off(sweep.ranking),
        "frontier": frontier(sweep.ranking, statistics.uncertainty),
        "heat_maps": heat_maps(sweep.ranking),
    }
    if sweep.is_outdated:  # Today's objects are not those that its rows scored.
        return sections
    return sections | {
        "counts": counts(sweep),
        "classes": classes(sweep, statistics),
        "offsets": offsets(sweep, statistics.offset),
        "reliability": reliability(sweep, statistics),
        "volunteers": volunteers(sweep),
        "examples": examples(sweep),
    }
