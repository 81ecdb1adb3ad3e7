"""Small Zooniverse exports and extracts, written row by row."""

import csv
import itertools
import json

import pandas as pd

_IDS = map("mark{}".format, itertools.count())


def point(x, y=0, **more):
    return {"x": x, "y": y, "tool": 0, "frame": 0, "details": [], "tool_label": "Circle"} | more


def row(*marks, user="ann", subject="1", task="T0", minute=0, annotations=None, **more):
    return {
        "user_name": user,
        "workflow_id": 7,
        "workflow_version": "49.26",
        "created_at": f"2020-01-01 00:{minute:02d}:00 UTC",
        "gold_standard": "",
        "metadata": "{}",
        "annotations": json.dumps(annotations or [{"task": task, "value": marks}]),
        "subject_data": json.dumps({subject: {"retired": None, "Filename": f"={subject}.png"}}),
        "subject_ids": subject,
    } | more


def rows_of(volunteers, experts):
    """A study as an export, with the experts' rows as gold standard."""
    return [
        row(*map(point, marks.x, marks.y), user=f"user{user}", subject=image, gold_standard=str(user == "lab").lower())
        for (image, user), marks in pd.concat([volunteers, experts.assign(user="lab")]).groupby(
            ["file_rad", "user"], sort=False
        )
    ]


def write_export(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def assert_all_accounted_for(account):
    assert account.rows == account.volunteer_rows + account.expert_rows + account.dropped_rows.total()
    assert account.marks == account.volunteer_marks + account.expert_marks + account.dropped_marks.total()


def second(x, y=0, kind="point", **more):
    """A mark of classifier 2.0, which gives each an id, and may give no label."""
    centre = {"x": x, "y": y} if "oint" in kind else {"x_center": x, "y_center": y}
    return {"id": next(_IDS), "toolIndex": 0, "toolType": kind, "frame": 0, "tool_label": None} | centre | more


def unreached(**more):
    """Said No to the question before task T0."""
    return row(annotations=[{"task": "T9", "value": "No"}], **more)


def extracted(user="ann", subject="1", task="T0", tool="data.frame0.T0_tool0", more=None, **lists):
    """A row of a panoptes_aggregation extract."""
    cells = {f"{tool}_{name}": str(values or "") for name, values in lists.items()}
    return {"user_name": user, "subject_id": subject, "task": task} | cells | (more or {})
