"""The manual's commands run as they are written, and its links lead somewhere."""

import io
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.efforts import small_study
from tests.support.studies import CHECKOUT, detected, simulated, write_study

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (CHECKOUT / "docs" / page).read_text(), re.S)


@pytest.fixture
def follow(cli, tmp_path, monkeypatch):
    """Runs a page's commands in an empty folder, and checks that each writes what it names."""
    monkeypatch.chdir(tmp_path)

    def run(page):
        commands = [shlex.split(line) for block in blocks(page, "sh") for line in block.splitlines()]
        for program, *words in commands:
            if program == "cp":
                shutil.copy(*words)
            else:
                cli(*words)
                for option in {"--out", "--counts", "--skills", "--matches"} & set(words):
                    assert Path(words[words.index(option) + 1]).exists()
        return len(commands)

    return run


@pytest.mark.slow
def test_the_tutorial(follow):
    assert follow("tuning.md") > 5
    (example,) = blocks("tuning.md", "python")
    exec(example, names := {})
    assert len(names["catalogue"]) > 100


@pytest.mark.slow
def test_the_guide_to_consensus(follow, tmp_path):
    write_study(tmp_path, *simulated(6))
    assert follow("catalogue.md") == 2


@pytest.mark.slow
def test_the_recipes(follow, tmp_path):
    kinds = {"points": {}, "classes": {"classes": 3}, "boxes": {"shape": "box"}, "panel": {"experts": 2}}
    for name, design in kinds.items():
        volunteers, experts = simulated(6, **design)
        (tmp_path / name).mkdir()
        write_study(tmp_path / name, volunteers, experts.assign(site=experts.file_rad.str[-1].astype(int) % 3))
        experts.file_rad.value_counts().to_csv(tmp_path / name / "counts.csv")
    assert follow("recipes.md") > 10


@pytest.mark.slow
def test_the_guide_to_totals(follow, tmp_path):
    volunteers, experts = simulated(120, volunteers=40)
    sites = np.array(["east", "north", "west"])[volunteers.file_rad.str[-3:].astype(int) % 3]
    checked = np.random.default_rng(0).choice(experts.file_rad.unique(), 30, replace=False)
    write_study(tmp_path, volunteers.assign(site=sites), experts[experts.file_rad.isin(checked)])
    assert follow("totals.md") == 2
    shown = pd.read_csv(io.StringIO(blocks("totals.md", "text")[1]), sep=r"\s+")
    pd.testing.assert_frame_equal(pd.read_csv("totals.csv"), shown, check_dtype=False)
    assert len(experts) == 746


@pytest.mark.slow
def test_the_guide_to_models(follow, tmp_path):
    _, experts = study = simulated(20)
    write_study(tmp_path, *study)
    detected(experts).rename(columns={"p": "score"}).to_csv("model.csv", index=False)
    assert follow("models.md") == 3


def test_the_guide_to_inputs(follow, tmp_path):
    (tmp_path / "marks.csv").write_text(*blocks("inputs.md", "csv"))
    assert follow("inputs.md") == 1
    assert [(tmp_path / "objects.csv").read_text()] == blocks("inputs.md", "text")


@pytest.mark.slow
def test_the_guide_to_effort(follow, tmp_path):
    (tmp_path / "marks").mkdir()
    write_study(tmp_path / "marks", *small_study(3, 2))
    assert follow("effort.md") == 2
    assert (tmp_path / "week-12" / "settled.txt").exists()
    exec(*blocks("effort.md", "python"), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]
