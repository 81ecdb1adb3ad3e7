import hashlib
import json
import math

import numpy as np
import pandas as pd
import pytest

import crowdsweep
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.study import read_volunteers
from crowdsweep_common.clustering import consensus_learning as learning
from crowdsweep_common.clustering.consensus_grouping import Grouping, Rule
from tests.support.accuracy import TRIALS
from tests.support.studies import journal_lines, needs_shared, simulated, table, tables_of, write_study

both_engines = pytest.mark.parametrize("engine", ["fast", "sklearn"])


def consensus(volunteers, **options):
    return crowdsweep.apply(volunteers, algorithm="consensus", **options)


def marks_of(volunteers, **options):
    return read_volunteers(volunteers, ReadOptions(**options)).by_image()


def groups_of(engine, radius, *clicks):
    """Each click is an x and a user."""
    volunteers = table(a=[(x, 0, user) for x, user in clicks])
    return consensus(volunteers, radius=radius, skill=0, min_share=0, engine=engine, returns="labels").cluster.tolist()


def crowd(volunteers=6, images=10):
    """Everyone clicks the same six objects, up to two pixels off. It uses no random numbers, which NumPy may change."""
    rows = [
        (image, 100 * place + (3 * user + image + place) % 5, 50 + (user + 2 * image + place * place) % 5, f"u{user}")
        for image in range(images)
        for user in range(volunteers)
        for place in range(6)
    ]
    return pd.DataFrame(rows, columns=["file_rad", "x", "y", "user"])


@both_engines
def test_someone_who_clicked_both_says_they_are_two_objects(engine):
    assert groups_of(engine, 10, (0, "a"), (3, "a"), (1, "b"), (4, "b")) == [0, 1, 0, 1]
    assert groups_of(engine, 10, (0, "a"), (3, "c"), (1, "b"), (4, "d")) == [0, 0, 0, 0]


@both_engines
@pytest.mark.parametrize(("shared", "objects"), [(3, 1), (4, 2)])
def test_double_clicks_are_forgiven_up_to_30_percent(engine, shared, objects):
    clicks = [(0, user) for user in range(10)] + [(1, user) for user in range(10 - shared, 22)]
    assert len(set(groups_of(engine, 5, *clicks))) == objects


@both_engines
def test_the_cheapest_merge_comes_first_and_the_radius_is_between_means(engine):
    # Joining the three at 0 would cost 16 * 3/4, and joining the one at 8.5 costs 20.25 * 1/2.
    assert groups_of(engine, 5, (0, "a"), (0, "b"), (0, "c"), (4, "d"), (8.5, "e")) == [0, 0, 0, 1, 1]
    assert groups_of(engine, 5, (10, "a"), (5, "b"), (0, "c")) == [0, 1, 1]  # A tie goes to the left.


@pytest.mark.slow
@pytest.mark.parametrize(("shape", "extents"), [("point", []), ("box", ["width", "height"]), ("circle", ["r"])])
def test_the_kernel_gives_the_plain_labels(shape, extents):
    random = np.random.default_rng(0)
    for trial in range(40):
        size, side = random.integers(1, 200), random.choice([3, 12, 200])
        columns = {name: random.uniform(-side, side, size) for name in "xy"}
        columns |= {name: random.lognormal(1.5, random.choice([0.1, 1]), size) + 1 for name in extents}
        frame = pd.DataFrame(columns).round(0 if trial % 2 else 9)  # Whole pixels tie.
        frame.loc[0, "x"] = random.choice([0, 1e14])
        frame = frame.assign(file_rad=random.integers(3, size=size), user=random.integers(1 + trial**2, size=size))
        marks = marks_of(frame, shape=shape)
        radius, weight = random.choice([0.3, 0.7, 0.999] if extents else [1, 5, 1e4]), random.choice([1, 0.1, 1.5])
        rule = Rule(radius, radius * random.choice([0, 0.2]), weight)
        plain, compiled = (Grouping(marks, 1e-6, each).labels(rule) for each in (False, True))
        assert plain.tolist() == compiled.tolist(), trial


@pytest.mark.slow
@pytest.mark.parametrize(
    ("design", "options"),
    [
        ({"spammers": 3, "experts": 2}, {"radius": 30, "shape_weight": "1,1.4"}),
        ({"shape": "box", "classes": 2}, {"radius": 0.6, "shape": "box", "class_column": "class"}),
        (
            {"shape": "circle", "classes": 2, "spammers": 3},
            {"radius": 0.7, "shape": "circle", "class_column": "class", "classes": "separate"},
        ),
    ],
)
def test_both_engines_learn_and_score_the_same(tmp_path, design, options):
    study, results = simulated(3, volunteers=12, **design), []
    for engine, jobs in (("fast", 3), ("sklearn", 1)):
        out, grid = tmp_path / engine, {"min_share": "0.2,0.4"} | options
        result = crowdsweep.sweep(
            *study, algorithm="consensus", engine=engine, jobs=jobs, out=out, report=False, **grid
        )
        results.append((result.manifest.study_hash, tables_of(out)))
    assert results[0] == results[1]
    assert result.all.F1.max() > 0.6


