"""The guide to Zooniverse exports shows what its commands really print and write."""

import json
import shlex
from pathlib import Path

from tests.project.test_manual import blocks
from tests.support.exports import point, row, write_export


def classification(subject, user):
    """Five people look at each of two images. The fourth answers the sub-task differently, and the last gives up."""
    nest = {"tool_label": "Gull", "details": [{"value": int(user != 3)}]}
    marks = [point(40 + user, 40, **nest), point(150, 20 + user, tool=1, tool_label="Tern")][: subject * (user < 4)]
    answer = {"task": "T1", "task_label": "Did you mark them all?", "value": "Yes" if user < 4 else "Too many to count"}
    weather = {"task": "T2", "task_label": "Is there snow?", "value": "Yes" if user == 0 or subject == 2 else "No"}
    fields = json.dumps({500 + subject: {"site": ["North", "South"][subject - 1]}})
    annotations = [{"task": "T0", "value": marks}, answer, weather]
    return row(annotations=annotations, user=f"simulated_{user}", subject=str(500 + subject), subject_data=fields)


def test_the_guide(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_export(
        Path("classifications.csv"), [classification(subject, user) for subject in (1, 2) for user in range(5)]
    )
    commands = [line for block in blocks("zooniverse.md", "sh") for line in block.replace("\\\n", "").splitlines()]
    real = [cli(*shlex.split(command)[1:]).out for command in commands]
    real += [file.read_text() for file in tmp_path.rglob("*.csv")]
    shown = blocks("zooniverse.md", "text")
    assert len(shown) > 3
    assert [block for block in shown if not any(block in text for text in real)] == []
    (example,) = blocks("zooniverse.md", "python")
    exec(example, names := {})
    assert names["catalogue"].answer_0.tolist() == ["1", "1"]
