import json

import numpy as np
import pytest
from sklearn import metrics


def label_file(path, labels):
    path.write_text("id,cluster\n" + "".join(f"{i},{label}\n" for i, label in enumerate(labels)))
    return path


def test_the_figures_with_the_first_as_reference(cli, tmp_path):
    files = label_file(tmp_path / "a.csv", "aaabbb"), label_file(tmp_path / "b.csv", [0, 0, -1, "noise", -1, 1])
    figures = json.loads(cli("compare", *files, "--json", "--noise-special", "--beta", 2).out)
    expected = {
        "in_both": 8,
        "in_first": 10,
        "in_second": 0,
        "precision": 1,
        "recall": 8 / 18,
        "F": 0.5,
        "jaccard": 8 / 18,
    }
    assert figures.items() >= expected.items()
    assert "Pair F:                   0.4\n" in cli("compare", *files, "--no-self-pairs").out


@pytest.mark.parametrize(
    ("first", "second"),
    [np.random.default_rng(0).integers(-1, 5, (2, 80)), ([0], [1]), ([0, 1, 2], [2, 1, 0]), ([0, 0, 0], [0, 1, 2])],
)
def test_partition_indices_are_scikit_learn_s(cli, tmp_path, first, second):
    files = label_file(tmp_path / "a.csv", first), label_file(tmp_path / "b.csv", second)
    figures = json.loads(cli("compare", *files, "--json", "--noise-special").out)
    for name in ("rand", "adjusted_rand", "fowlkes_mallows"):
        assert figures[name] == pytest.approx(getattr(metrics, f"{name}_score")(first, second), abs=1e-15)


def test_noise_as_programs_write_it(cli, tmp_path):
    file = label_file(tmp_path / "a.csv", ["-1", "\u22121", "-1.00", "-1.000000E+00", "Noise"] * 2 + ["-10"] * 2)
    assert json.loads(cli("compare", file, file, "--json", "--noise-special").out)["in_both"] == 10 + 4


def test_a_hierarchy_in_json_against_an_overlapping_table(cli, tmp_path):
    (tmp_path / "a.json").write_text('[{"members": [1]}, {"members": [2, 3], "parents": [0]}]')
    (tmp_path / "b.csv").write_text("ID;Cluster\n1;p\n2;p\n2;q\n9;q\n")
    outcome = cli("compare", tmp_path / "a.json", tmp_path / "b.csv", "--json", "--hierarchical-special")
    figures = json.loads(outcome.out)
    assert (figures["in_both"], figures["in_first"], figures["in_second"]) == (3, 4, 5)
    assert "rand" not in figures
    assert "cover different objects: 1 only in" in outcome.err


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "id,cluster\n1,\n", "line 2, column 'cluster'"),
        ("a.csv", "id,cluster\n1,#N/A\n", "missing label"),
        ("a.csv", "id,label\n1,1\n", "no column 'cluster'"),
        ("a.json", "[{", "not valid JSON"),
        ("a.json", '{"members": [1]}', "list of clusters"),
        ("a.json", '[{"members": [1], "parent": 0}]', "'parent'"),
        ("a.json", '[{"members": [1], "parents": [3]}]', "unknown parent"),
    ],
)
def test_bad_files(cli, tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    assert cause in cli("compare", tmp_path / name, tmp_path / name, status=2).err