def test_what_is_learned_has_the_same_bits_on_any_machine():
    learned = learning.learn(marks_of(crowd().iloc[np.arange(360) % 7 != 0]), compiled=True)
    digest = hashlib.sha256(b"".join(array.tobytes() for array in learned.arrays().values()))
    assert digest.hexdigest()[:16] == "248ee9794e7d67b9"


def test_weights_follow_from_the_rates_of_marking():
    # Four likely groups, of which d misses two, and two lone marks of d's. The crowd's rates are these.
    hit, stray = 14.25 / 17, 2.25 / 9
    clicks = [(x, 0, user) for x in (0, 100, 200, 300) for user in "abc"] + [(x, 0, "d") for x in (0, 100, 1000, 2001)]
    rows = consensus(table(a=clicks), returns="skills").set_index("user")
    for user, hits, strays in (("a", 4, 0), ("d", 2, 2)):
        a, b = (hits + 10 * hit) / 14, (strays + 10 * stray) / 12
        expected = [1, 4, round(math.log(a / (1 - a) * (1 - b) / b), 3), a, b]
        assert rows.loc[user, ["images", "marks", "weight", "hit_rate", "stray_rate"]].tolist() == pytest.approx(
            expected, abs=1e-6
        )
    shares = consensus(table(a=clicks), min_share=0).share
    lone = 2 / 3 * rows.weight.d
    assert shares[[0, 4]].tolist() == pytest.approx([1, lone / (lone + 3 * rows.weight.a)])


def test_a_steady_offset_is_found_and_corrected_and_a_shaky_hand_counts_less():
    steady, erring = crowd(), crowd()
    erring.loc[erring.user == "u1", "x"] += 5
    erring.loc[erring.user == "u2", "y"] += np.resize([-6, 6], 60)
    rows = consensus(erring, returns="skills").set_index("user")
    assert rows.offset_x.u1 - rows.offset_x.u0 == pytest.approx(5, abs=0.6)
    assert rows.precision.idxmin() == "u2"
    assert rows.precision.u1 == pytest.approx(rows.precision.u3, rel=0.3)
    plain, weighted = ((consensus(erring, skill=skill).y - consensus(steady).y).abs().mean() for skill in (0, 1))
    assert weighted < 0.6 * plain


@pytest.mark.parametrize(("shape", "extent"), [("box", "width"), ("circle", "r")])
def test_someone_who_draws_too_large_is_corrected(shape, extent):
    marks = crowd().assign(width=40.0, height=40.0, r=20.0)
    marks.loc[marks.user == "u1", extent] *= 1.3
    offsets = consensus(marks, shape=shape, returns="skills").set_index("user")[f"offset_{extent}"]
    assert offsets.u1 - offsets.u0 == pytest.approx(0.3, abs=0.05)
    alone = pd.concat([marks, marks[marks.user == "u1"].head(1).assign(file_rad="alone")])
    assert consensus(alone, shape=shape)[extent].iloc[-1] == pytest.approx(marks[extent][0], rel=0.07)


@pytest.mark.slow
def test_spammers_get_the_lowest_weights_and_the_score_hardly_moves(cli, tmp_path):
    volunteers, experts = simulated(40, volunteers=30, spammers=8)
    files = write_study(tmp_path, volunteers, experts)
    setting = "--algorithm", "consensus", "--out", tmp_path / "c.csv"
    assert "by 8 of 30: " in cli("apply", files[0], *setting, "--skills", tmp_path / "skills.csv").err
    rows = pd.read_csv(tmp_path / "skills.csv")
    assert set(rows.nsmallest(8, "weight").user) == set(rows.user[rows.careless]) == set(range(1, 9))
    with_them, without = (
        crowdsweep.evaluate(marks, experts, algorithm="consensus").F1.mean()
        for marks in (volunteers, volunteers[volunteers.user > 8])
    )
    assert with_them == pytest.approx(without, abs=0.015)
    assert without > 0.85


def test_skill_0_leaves_nobody_out_and_does_not_say_so(cli, tmp_path):
    files = write_study(tmp_path, *simulated(10, volunteers=12, spammers=3))
    for skill in (0, 1):
        said = cli("apply", files[0], "--algorithm", "consensus", "--skill", skill, "--out", tmp_path / "c.csv").err
        assert ("careless" in said) == skill


