import pytest


@pytest.fixture(scope="module")
def _small_page(browser):
    """One for a whole module, as a new page costs more than most tests."""
    with browser.new_page(viewport={"width": 900, "height": 620}, has_touch=True) as page:
        page.set_default_timeout(60_000)
        page.problems = []
        page.on("pageerror", lambda error: page.problems.append(str(error)))
        page.on("dialog", lambda dialog: dialog.accept())
        yield page


@pytest.fixture
def user(_small_page):
    from tests.review.reviewer import Reviewer

    _small_page.problems.clear()
    yield Reviewer(_small_page)
    assert _small_page.problems == []
