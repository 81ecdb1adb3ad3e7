import gc
import logging
import shutil
import sys
from typing import NamedTuple

import pytest

import crowdsweep
from crowdsweep.cli.main import main
from tests.support.own_code import forget_mylab, write_mylab
from tests.support.processes import Fleet, Lab
from tests.support.studies import SMALL_GRID, flags, simulated, tables_of, write_study

# The first takes a third less time than the whole browser.
BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def pytest_collection_modifyitems(items):
    for item in items:
        if not {"lab", "browser"}.isdisjoint(getattr(item, "fixturenames", ())):
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    """Python would look through all the libraries' objects for garbage, again and again."""
    gc.freeze()
    gc.set_threshold(100_000)


@pytest.fixture(autouse=True)
def _no_broker_from_outside(monkeypatch):
    monkeypatch.delenv("CROWDSWEEP_BROKER", raising=False)


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs the command line in this process."""
    monkeypatch.setattr(logging.getLogger("crowdsweep"), "handlers", [])

    def run(*arguments, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        outcome = Outcome(ended.value.code, *capsys.readouterr())
        assert outcome.status == status, outcome
        return outcome

    return run


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """The two files of a small simulated study."""
    return write_study(tmp_path_factory.mktemp("simulated"), *simulated())


@pytest.fixture(scope="session")
def undisturbed(study, tmp_path_factory):
    out = tmp_path_factory.mktemp("undisturbed")
    crowdsweep.sweep(*study, out=out, report=False, **SMALL_GRID)
    return tables_of(out)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def small_sweep(study, out):
    """The arguments of the sweep whose tables are `undisturbed`."""
    return ["sweep", *study, "--out", out, "--no-report", *flags(SMALL_GRID)]


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path, forks=True) as started:
        yield started


@pytest.fixture
def fleet(lab):
    return Fleet(lab)


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium. It ends with its module, as no other event loop can run in this thread beside Playwright's."""
    from playwright.sync_api import sync_playwright

    executable = next(filter(None, map(shutil.which, BROWSERS)), None) or pytest.skip("no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=["--disable-quic"])


@pytest.fixture
def page(browser):
    """A page with cookies and storage of its own, whose `problems` are its console errors."""
    with browser.new_page(viewport={"width": 1280, "height": 900}) as opened:
        opened.set_default_timeout(90_000)
        opened.problems = []
        opened.on("console", lambda message: message.type == "error" and opened.problems.append(message.text))
        opened.on("pageerror", lambda error: opened.problems.append(str(error)))
        yield opened


@pytest.fixture
def _mylab(tmp_path, monkeypatch):
    """The working directory has a user's own module, which no test shares with another."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    write_mylab()
    yield
    forget_mylab()
