"""The frame of every report: one HTML file that holds its own styles, scripts and figures, and so works offline."""

from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from crowdsweep.report import words
from crowdsweep.writing.files import write_text
from crowdsweep_common.errors import counted

_FILTERS = (
    counted,
    words.amount,
    words.fixed,
    words.interval,
    words.percent,
    words.score,
    words.significant,
)


def write_html(path: Path, template: str, **content: Any) -> None:
    """Fill in a feature's template, which is named from the package's root, as in "sweeps/templates/page.html".

    It extends "frame.html", and finds the macros for figures, headings and findings in "parts.html".
    """
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
    write_text(path, _environment().get_template(template).render(plotly=plotly, **content))


@cache
def _environment() -> jinja2.Environment:
    shared_parts = jinja2.PackageLoader("crowdsweep.report", "assets")
    features = jinja2.PackageLoader("crowdsweep", ".")
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([shared_parts, features]), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {each.__name__: each for each in _FILTERS}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment
