"""The architecture page's example of a format."""

import json
import re

import pytest

import crowdsweep
from crowdsweep.reading.tools import exports as registry
from tests.support.studies import CHECKOUT


def test_a_format_is_an_adapter_and_gets_every_check(tmp_path, monkeypatch):
    page = (CHECKOUT / "docs/reference/architecture.md").read_text()
    exec(re.search(r"## Adding a format.*?```python\n(.*?)```", page, re.S)[1], names := {})
    monkeypatch.setattr(registry, "DOCUMENTS", [*registry.DOCUMENTS, names["CLICKER"]])

    def catalogue(**clicks):
        visits = [{"photo": "a.png", "by": user, "clicks": own} for user, own in clicks.items()]
        (tmp_path / "day.json").write_text(json.dumps({"visits": visits}))
        return crowdsweep.apply(tmp_path, min_samples=2, epsilon=5)[["file_rad", "x", "fraction"]].to_numpy().tolist()

    assert catalogue(ann=[[40, 40]], bo=[[42, 42]], cy=[]) == [["a.png", 41, 2 / 3]]
    with pytest.raises(crowdsweep.InputError, match=r"visit 2, column 'y': '1e\+99' is past the limit"):
        catalogue(ann=[[40, 40]], bo=[[42, 1e99]])
