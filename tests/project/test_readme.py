"""The README's commands, as they are written, take a simulated study from its export to its total."""

import asyncio
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
import shapely
from PIL import Image

from crowdsweep.review import server
from crowdsweep_common.shapes.registry import SHAPES
from tests.support.drawings import drawn_study
from tests.support.exports import point, row, write_export
from tests.support.reviews import Client
from tests.support.studies import CHECKOUT, simulated

STUDIES = {
    "point": lambda: simulated(16, volunteers=12),
    "box": lambda: simulated(16, volunteers=12, shape="box", classes=2),
    "polygon": lambda: [table.drop(columns="class") for table in drawn_study("polygon", 16, objects=3, volunteers=5)],
}


def commands():
    section = (CHECKOUT / "README.md").read_text().partition("## The life of a study")[2]
    lines = re.search(r"```sh\n(.*?)```", section, re.S)[1].splitlines()
    return [words[1:] for line in lines if (words := shlex.split(line, comments=True))]


def as_drawn(mark):
    """A row of a table, as the Zooniverse exports it."""
    if "polygon" in mark:
        corners = shapely.from_wkt(mark["polygon"]).exterior.coords[:-1]
        return {"points": [{"x": x, "y": y} for x, y in corners], "closed": True, "tool": 0, "tool_label": "Cell"}
    if "width" not in mark:
        return point(mark["x"], mark["y"])
    sizes = {
        "width": mark["width"],
        "height": mark["height"],
        "tool": int(mark["class"][-1]),
        "tool_label": mark["class"],
    }
    return point(mark["x"] - mark["width"] / 2, mark["y"] - mark["height"] / 2, **sizes)


@pytest.mark.parametrize("shape", STUDIES)
def test_the_life_of_a_study(cli, tmp_path, monkeypatch, shape):
    monkeypatch.chdir(tmp_path)
    volunteers, experts = STUDIES[shape]()
    columns = list(SHAPES[shape].columns)
    looks = volunteers.groupby(["file_rad", "user"], sort=False)
    rows = [
        row(*map(as_drawn, own.dropna(subset=columns).to_dict("records")), user=f"u{user}", subject=image)
        for (image, user), own in looks
    ]
    write_export(Path("classifications.csv"), rows)
    Path("pictures").mkdir()
    for image in volunteers.file_rad.unique():
        Image.new("L", (1300, 500)).save(f"pictures/{image}.png")

    def mark_twelve_images(address, names):
        ask = Client(address)
        for place in range(12):
            shown = ask(f"marking/{place}")
            assert shown["objects"] == []
            own = experts[experts.file_rad == names[shown["image"]]]
            objects = [
                {"figure": [mark[name] for name in columns], "class": mark.get("class", "")}
                for mark in own.to_dict("records")
            ]
            ask(f"marking/{place}", {"revision": 0, "objects": objects, "signedOff": objects})

    async def serve_an_expert(session, listener, announce, serve=server.serve):
        address = asyncio.Future()
        serving = asyncio.create_task(serve(session, listener, address.set_result))
        await asyncio.to_thread(mark_twelve_images, await address, session.names)
        serving.cancel()
        await asyncio.wait([serving])

    monkeypatch.setattr(server, "serve", serve_an_expert)
    assert {"--algorithm", "--shape", "--auto", "--blind"}.isdisjoint(word for words in commands() for word in words)
    said = {words[0]: cli(*words) for words in commands()}

    catalogue = pd.read_csv("catalogue.csv")
    assert list(catalogue)[2 : 2 + len(columns)] == columns
    assert ("class" in catalogue) == (shape == "box")
    assert len(catalogue) == pytest.approx(len(experts), rel=0.15)
    low, high = map(int, re.search(r"95% interval (\d+) to (\d+)", said["total"].out).groups())
    assert low <= len(experts) <= high
    assert Path("effort/settled.txt").exists()
