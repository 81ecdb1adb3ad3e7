"""A report read without a browser."""

import json
from collections import defaultdict
from html.parser import HTMLParser

import numpy as np

import crowdsweep

POINTS = {"min_samples": "3,4", "epsilon": "8,12", "shape_weight": 1}
ONE_SETTING = {"min_samples": 2, "epsilon": 5, "shape_weight": 1, "max_distance": 10}

_VOID = {"meta", "link", "br", "input"}


class Page(HTMLParser):
    """`text`, `rows` and `figures` are by the id of an element."""

    def __init__(self, path):
        super().__init__()
        self.rows, self.figures = defaultdict(list), {}
        self._open, self._words = [], defaultdict(str)
        self.feed(path.read_text(encoding="utf-8").partition("</main>")[0])
        self.text = {name: " ".join(words.split()) for name, words in self._words.items()}

    def handle_starttag(self, tag, attributes):
        if tag not in _VOID:
            self._open.append((tag, dict(attributes).get("id", tag if tag in ("header", "main") else None)))
        if tag == "tr":
            self.rows[self._innermost].append([])
        elif tag in ("td", "th"):
            self.rows[self._innermost][-1].append("")

    def handle_endtag(self, tag):
        assert self._open.pop()[0] == tag

    def handle_data(self, data):
        tags = [tag for tag, _ in self._open]
        if "script" in tags:
            self.figures[self._innermost] = json.loads(data)
            return
        for _, name in self._open:
            self._words[name] += data
        if "td" in tags or "th" in tags:
            self.rows[self._innermost][-1][-1] += data

    @property
    def _innermost(self):
        return [name for _, name in self._open if name][-1]

    def drawn(self, figure, name, mode):
        """The points of a figure's layers of this name, without gaps and keys."""
        traces = [trace for trace in self.figures[figure]["data"] if (trace["name"], trace["mode"]) == (name, mode)]
        points = [point for trace in traces for point in zip(trace["x"], trace["y"], strict=True)]
        return np.array([point for point in points if None not in point])


def report_of(out, volunteers, experts, **options):
    return crowdsweep.sweep(volunteers, experts, out=out, **options), Page(out / "report.html")
