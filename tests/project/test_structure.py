import ast
import pkgutil
import subprocess
import sys

import pytest

import crowdsweep
from tests.support.studies import CHECKOUT, tables_of

HEAVY = {"numba", "pandas", "sklearn", "celery"}
RELEASED_NAMES = """
    Cluster IncompleteSweepError InputError SweepResult apply collect compare_clusterings
    compute_custom_distance_matrix compute_delta compute_f1_score count_pairs count_sorted_pairs evaluate
    evaluate_all_images evaluate_image evaluate_single_hyperparams extract f_measure get_cluster_centroids
    greedy_match iter_pairs load sweep write_report
"""


def packages_imported_in(folder):
    for file in (CHECKOUT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.split(".")[0]


def packages_loaded_by(*arguments):
    command = [sys.executable, "-X", "importtime", *map(str, arguments)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.split("|")[-1].strip().split(".")[0] for line in lines if line.startswith("import time:")}


@pytest.mark.parametrize(
    ("folder", "allowed"),
    [
        ("common", {"crowdsweep_common"}),
        ("worker", {"crowdsweep_common", "crowdsweep_worker"}),
        ("producer", {"crowdsweep_common", "crowdsweep"}),
    ],
)
def test_imports_run_one_way(folder, allowed):
    assert {name for name in packages_imported_in(folder) if name.startswith("crowdsweep")} == allowed


def test_the_public_names_are_these_and_no_module_shadows_one():
    assert crowdsweep.__all__ == RELEASED_NAMES.split()
    assert all(callable(getattr(crowdsweep, name)) for name in crowdsweep.__all__)
    assert {module.name for module in pkgutil.iter_modules(crowdsweep.__path__)}.isdisjoint(crowdsweep.__all__)


def test_help_loads_no_heavy_library():
    loaded = packages_loaded_by("-m", "crowdsweep", "--help")
    assert "typer" in loaded
    assert not loaded & HEAVY


def test_the_producer_script_sweeps_with_numba_alone(small_sweep, out, undisturbed):
    script = CHECKOUT / "producer" / "run_sweep.py"
    assert packages_loaded_by(script, *small_sweep[1:]) & HEAVY == {"numba"}
    assert tables_of(out) == undisturbed
