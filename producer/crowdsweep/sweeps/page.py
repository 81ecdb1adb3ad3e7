"""A sweep's report.html."""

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
from crowdsweep.sweeps.statistics import Findings
from crowdsweep_common.clustering.registry import find_algorithm


def write_page(path: Path, sweep: FinishedSweep, findings: Findings) -> None:
    ranking, facts = sweep.ranking, overview(sweep)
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
        findings=findings,
        validation=findings.validation,
        sections=_sections(sweep, findings),
        methods=methods_paragraph(sweep, findings, facts),
    )


def _sections(sweep: FinishedSweep, findings: Findings) -> dict[str, Any]:
    sections = {
        "trade_off": trade_off(sweep.ranking),
        "frontier": frontier(sweep.ranking, findings.uncertainty),
        "heat_maps": heat_maps(sweep.ranking),
    }
    if sweep.is_outdated:  # Today's objects are not those that its rows scored.
        return sections
    return sections | {
        "counts": counts(sweep),
        "classes": classes(sweep, findings),
        "offsets": offsets(sweep, findings.offset),
        "reliability": reliability(sweep, findings),
        "volunteers": volunteers(sweep),
        "examples": examples(sweep),
    }
