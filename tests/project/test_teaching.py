"""The command line leads from one step to the next, and says loudly when a catalogue is nonsense."""

import json
import re
import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import crowdsweep
from crowdsweep_common.clustering.registry import ALGORITHMS
from tests.support.exports import rows_of, write_export
from tests.support.studies import CHECKOUT, simulated, table


def suggested(outcome):
    program, *words = shlex.split(outcome.err.splitlines()[-1])
    assert program == "crowdsweep"
    return words


def test_help_lists_a_study_s_steps_in_order(cli):
    listed = re.findall(r"^\W+([a-z]+)  ", cli("--help").out.partition("step by step")[2], re.M)
    assert listed[:6] == ["extract", "apply", "review", "total", "effort", "sweep"]


def test_each_command_names_a_next_one_that_runs(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words, steps = ["extract", write_export(tmp_path / "an export.csv", rows_of(*simulated())), "--list"], []
    for _ in range(4):
        words = suggested(outcome := cli(*words))
        steps.append(words[0])
    assert steps == ["extract", "sweep", "apply", "review"]
    assert re.match(r"Wrote \d+ objects", outcome.out)
    assert words[2:4] == ["--from", "run"]
    corrected = suggested(cli("apply", *words[1:4], "--out", "c.csv", "--doubtful", "d.csv", "--purity", 0.5))
    assert "--purity 0.5" in " ".join(corrected)
    assert suggested(cli(*corrected))[::2] == ["total", "EXPERTS", "run", "d.csv"]


def test_next_week_s_command_keeps_the_numbers_and_the_corrections(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    extract = "extract", write_export(tmp_path / "export.csv", rows_of(*simulated())), "--out", "marks"
    evaluate = "evaluate", "marks/volunteers.csv", "marks/experts.csv"
    cli(*extract)
    first = suggested(cli(*evaluate))
    assert "--previous" not in first
    cli(*first)
    pd.read_csv("catalogue.csv")[:1].assign(verdict="no").to_csv("verdicts.csv", index=False)
    cli(*first, "--corrections", "verdicts.csv")
    assert (
        " ".join(suggested(cli(*evaluate))[2:]) == "--previous catalogue.csv --corrections REVIEW --out catalogue.csv"
    )
    assert "catalogue.csv had an expert's corrections" in cli(*first).err


def test_a_review_s_signed_off_images_are_handed_to_total(cli, tmp_path):
    review, marks = CHECKOUT / "tests" / "stored_folders" / "review_1", tmp_path / "marks.csv"
    table(a=[10, 30, 50], b=[5]).assign(**{"class": "gull"}).to_csv(marks, index=False)
    setting = "--algorithm", "given", "--class-column", "class", "--corrections", review
    words = suggested(cli("apply", marks, *setting, "--out", tmp_path / "c.csv"))
    assert words[:3] == ["total", str(marks), str(review / "experts.csv")]
    assert "On all 2 images" in cli(*words).out


def test_evaluate_hands_its_setting_to_apply(cli, study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    setting = "--min-samples", 3, "--epsilon", 9, "--shift", "-1,0", "--skip-bad-rows"
    cli(*suggested(cli("evaluate", *study, *setting, "--max-distance", 20)))
    record = json.loads((tmp_path / "catalogue.csv.json").read_text())
    assert (record["settings"]["epsilon"], record["reading"]["shift"], record["doubts"]) == (9, [-1, 0], [])


def test_a_catalogue_that_is_scored_is_not_sent_to_be_made_again(cli, study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("apply", study[0], "--out", "catalogue.csv")
    said = cli(*suggested(cli("evaluate", "catalogue.csv", study[1], "--max-distance", 20))).err
    assert "Next, look at the false and the missed objects in matches.csv" in said
    assert (tmp_path / "matches.csv").exists()


def test_a_sweep_that_nothing_passes_does_not_lead_to_apply(cli, small_sweep):
    last_line = cli(*small_sweep, "--min-f1", 1).err.splitlines()[-1]
    assert last_line.startswith("Next, look at the worst images")


def test_consensus_is_suggested_after_any_other_algorithm_that_merges(study, monkeypatch):
    monkeypatch.setitem(ALGORITHMS, "other", replace(ALGORITHMS["dbscan"], name="other"))

    def suggests_it(**options):
        return any("try --algorithm consensus" in each.text for each in crowdsweep.sweep(*study, **options).findings)

    assert suggests_it(algorithm="other", min_samples=4, epsilon=12, shape_weight=1)
    assert not suggests_it(algorithm="consensus", min_share=0.3, radius=30, skill=1)


def mostly_empty():
    """Simulated: 10 viewers on each of 100 images, of which 5 have an object, and a stray mark on every other one."""
    random, rows = np.random.default_rng(0), []
    for image in range(100):
        for turn, user in enumerate(random.choice(40, 10, replace=False)):
            stray = random.uniform(0, 1000, 2) if turn == 0 and image % 2 else (np.nan, np.nan)
            rows.append((image, *(random.normal(500, 3, 2) if image < 5 else stray), user))
    return pd.DataFrame(rows, columns=["file_rad", "x", "y", "user"])


def test_a_table_that_has_lost_its_idle_viewers_gives_no_catalogue(cli, tmp_path):
    command = "apply", tmp_path / "marks.csv", "--out", tmp_path / "c.csv"
    mostly_empty().to_csv(command[1], index=False)
    whole = cli(*command)
    assert (whole.out.split()[1], "Warning" in whole.err) == ("5", False)

    mostly_empty().dropna().assign(seen=10).to_csv(command[1], index=False)
    assert "48 of the 53 objects are one person's alone" in cli(*command, status=2).err
    assert cli(*command, "--viewers-column", "seen").out.split()[1] == "5"
    said = cli(*command, "--despite-doubts").err
    assert "!!!\nDoubt: 48 of the 53" in said
    assert said.splitlines()[-1].startswith("Warning: Do not use this result")

    counts = pd.DataFrame({"file_rad": range(5), "n": 1})
    with pytest.raises(crowdsweep.InputError, match="one person's alone"):
        crowdsweep.total(command[1], counts, count_column="n")


@pytest.mark.parametrize(
    ("setting", "doubt"),
    [
        ({"min_samples": 1, "epsilon": 0.1}, "one person's alone"),
        ({"min_samples": 3, "epsilon": 0.01}, "None of the"),
        ({"min_samples": 3, "epsilon": 900}, "neighbours have probably merged"),
        ({"min_samples": 4, "epsilon": 12}, None),
        ({"algorithm": "given"}, None),
    ],
)
def test_a_setting_that_makes_nonsense_is_doubted(study, caplog, setting, doubt):
    crowdsweep.apply(study[0], **setting)
    doubts = [record.message for record in caplog.records if getattr(record, "severity", None) == "doubt"]
    assert [doubt in text for text in doubts] == [True] * bool(doubt)


@pytest.mark.parametrize("agree", [True, False])
def test_objects_made_of_clicks_at_random_are_doubted(caplog, agree):
    image, user, thing = np.indices((8, 10, 6)).reshape(3, -1)
    random = np.random.default_rng(0)
    x, y = random.uniform(0, 1000, (2, 8, 10, 6))[:, image, user * (not agree), thing] + random.normal(0, 5, (2, 480))
    crowdsweep.apply(pd.DataFrame({"file_rad": image, "user": user, "x": x, "y": y}), despite_doubts=True)
    assert ("as with clicks at random" in caplog.text) != agree


@pytest.mark.parametrize(("kinds", "warned"), [("aa", False), ("ab", True)])
def test_hdbscan_warns_only_where_an_object_stood_alone(caplog, kinds, warned):
    marks = table(pair=[0, 1, 2, 3, 100, 101, 102, 103]).assign(kind=np.repeat(list(kinds), 4))
    crowdsweep.apply(
        marks, algorithm="hdbscan", min_cluster_size=3, min_samples=2, class_column="kind", classes="separate"
    )
    assert ("--cluster-selection-epsilon" in caplog.text) == warned
