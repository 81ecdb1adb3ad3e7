"""The guides' commands run as they are written and give the output that is shown, and all links lead somewhere."""

import asyncio
import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from crowdsweep.review import server
from tests.support.drawings import drawn_study
from tests.support.efforts import small_study
from tests.support.exports import point, row, write_export
from tests.support.processes import SHORT_TIMERS
from tests.support.studies import CHECKOUT, detected, simulated, write_study

DOCS = CHECKOUT / "docs"
PAGES = [CHECKOUT / "README.md", *sorted(DOCS.rglob("*.md"))]
# They serve until they are stopped, and have tests of their own. Here only their options are checked.
SERVERS = {"fleet", "worker"}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.S)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


@pytest.fixture
def follow(cli, tmp_path, monkeypatch):
    """Runs a page's examples. Each `text` block must be in what they print or write; `…` stands for any lines.

    Gives what each command said, and the names that the Python examples made.
    """
    monkeypatch.chdir(tmp_path)

    def run(page):
        said, names = [], {}
        examples = []
        for example in blocks(page, "python"):
            if file := re.match(r"# (\w+\.py)\n", example):
                Path(file[1]).write_text(example)
            else:
                examples.append(example)
        for program, *words in commands(page):
            if program == "cp":
                shutil.copy(*words)
            elif program == "crowdsweep":
                outcome = cli(*words, *["--help"] * (words[0] in SERVERS))
                said.append(outcome.err + outcome.out)
        assert said
        real = said + [file.read_text() for file in Path().rglob("*.csv")]
        for block in blocks(page, "text"):
            for part in block.split("…\n"):
                assert any(part in text for text in real), f"{page} shows what no command gives:\n{part}"
        for example in examples:
            exec(example, names)
        return said, names

    return run


def save(folder, study):
    Path(folder).mkdir()
    write_study(Path(folder), *study)


def with_sites(table):
    return table.assign(site=np.array(["east", "north", "west"])[table.file_rad.str[-3:].astype(int) % 3])


def classification(subject, user):
    """Five people look at each of two images. The fourth answers the sub-task differently, and the last gives up."""
    nest = {"tool_label": "Gull", "details": [{"value": int(user != 3)}]}
    marks = [point(40 + user, 40, **nest), point(150, 20 + user, tool=1, tool_label="Tern")][: subject * (user < 4)]
    answer = {"task": "T1", "task_label": "Did you mark them all?", "value": "Yes" if user < 4 else "Too many to count"}
    weather = {"task": "T2", "task_label": "Is there snow?", "value": "Yes" if user == 0 or subject == 2 else "No"}
    fields = json.dumps({500 + subject: {"site": ["North", "South"][subject - 1]}})
    annotations = [{"task": "T0", "value": marks}, answer, weather]
    return row(annotations=annotations, user=f"simulated_{user}", subject=str(500 + subject), subject_data=fields)


def test_getting_the_marks_in(follow):
    Path("marks.csv").write_text(*blocks("inputs.md", "csv"))
    follow("inputs.md")
    rows = [classification(subject, user) for subject in (1, 2) for user in range(5)]
    write_export(Path("classifications.csv"), rows)
    assert follow("zooniverse.md")[1]["catalogue"].answer_0.tolist() == ["1", "1"]


def test_the_guides_that_follow_the_demo(follow, monkeypatch):
    async def serve_for_a_moment(session, listener, announce, serve=server.serve):
        task = asyncio.create_task(serve(session, listener, lambda address: (announce(address), task.cancel())))
        await asyncio.wait([task])
        assert task.cancelled()

    demo = follow("catalogue.md")[0][0]
    assert "simulated study" in demo
    assert demo.splitlines()[-1].startswith("  crowdsweep review demo/simulated_volunteers.csv --from demo --images")
    assert len(list(Path("demo/simulated_pictures").glob("*.jpg"))) == 120
    assert "simulated_volunteers.csv" in Path("demo/report.html").read_text()
    assert len(Path("demo/all.csv").read_text().splitlines()) == 1 + 847
    assert len(follow("tuning.md")[1]["catalogue"]) > 700
    experts = simulated(120)[1]
    experts.assign(y=400 - experts.y).to_csv("upside_down.csv", index=False)
    follow("doubts.md")
    monkeypatch.setattr(server, "serve", serve_for_a_moment)
    follow("review.md")
    assert Path("catalogue.csv").read_text().splitlines()[0].endswith(",checked")