def test_being_an_image_s_only_viewer_is_not_held_against_anyone():
    alone = crowd(1, 30).assign(file_rad=lambda marks: marks.file_rad + 100)
    counts = consensus(pd.concat([crowd(), alone]), returns="counts")
    assert counts["count"].tolist() == [6] * 40
    assert consensus(pd.concat([crowd(), alone]), returns="skills").weight.nunique() == 1


@pytest.mark.parametrize("shape", ["point", "box"])
@pytest.mark.parametrize("factor", [1e-6, 1000])
def test_the_unit_changes_nothing_even_where_whole_pixels_tie(shape, factor):
    marks = simulated(6, shape=shape, volunteers=25, spammers=3)[0]
    lengths = marks.columns.drop(["file_rad", "user"])
    marks[lengths] = (marks[lengths] / 5).round()
    scaled = marks.assign(**marks[lengths] * factor)
    for skill in (0, 1):
        first, second = (consensus(each, shape=shape, skill=skill, returns="labels") for each in (marks, scaled))
        assert first.cluster.equals(second.cluster)
    first, second = (consensus(each, shape=shape) for each in (marks, scaled))
    assert first.share.equals(second.share)
    np.testing.assert_allclose(first[lengths] * factor, second[lengths], rtol=1e-9, atol=1e-9 * factor)


def test_volunteers_who_click_the_very_same_pixel_have_a_scale_of_one_pixel():
    clicks = [(x, 7, user) for x in (0, 50, 90) for user in "abcd"] + [(91, 7, "e")]
    assert learning.learn(marks_of(table(a=clicks)), compiled=True).scale == 1
    assert consensus(table(a=clicks)).marks.tolist() == [4, 4, 5]
    assert consensus(table(a=[(0, 0, "a"), (0, 0, "b")], b=[(None, None, "a")])).marks.tolist() == [2]


def test_apply_needs_no_setting_and_says_what_it_chose(cli, tmp_path):
    crowd().to_csv(tmp_path / "marks.csv", index=False)
    said = cli("apply", tmp_path / "marks.csv", "--algorithm", "consensus", "--out", tmp_path / "c.csv").err
    assert "consensus, radius=11, min_share=0.38, skill=1, shape_weight=1.0" in said
    assert json.loads((tmp_path / "c.csv.json").read_text())["settings"]["radius"] == 11
    assert pd.read_csv(tmp_path / "c.csv").volunteers.tolist() == [6] * 60


def test_a_sweep_learns_from_every_image_and_from_no_expert_so_that_apply_agrees(out):
    volunteers, experts = simulated(8, volunteers=25, spammers=3)
    experts = experts[experts.file_rad < "simulated_00005"]
    options = {"algorithm": "consensus", "out": out, "report": False, "skill": 1}
    crowdsweep.sweep(volunteers, experts, min_share=0.3, **options)
    result = crowdsweep.sweep(volunteers, experts, **options)
    assert list(result.pareto)[2:] == ["radius", "min_share", "skill", "shape_weight"]
    assert journal_lines(out) == len(result.all) == 48
    catalogue = crowdsweep.apply(volunteers, from_sweep=out)
    rows = crowdsweep.evaluate(catalogue[["file_rad", "x", "y"]], experts, min_samples=1, epsilon=1e-6)
    assert rows.F1.mean() == pytest.approx(result.all.F1.max(), abs=1e-12)


def test_skills_do_not_depend_on_the_algorithm():
    assert crowdsweep.apply(crowd(), min_samples=3, epsilon=3, returns="skills").equals(
        consensus(crowd(), returns="skills")
    )


def test_marks_without_users_are_refused(tmp_path):
    marks = table(a=[0, 1])
    cause = "2 of 2 marks have no user"
    with pytest.raises(crowdsweep.InputError, match=f"{cause}.*DBSCAN"):
        crowdsweep.sweep(marks, table(a=[0]), algorithm="consensus")
    with pytest.raises(crowdsweep.InputError, match=f"--skills .*{cause}"):
        crowdsweep.apply(marks, min_samples=1, epsilon=1, out=tmp_path / "c.csv", skills=tmp_path / "s.csv")
    assert not list(tmp_path.iterdir())


def test_dbscan_s_sweep_suggests_consensus_where_it_would_work():
    volunteers, experts = simulated(5)
    for marks, suggested in ((volunteers, True), (volunteers.drop(columns="user"), False)):
        findings = crowdsweep.sweep(marks, experts, min_samples=4, epsilon=12, shape_weight=1).findings
        assert any("--algorithm consensus" in finding.text for finding in findings) == suggested


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize("trial", TRIALS, ids=lambda trial: trial.name)
def test_the_reference_studies_are_as_accurate_as_promised(trial):
    assert trial.held_out(algorithm="consensus") >= trial.to_reach
    assert trial.to_reach_alone is None or trial.without_expert() >= trial.to_reach_alone
