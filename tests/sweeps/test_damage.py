"""What is damaged or unreadable gets one message, and never a wrong number."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import crowdsweep
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.study import read_study
from crowdsweep_common.clustering.registry import ALGORITHMS
from crowdsweep_common.evaluator import Evaluator, ObjectFinder
from crowdsweep_common.study.codec import DamagedStudyError, decode_study, encode_study, hash_study
from tests.support.studies import contents, journal_lines, table, tables_of


def test_a_torn_or_damaged_journal_line_is_done_again(cli, small_sweep, out, undisturbed):
    cli(*small_sweep)
    lines = (out / "journal.jsonl").read_bytes().splitlines(keepends=True)
    (out / "journal.jsonl").write_bytes(b"".join([*lines[:9], b"\0\0\xff\n", *lines[10:30], lines[30][:-40]]))
    assert "29 of 60" in cli(*small_sweep).err
    assert tables_of(out) == undisturbed
    assert "60 of 60" in cli("collect", out).err


def test_a_repeated_journal_line_counts_once(cli, small_sweep, out, undisturbed):
    cli(*small_sweep)
    lines = (out / "journal.jsonl").read_bytes().splitlines(keepends=True)
    (out / "journal.jsonl").write_bytes(b"".join(lines[:30] + lines[28:30]))
    assert "30 of 60" in cli(*small_sweep).err
    assert tables_of(out) == undisturbed


@pytest.mark.parametrize(("pattern", "remains"), [(rb'("images":\[1)2', rb"\1"), (rb'("epsilon":1)0', rb"\g<1>2")])
def test_a_line_that_is_still_json_with_a_wrong_digit_is_done_again(
    cli, small_sweep, out, undisturbed, pattern, remains
):
    cli(*small_sweep)
    journal = out / "journal.jsonl"
    journal.write_bytes(re.sub(pattern, remains, journal.read_bytes(), count=1))
    assert len(crowdsweep.load(out).all) == 60
    assert "damaged lines in the journal: 1." in cli("collect", out).err
    assert tables_of(out) == undisturbed


def test_a_flipped_bit_anywhere_in_a_snapshot_is_noticed_or_harmless():
    study = read_study(table(a=[(0, 0, "u"), (1, 0, "v")]), table(a=[0]), ReadOptions())
    stored, study_hash, noticed = encode_study(study), hash_study(study), 0
    for bit in np.random.default_rng(0).integers(8 * len(stored), size=150):
        flipped = bytearray(stored)
        flipped[bit // 8] ^= 1 << bit % 8
        try:
            assert encode_study(decode_study(bytes(flipped), study_hash)) == stored
        except DamagedStudyError:
            noticed += 1
    assert noticed > 75


def test_a_damaged_snapshot_is_named_and_restored(cli, small_sweep, out):
    cli(*small_sweep)
    stored = bytearray((out / "study.npz").read_bytes())
    stored[stored.rindex(b"PK\1\2") + 10] ^= 1  # The archive now names an unknown compression.
    (out / "study.npz").write_bytes(stored)
    assert "study.npz cannot be used" in cli("report", out, status=2).err
    cli(*small_sweep)
    cli("report", out)


def test_damaged_statistics_are_worked_out_again(cli, small_sweep, out):
    cli(*small_sweep)
    before = contents(out)
    (out / "statistics.json").write_bytes(before["statistics.json"].replace(b'"held_out":0.', b'"held_out":9.'))
    cli("collect", out)
    assert contents(out) == before


def test_an_unreadable_journal_or_folder_of_pictures_is_named(cli, small_sweep, out, tmp_path, monkeypatch):
    cli(*small_sweep)
    (out / "journal.jsonl").unlink()
    (out / "journal.jsonl").mkdir()
    for command in ("collect", "status", "report"):
        assert "journal.jsonl: Is a directory" in cli(command, out, status=2).err

    def refuse(path):  # Permissions do not bind root.
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(Path, "iterdir", refuse)
    assert "--images: cannot read" in cli("report", out, "--images", tmp_path, status=2).err


def test_running_out_of_memory_in_apply_is_one_message(cli, study, tmp_path, monkeypatch):
    monkeypatch.setattr(ObjectFinder, "__call__", lambda *_: np.empty(2**60, np.uint8))
    setting = ["--min-samples", 3, "--epsilon", 9]
    assert "out of memory" in cli("apply", study[0], *setting, "--out", tmp_path / "c.csv", status=1).err


def test_a_combination_that_fails_here_is_recorded_as_on_a_fleet(cli, small_sweep, out, undisturbed, monkeypatch):
    aggregate, culprit = Evaluator.aggregate, {"min_samples": 4, "epsilon": 8, "shape_weight": 1.2}
    with monkeypatch.context() as patch:
        patch.setattr(Evaluator, "aggregate", lambda self, each: 1 / 0 if each == culprit else aggregate(self, each))
        message = cli(*small_sweep, status=1).err
    assert "1 of 60 combinations failed:\n  min_samples=4, epsilon=8, shape_weight=1.2: ZeroDivisionError" in message
    assert "Done: 59\n" in cli("status", out).out
    cli(*small_sweep)
    assert tables_of(out) == undisturbed


def test_a_correction_outdates_the_rows_of_that_algorithm_alone(cli, small_sweep, out, undisturbed, monkeypatch):
    def correct(name):
        monkeypatch.setitem(ALGORITHMS, name, replace(ALGORITHMS[name], version=ALGORITHMS[name].version + 1))

    cli(*small_sweep, "--epsilon", 6)
    correct("hdbscan")
    assert "12 of 24" in cli(*small_sweep, "--epsilon", "6,8").err
    correct("dbscan")
    assert "outdates 24 finished" in cli(*small_sweep).err
    assert (tables_of(out), journal_lines(out)) == (undisturbed, 24 + 60)
