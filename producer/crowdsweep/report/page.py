"""Writes report.html."""

from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from crowdsweep.report import words
from crowdsweep.sweeps.finished import FinishedSweep, overview
from crowdsweep.sweeps.methods import methods_paragraph
from crowdsweep.sweeps.sections.classes import classes
from crowdsweep.sweeps.sections.counts import counts
from crowdsweep.sweeps.sections.examples import examples
from crowdsweep.sweeps.sections.frontier import frontier
from crowdsweep.sweeps.sections.heat_maps import heat_maps
from crowdsweep.sweeps.sections.offsets import offsets
from crowdsweep.sweeps.sections.reliability import reliability
from crowdsweep.sweeps.sections.trade_off import trade_off
from crowdsweep.sweeps.sections.volunteers import volunteers
from crowdsweep.sweeps.statistics import Findings
from crowdsweep.writing.files import write_text
from crowdsweep_common.clustering.registry import find_algorithm
from crowdsweep_common.errors import counted

_FILTERS = (
    words.amount,
    words.as_in_tables,
    counted,
    words.significant,
    words.fixed,
    words.interval,
    words.percent,
    words.score,
)


def write_page(path: Path, sweep: FinishedSweep, findings: Findings) -> None:
    ranking, facts = sweep.ranking, overview(sweep)
    write_html(
        path,
        "page.html",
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


def write_html(path: Path, template: str, **content: Any) -> None:
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
    write_text(path, _environment().get_template(template).render(plotly=plotly, **content))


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


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("crowdsweep.report", "assets"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {each.__name__: each for each in _FILTERS}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment
