"""--vote, --image-vote and --field."""

import io
import json

import pandas as pd
import pytest

import crowdsweep
from crowdsweep import InputError
from tests.support.studies import simulated

# ann marks the first object twice, with two answers. Nobody answers for the second, and dee and eve mark nothing.
MARKS = """file_rad,x,y,user,sex,light,Site,lat
b,40,40,ann,f,day,=North,-1.5
a,,,eve,,,,
b,41,40,ann,m,day,,-1.5
b,40,41,bo,m,night,=North,
b,41,41,cy,NA,,=North,-1.5
b,,,dee,f,night,=North,-1.5
b,90,90,bo,,night,=North,-1.5
"""
SETTING = {"min_samples": 1, "epsilon": 5}


def marks(text=MARKS):
    return pd.read_csv(io.StringIO(text))


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_votes_and_fields_reach_the_catalogue_and_the_counts(cli, tmp_path, suffix):
    source, catalogue, counts = tmp_path / f"marks{suffix}", tmp_path / "c.csv", tmp_path / "n.csv"
    source.write_text(MARKS) if suffix == ".csv" else marks().to_parquet(source)
    options = "--vote", "sex", "--image-vote", "light", "--field", "site", "--field", "lat"
    cli("apply", source, "--min-samples", 1, "--epsilon", 5, "--out", catalogue, "--counts", counts, *options)
    assert [line.split(",")[9:] for line in catalogue.read_text().splitlines()] == [
        ["site", "lat", "sex", "sex_share"],
        ["'=North", "-1.5", "m", "0.75"],
        ["'=North", "-1.5", "", ""],
    ]
    assert counts.read_text().splitlines() == [
        "file_rad,viewers,count,site,lat,light,light_share",
        "a,1,0,,,,",
        f"b,4,2,'=North,-1.5,night,{2 / 3}",
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("shape", "algorithm"), [("box", "consensus"), ("point", "hdbscan")])
def test_a_vote_on_a_copy_of_the_classes_gives_the_classes(shape, algorithm):
    volunteers = simulated(3, shape=shape, classes=3)[0].assign(copy=lambda table: table["class"])
    setting = {"min_cluster_size": 3, "min_samples": 2} if algorithm == "hdbscan" else {}
    found = crowdsweep.apply(volunteers, shape=shape, algorithm=algorithm, class_column="class", vote="copy", **setting)
    assert found["class"].nunique() == 3
    assert found[["copy", "copy_share"]].to_numpy().tolist() == found[["class", "class_share"]].to_numpy().tolist()


def test_a_name_that_is_taken_displaces_nothing(tmp_path):
    renamed = marks().rename(columns={"sex": "confidence", "lat": "marks"})
    options = {"vote": "confidence", "field": "marks", "format": "coco", "out": tmp_path / "c.json"}
    assert crowdsweep.apply(renamed, **SETTING, **options).marks.tolist() == [4, 1]
    first, second = json.loads((tmp_path / "c.json").read_text())["annotations"]
    assert (first["score"], first["attributes"]["confidence_"], first["attributes"]["marks_"]) == (0.75, "m", "-1.5")
    assert second["attributes"]["confidence_share"] is None


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"field": "light"}, "'b' has both 'day' and 'night'"),
        ({"vote": "age"}, "has no column 'age'.*'sex'"),
        ({"image_vote": "light"}, "needs --counts"),
    ],
)
def test_a_column_that_cannot_be_used(options, cause):
    with pytest.raises(InputError, match=cause):
        crowdsweep.apply(marks(), **SETTING, **options)


def test_without_users_each_mark_votes_but_no_viewer_can():
    nameless = marks().drop(columns="user")
    assert crowdsweep.apply(nameless, **SETTING, vote="sex").sex_share[0] == 2 / 3
    with pytest.raises(InputError, match="needs a user"):
        crowdsweep.apply(nameless, **SETTING, image_vote="light", returns="counts")


def test_an_object_that_an_expert_added_has_its_images_field_and_no_votes():
    verdicts = pd.DataFrame({"file_rad": "b", "x": [40, 200], "y": 40, "verdict": ["no", "yes"]})
    found = crowdsweep.apply(marks(), **SETTING, corrections=verdicts, vote="light", field="lat")
    assert found[["x", "lat", "light"]].to_numpy().tolist() == [[90, "-1.5", "night"], [200, "-1.5", ""]]
