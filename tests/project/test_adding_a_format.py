"""The architecture page's example of a format."""

import re

import pytest

import crowdsweep
from crowdsweep.reading.tools.registry import ADAPTERS
from tests.support.studies import CHECKOUT


def test_a_format_is_an_adapter_and_gets_every_check(tmp_path, monkeypatch):
    page = (CHECKOUT / "docs/architecture.md").read_text()
    exec(re.search(r"## Adding a format.*?```python\n(.*?)```", page, re.S)[1], names := {})
    monkeypatch.setitem(ADAPTERS, ".clicks", names["open_clicks"])
    (path := tmp_path / "day.clicks").write_text("a.png ann 40 40\na.png bo 42 42\n")
    for source in (path, tmp_path):
        catalogue = crowdsweep.apply(source, min_samples=2, epsilon=5)
        assert catalogue[["file_rad", "x", "y", "volunteers"]].to_numpy().tolist() == [["a.png", 41, 41, 2]]
    path.write_text("a.png ann 40 40\na.png bo 42 ?\n")
    with pytest.raises(crowdsweep.InputError, match=r"line 2, column 'y': '\?' is not a number"):
        crowdsweep.apply(path, min_samples=2, epsilon=5)
