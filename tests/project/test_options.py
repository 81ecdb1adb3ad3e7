"""One declaration gives an option's flag, keyword, help, storage and reference."""

import inspect
import json
import re
import shutil
import sys

import pytest

import crowdsweep
from crowdsweep.cli.main import COMMANDS
from tests.project import options_page
from tests.support.studies import CHECKOUT

READING = """class_column only_class viewers_column shift image_column x_column y_column width_column height_column
    r_column user_column encoding decimal engine=fast min_samples epsilon shape_weight min_cluster_size
    cluster_selection_epsilon radius skill min_volunteers min_share"""
SCORING = f"""{READING} shape classes=vote skip_bad_rows=False max_distance min_iou matching
    count_column pool_experts=False"""
# The keywords of release 1.1. A default that is not shown is None.
RELEASED = {
    "sweep": f"""{SCORING} algorithm=dbscan out auto=False objective min_f1 folds=5 group_by seed=0
        report=True images jobs progress=False broker detach=False time_limit=3600""",
    "evaluate": f"{SCORING} algorithm matches returns=images",
    "apply": f"""{READING} algorithm shape classes skip_bad_rows from_sweep row confidence=False out format labels
        keep_columns=False counts skills returns=catalogue""",
    "collect": "local=False broker jobs min_f1 objective report progress=False",
    "extract": """out workflow min_version task tool expert image_field field shape classes=False centres=False
        separate_frames=False keep_repeats=False drop_unreached=False drop_outside=False anonymous_by_session=False
        list=False encoding skip_bad_rows=False progress=False""",
}


@pytest.mark.parametrize("verb", RELEASED)
def test_released_keywords_keep_their_defaults_and_their_flags(verb):
    parameters = inspect.signature(getattr(crowdsweep, verb)).parameters
    released = dict([*word.split("="), "None"][:2] for word in RELEASED[verb].split())
    assert {name: str(parameters[name].default) for name in released} == released
    spelled = {"from_sweep": "from", "report": "no_report"}
    flags = {"--" + spelled.get(name, name).replace("_", "-") for name in released.keys() - {"progress", "returns"}}
    assert flags <= {option.opts[0] for option in COMMANDS[verb].params}


@pytest.mark.parametrize("keywords", [{"epsilons": 3}, {"epsilons": None}, {"folds": 3}])
def test_an_unknown_keyword_is_a_type_error(study, keywords):
    with pytest.raises(TypeError, match=f"evaluate.* unexpected keyword argument '{next(iter(keywords))}'"):
        crowdsweep.evaluate(*study, **keywords)


def test_editors_see_every_keyword():
    """They read the source, so an option that comes from a registry must be named there."""
    source = "".join(file.read_text() for file in (CHECKOUT / "producer/crowdsweep").rglob("*options.py"))
    assert inspect.signature(crowdsweep.sweep).parameters.keys() <= set(re.findall(r"^    (\w+): ", source, re.M))


def test_the_reference_page_is_current():
    assert options_page.PAGE.read_text() == options_page.page(), "Run: python -m tests.project.options_page"


def test_the_architecture_page_s_option_takes_one_line(lab, small_sweep, study, out, tmp_path):
    page = (CHECKOUT / "docs/reference/architecture.md").read_text()
    example = re.search(r"## Adding an option\n.*?```python\n(.*?)```", page, re.S)[1].splitlines()
    source = shutil.copytree(CHECKOUT / "producer" / "crowdsweep", tmp_path / "source" / "crowdsweep")
    groups = source / "reading" / "options.py"
    groups.write_text(groups.read_text().replace("\n".join(example[:2]), "\n".join(example)))
    program = f"""
import crowdsweep, crowdsweep.__main__
help(crowdsweep.evaluate)
try:
    crowdsweep.__main__.run({[*map(str, small_sweep), "--unit", "km"]})
finally:
    crowdsweep.apply({str(study[0])!r}, from_sweep={str(out)!r}, out="c.csv")
"""
    shown = lab.start(sys.executable, "-c", program, env={"PYTHONPATH": str(source.parent)}, cwd=tmp_path).ends_with(0)
    assert "unit: str | None = None" in shown
    assert "The unit of x and y." in shown
    assert json.loads((out / "sweep.json").read_text())["settings"]["unit"] == "km"
    assert json.loads((tmp_path / "c.csv.json").read_text())["reading"]["unit"] == "km"


def test_an_argument_that_is_none_is_named():
    with pytest.raises(crowdsweep.InputError, match="Give volunteers and experts"):
        crowdsweep.sweep(None, None)
