"""What the examples in the docstrings take for granted: `crowdsweep`, a simulated study, and a folder to write in."""

import pytest

import crowdsweep
from tests.support.studies import simulated


@pytest.fixture(autouse=True)
def _for_examples(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
        volunteers, experts = simulated()
        request.getfixturevalue("doctest_namespace").update(
            crowdsweep=crowdsweep, volunteers=volunteers, experts=experts
        )
