import json

import pandas as pd
import pytest

import crowdsweep
from tests.support.studies import both_engines, detected, simulated, table, tables_of, write_study

SCORED = {"algorithm": "given", "score_column": "p"}


@both_engines
def test_each_mark_is_an_object_unless_its_score_is_too_low(engine):
    marks = table(a=[0, 0, 1], b=[], c=[5]).assign(p=[-1.5, 2, 0.25, None, -3])
    assert crowdsweep.apply(marks, algorithm="given", engine=engine).x.tolist() == [0, 0, 1, 5]
    assert crowdsweep.apply(marks, **SCORED, engine=engine).score.tolist() == [-1.5, 2, 0.25, -3]
    assert crowdsweep.apply(marks, **SCORED, min_score=0.25, returns="labels").cluster.tolist() == [-1, 0, 1, -1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"algorithm": "given", "min_score": 0.5}, "--min-score needs --score-column"),
        ({"algorithm": "consensus", "score_column": "p"}, "--score-column .* --algorithm given"),
        (SCORED | {"score_column": "q"}, "no column 'q'"),
        (SCORED, "row 2, column 'p': '' is blank, where the mark's score"),
    ],
)
def test_what_cannot_be_scored_is_named(options, cause):
    with pytest.raises(crowdsweep.InputError, match=cause):
        crowdsweep.apply(table(a=[0, 1]).assign(p=[1, None]), **options)


def test_the_crowd_or_our_model_is_one_command(cli, tmp_path):
    volunteers, experts = simulated(images=20)
    model, reference = write_study(tmp_path, detected(experts), experts)
    folders = [tmp_path / name for name in ("crowd", "cut", "uncut")]
    cli("sweep", model, reference, "--out", folders[1], "--algorithm", "given", "--score-column", "p")
    crowdsweep.sweep(volunteers, experts, out=folders[0], report=False, min_samples=4, epsilon=12, shape_weight=1)
    cli("sweep", model, reference, "--out", folders[2], "--algorithm", "given")
    assert pd.read_csv(folders[2] / "all.csv")[["precision", "recall"]].to_numpy().tolist() == [[0.5, 1]]
    assert [row["folder"] for row in json.loads(cli("rank", *folders, "--json").out)] == list(map(str, folders))

    best = crowdsweep.load(folders[1])
    assert 0.35 < best.best["min_score"] < 0.65
    assert best.validation["doubts"] == []
    kept = crowdsweep.apply(model, from_sweep=folders[1], confidence=True).sort_values("score")
    assert len(kept) == (detected(experts).p >= best.best["min_score"]).sum()
    assert kept.confidence.is_monotonic_increasing
    assert kept.confidence.nunique() > 10


def test_a_detectors_coco_results_are_scored_against_the_experts_file(tmp_path):
    images = [{"id": number, "file_name": f"{number}.png"} for number in (7, 8, 9)]
    boxes = [{"image_id": number, "category_id": 3, "bbox": [0, 0, 9, 9]} for number in (7, 8)]
    truth = {"images": images, "annotations": boxes, "categories": [{"id": 3, "name": "gull"}]}
    found = [boxes[0] | {"score": 0.9}, boxes[0] | {"score": 0.2, "image_id": 9}]
    for name, content in ("truth", truth), ("found", found):
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    options = SCORED | {"score_column": "score", "shape": "box", "class_column": "class", "min_score": "0.1,0.5"}
    scores = crowdsweep.sweep(tmp_path / "found.json", tmp_path / "truth.json", **options).all
    assert scores[["min_score", "precision", "recall"]].to_numpy().tolist() == [[0.1, 0.5, 0.5], [0.5, 1, 0.5]]


def test_other_scores_are_another_study(out):
    _, experts = simulated(images=3)
    crowdsweep.sweep(detected(experts), experts, out=out, report=False, **SCORED)
    with pytest.raises(crowdsweep.InputError, match="other data"):
        crowdsweep.sweep(detected(experts).eval("p = 1 - p"), experts, out=out, report=False, **SCORED)


@pytest.mark.parametrize("options", [SCORED, {"algorithm": "given"}])
def test_a_fleet_gives_the_same_tables(fleet, tmp_path, options):
    _, experts = simulated(images=6)
    fleet.workers(1)
    for name, broker in ("here", None), ("there", fleet.url):
        crowdsweep.sweep(detected(experts), experts, out=tmp_path / name, report=False, broker=broker, **options)
    assert tables_of(tmp_path / "there") == tables_of(tmp_path / "here")