def test_the_recipes(follow):
    volunteers, experts = simulated(9, classes=2)
    save("birds", (volunteers, with_sites(experts)))
    experts.file_rad.value_counts().to_csv("birds/counts.csv")
    detected(experts).rename(columns={"p": "score"}).to_csv("model.csv", index=False)
    save("boxes", simulated(2, shape="box"))
    save("panel", simulated(2, experts=2))
    save("eggs", drawn_study("ellipse", images=2))
    save("cells", drawn_study("polygon", images=6))
    follow("recipes.md")


def test_the_guide_to_totals(follow):
    volunteers, experts = simulated(120, volunteers=40)
    checked = np.random.default_rng(0).choice(experts.file_rad.unique(), 30, replace=False)
    save("survey", (with_sites(volunteers), experts[experts.file_rad.isin(checked)]))
    follow("totals.md")
    assert f"The true number here is {len(experts)}." in (DOCS / "totals.md").read_text()


def test_the_guide_to_effort(follow):
    save("season", simulated(16, volunteers=24))
    small_study(3, 2)[0].to_csv("week-12.csv", index=False)
    follow("effort.md")
    assert Path("week-12/settled.txt").exists()


@pytest.mark.usefixtures("_mylab")
def test_the_guide_to_one_s_own_algorithm(follow, tmp_path):
    write_study(tmp_path, *simulated(6))
    assert follow("own-algorithm.md")[1]["result"].best["metric"] == "manhattan"
    assert len(Path("catalogue.csv").read_text().splitlines()) > 20


def test_the_guide_to_fleets(follow, fleet, tmp_path, monkeypatch):
    write_study(tmp_path, *simulated(6))
    for name, value in (SHORT_TIMERS | {"CROWDSWEEP_BROKER": fleet.url}).items():
        monkeypatch.setenv(name, value)
    fleet.workers()
    follow("fleet.md")
    assert Path("run/results.csv").exists()


def test_the_guide_to_maps(follow):
    rows = []
    for subject, (site, left) in enumerate([("north", 0), ("north", 15), ("south", 900), ("south", 915)], 700):
        bounds = [545000 + left, 2889000, 545020 + left, 2889020]
        fields = json.dumps({subject: {"site": site, "crs": 32617, "bounds": bounds}})
        sizes = json.dumps({"subject_dimensions": [{"naturalWidth": 1000, "naturalHeight": 1000}]})
        shared_bird = 50 if subject % 2 else 800
        for user in range(3):
            marks = point(shared_bird + user, 500), point(400, 200 + user)
            rows.append(
                row(*marks, user=f"simulated_{user}", subject=str(subject), subject_data=fields, metadata=sizes)
            )
    write_export(Path("classifications.csv"), rows)
    Path("plots.csv").write_text(*blocks("maps.md", "csv"))
    peaks = [("morning", 300, 100), ("morning", 1000, 200), ("noon", 100, 200)]
    lines = [f"{name},{x + user - 1},{y},u{user}\n" for name, x, y in peaks for user in range(3)]
    Path("peaks.csv").write_text("".join(["file_rad,x,y,user\n", *lines]))
    follow("maps.md")
    clouds = pd.read_csv("clouds.csv")[["scene_x", "scene_y"]].round(2)
    assert clouds.to_numpy().tolist() == [[7, 60], [9.33, 40]]


def test_the_readme_s_commands_have_real_options(cli):
    own = [words for program, *words in commands("../README.md") if program == "crowdsweep"]
    assert len(own) > 5
    for words in own:
        cli(*words, "--help")
    cli(*own[0], "--no-such-option", "--help", status=2)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_links_lead_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]
