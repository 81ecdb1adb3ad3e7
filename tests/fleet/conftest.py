import json

import pytest

from tests.support.processes import SHORT_TIMERS, wait_until
from tests.support.studies import SMALL_GRID, journal_lines, tables_of


class Scene:
    """The small sweep on a fleet, which can be held halfway: workers wait after 30 tasks until `finishes`."""

    def __init__(self, lab, arguments, out, undisturbed):
        self._lab, self._arguments, self._out, self._undisturbed = lab, arguments, out, undisturbed

    def sweep(self, fleet, *options):
        return self._lab.crowdsweep(*self._arguments, "--broker", fleet.url, *options)

    def halfway(self, fleet, workers=1, concurrency=1):
        started = fleet.workers(workers, concurrency, hold_after=30)
        sweep = self.sweep(fleet)
        wait_until(lambda: len(self.starts()) == 30 + workers * concurrency and journal_lines(self._out) == 30)
        return sweep, started

    def starts(self, **values):
        """The evaluations that troubled workers have begun."""
        file = self._lab.folder / "starts"
        starts = map(json.loads, file.read_text().splitlines() if file.exists() else [])
        return [start for start in starts if values.items() <= start.items()]

    @staticmethod
    def combination(start):
        return {name: start[name] for name in SMALL_GRID}

    def open_gate(self):
        (self._lab.folder / "gate").touch()

    def finishes(self, sweep):
        self.open_gate()
        output = sweep.ends_with(0)
        assert tables_of(self._out) == self._undisturbed
        return output


@pytest.fixture(autouse=True)
def _short_timers(monkeypatch):
    for name, value in SHORT_TIMERS.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def scene(lab, small_sweep, out, undisturbed):
    return Scene(lab, small_sweep, out, undisturbed)
