"""Holds an export's classifications on disk, since which one is the earliest shows only at the end."""

import json
import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from crowdsweep.reading.zooniverse.classifications import Classification
from crowdsweep.reading.zooniverse.drawings import Drawing


class Spooled(NamedTuple):
    user: str
    subject: str
    image: str
    by_expert: bool
    answers_task: bool
    # Whether this user answered the task for this subject earlier, or did so as an expert.
    repeat: bool
    drawings: list[Drawing]


_CREATE = """
    create table spool (
        line integer primary key, workflow, user, subject, by_expert, time, number, image, tasks, drawings
    )
"""
# Only the small columns are sorted; the drawings are then read in file order.
_SELECT = """
    with answers as (
        select line, row_number() over (partition by user, subject order by by_expert desc, time, number, line) as place
        from spool where workflow = :workflow and instr(tasks, :task)
    )
    select user, subject, image, by_expert, instr(tasks, :task) > 0,
        line in (select line from answers where place > 1), drawings
    from spool where workflow = :workflow order by line
"""


class Spool:
    def __init__(self) -> None:
        self._database = sqlite3.connect("")  # A temporary file, gone when closed.
        self._database.execute(_CREATE)

    def close(self) -> None:
        self._database.close()

    def add(self, row: Classification, by_expert: bool) -> None:
        keys = row.line, row.workflow, row.user, row.subject, by_expert, row.time, float(row.number)
        content = row.image, json.dumps(row.tasks), json.dumps(row.drawings)
        self._database.execute("insert into spool values (?,?,?,?,?,?,?,?,?,?)", keys + content)

    def rows(self, workflow: str, task: str) -> Iterator[Spooled]:
        """One workflow's rows, in file order."""
        for *facts, drawings in self._database.execute(_SELECT, {"workflow": workflow, "task": json.dumps(task)}):
            yield Spooled._make([*facts, [Drawing(*each) for each in json.loads(drawings)]])
