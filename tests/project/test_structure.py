import ast
import pkgutil
import re
import sys

import yaml

import crowdsweep
from tests.support.studies import CHECKOUT, tables_of

# A package imports only from the layers below its own.
LAYERS = [
    ["crowdsweep.__main__", "crowdsweep_worker"],
    ["crowdsweep.cli"],
    ["crowdsweep"],
    ["crowdsweep.executors", "crowdsweep.reading.zooniverse"],
    ["crowdsweep.store"],
    ["crowdsweep.pairs", "crowdsweep.shared_options"],
    ["crowdsweep.reading", "crowdsweep.demo"],
    ["crowdsweep.options"],
    ["crowdsweep.writing", "crowdsweep.progress"],
    ["crowdsweep_common"],
]
RELEASED_NAMES = """
    Cluster IncompleteSweepError InputError SweepResult apply collect compare_clusterings
    compute_custom_distance_matrix compute_delta compute_f1_score count_pairs count_sorted_pairs evaluate
    evaluate_all_images evaluate_image evaluate_single_hyperparams extract f_measure get_cluster_centroids
    greedy_match iter_pairs load rank sweep write_report
"""
NEW_NAMES = ["EffortResult", "effort", "total"]


def imports():
    """Each source module's name with each of our modules that it imports, inside functions too."""
    for root in ("common", "worker", "producer"):
        for file in (CHECKOUT / root).glob("*/**/*.py"):
            module = ".".join(file.relative_to(CHECKOUT / root).with_suffix("").parts).removesuffix(".__init__")
            tree = ast.parse(file.read_bytes())
            if module.endswith("options"):  # For editors alone, they name the types that verbs take.
                tree.body = [node for node in tree.body if not isinstance(node, ast.If)]
            for node in ast.walk(tree):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                    names = (prefix + alias.name for alias in node.names)
                    yield from ((module, name) for name in names if name.startswith("crowdsweep"))


def package_of(name):
    """Modules that no layer names are the features: sweeps, the catalogue, the review and so on."""
    packages = [package for layer in LAYERS for package in layer]
    return max((package for package in packages if f"{name}.".startswith(f"{package}.")), key=len)


def test_imports_run_one_way():
    depth = {package: number for number, layer in enumerate(LAYERS) for package in layer}
    between = {(package_of(module), package_of(imported)) for module, imported in imports()}
    assert {package for pair in between for package in pair} == set(depth)
    assert [(user, used) for user, used in between if user != used and depth[user] >= depth[used]] == []
    assert {used for user, used in between if user == "crowdsweep_worker" and "_" not in used} == set()


def test_one_module_reaches_into_celery():
    inner = re.compile(r"^\s*(from|import) (celery\.(?!__main__)|kombu|billiard)", re.M)
    files = (file for package in ("common", "worker", "producer") for file in (CHECKOUT / package).rglob("*.py"))
    assert [file.name for file in files if inner.search(file.read_text())] == ["celery_internals.py"]


def test_the_public_names_are_these_and_no_module_shadows_one():
    assert crowdsweep.__all__ == sorted(RELEASED_NAMES.split() + NEW_NAMES)
    assert all(callable(getattr(crowdsweep, name)) for name in crowdsweep.__all__)
    assert {module.name for module in pkgutil.iter_modules(crowdsweep.__path__)}.isdisjoint(crowdsweep.__all__)


def test_the_producer_script_sweeps(lab, small_sweep, out, undisturbed):
    lab.start(sys.executable, CHECKOUT / "producer" / "run_sweep.py", *small_sweep[1:]).ends_with(0)
    assert tables_of(out) == undisturbed


def test_the_citation_names_this_version():
    assert yaml.safe_load((CHECKOUT / "CITATION.cff").read_text())["version"] == crowdsweep.__version__
