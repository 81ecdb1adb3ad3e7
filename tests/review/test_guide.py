"""The guide's commands run as they are written."""

import asyncio
from functools import partial

import pytest

from crowdsweep.reading.simulator import simulate_study
from crowdsweep.review import server
from tests.project.test_manual import follow  # noqa: F401


@pytest.mark.slow
def test_the_guide_to_review(follow, monkeypatch, tmp_path):  # noqa: F811
    async def serve_for_a_moment(desk, listener, announce, serve=server.serve):
        task = asyncio.create_task(serve(desk, listener, lambda address: (announce(address), task.cancel())))
        await asyncio.wait([task])
        assert task.cancelled()

    monkeypatch.setattr("crowdsweep.cli.demo.simulate_study", partial(simulate_study, 6))
    monkeypatch.setattr(server, "serve", serve_for_a_moment)
    assert follow("review.md") == 5
    assert (tmp_path / "catalogue.csv").read_text().splitlines()[0].endswith(",checked")
