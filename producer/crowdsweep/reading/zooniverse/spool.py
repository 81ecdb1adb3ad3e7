"""Holds an export's classifications and subjects on disk, between the two passes.

Which of a user's classifications of a subject is the earliest shows only at the end of the file, and an export may be
far larger than memory. SQLite does the sorting, in a temporary file that only its owner can open.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from crowdsweep.reading.zooniverse.classifications import Classification, Subject
from crowdsweep.reading.zooniverse.values import Sizes

_BATCH_ROWS = 100
_BATCH = msgspec.msgpack.Decoder(list[Classification])
_SIZES = msgspec.msgpack.Decoder(Sizes)

# Only the small columns are sorted. The rows themselves are read back in file order, a batch at a time.
_CREATE = """
    pragma journal_mode = off;
    create table batches (content);
    create table keys (line integer primary key, route, user, subject, image, by_expert, time, number, session);
    create table subjects (subject text unique, image, data, has_sizes, sizes);
    create table looks (route integer primary key, unreached, part);
    create table repeats (line integer primary key, first_route, other_session, overtaken, same_id);
"""
_ADD_SUBJECT = """
    insert into subjects values (?, ?, ?, ?, ?)
    on conflict do update set has_sizes = true, sizes = excluded.sizes where excluded.has_sizes and not has_sizes
"""
# Exports that were joined may overlap. Users are not compared, as each export names the anonymous anew.
_FIND_COPIES = """
    insert into repeats select line, route, false, false, true from (
        select line, route, row_number() over (partition by number, subject, part order by unreached, line) as place
        from keys cross join looks using (route)
        where number in (select number from keys where number group by number having count(*) > 1)
    ) where place > 1;
    delete from keys where line in (select line from repeats)
"""
_FIND_REPEATS = """
    insert into repeats select line, first_route, other_session, overtaken, false from (
        select line, row_number() over earliest as place, first_value(route) over earliest as first_route,
            session != '' and first_value(session) over earliest not in (session, '') as other_session,
            first_value(time) over earliest > time as overtaken
        from keys cross join looks using (route)
        where (subject, user) in (select subject, user from keys group by subject, user having count(*) > 1)
        window earliest as (partition by subject, user, part order by unreached, by_expert desc, time, number, line)
    ) where place > 1
"""
# Several subjects may share an image's name, and an expert has one look at each image.
_FIND_EXPERTS_REPEATS = """
    insert into repeats select line, route, false, false, false from (
        select line, route, row_number() over (partition by image, user, part order by unreached, line) as place
        from keys cross join looks using (route) where by_expert and line not in (select line from repeats)
    ) where place > 1
"""
_EXPERTS = """
    select distinct user, user != min(user) over (partition by image)
    from keys cross join looks using (route) where by_expert and line not in (select line from repeats)
"""
# Where several subjects share an image's name, SQLite takes the other columns from the row that has the minimum.
_IMAGES = """
    create table images as select image, data, sizes, min(rowid) as first from subjects
    where subject in (select subject from keys cross join looks using (route)) group by image order by first
"""
_SEEN_BY_BOTH = """
    select exists (
        select 1 from keys cross join looks using (route)
        where not by_expert and line not in (select line from repeats)
        and image in (select image from keys cross join looks using (route) where by_expert)
    )
"""


class CountingRoute(NamedTuple):
    """A route through the workflow whose rows are looks."""

    place: int
    may_be_unreached: bool
    # Which part of a classification its rows hold, if not all. Only rows of one part can repeat each other.
    part: str


class Repeat(NamedTuple):
    """A row whose user has another on the same subject that counts first."""

    line: int
    first_route: int
    other_session: bool
    # Whether the row that counts was made later.
    overtaken: bool
    # Whether it is that very classification, exported again.
    same_id: bool


class Image(NamedTuple):
    name: str
    # The JSON of its subject's fields.
    data: str
    sizes: Sizes


class Spool:
    """Call `add` with every row, then `find_repeats`, and then any of the rest."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")  # A temporary file, gone when closed.
        self._database.executescript(_CREATE)
        self._waiting: list[Classification] = []
        self._last_id = -1.0
        # While the ids rise, as they do in one export, there can be no copies to look for.
        self._ids_rise = True

    def close(self) -> None:
        self._database.close()

    def add(self, row: Classification, subject: Subject) -> None:
        if not subject.is_stored:
            sizes = msgspec.msgpack.encode(subject.sizes)
            self._database.execute(_ADD_SUBJECT, (subject.id, subject.image, subject.data, bool(subject.sizes), sizes))
            subject.is_stored = True
        self._ids_rise &= row.number > self._last_id
        self._last_id = row.number
        self._waiting.append(row)
        if len(self._waiting) == _BATCH_ROWS:
            self._store_waiting()

    def _store_waiting(self) -> None:
        rows = self._waiting
        keys: list[object] = []
        for row in rows:
            keys += (row.line, row.route, row.user, row.subject, row.image, int(row.gold))
            keys += (row.time, row.number, row.session)
        # One statement takes half the time of executemany.
        self._database.execute("insert into keys values " + ",".join(["(?,?,?,?,?,?,?,?,?)"] * len(rows)), keys)
        self._database.execute("insert into batches values (?)", [msgspec.msgpack.encode(rows)])
        self._waiting = []

    def find_repeats(self, routes: Iterable[CountingRoute]) -> None:
        if self._waiting:
            self._store_waiting()
        self._database.executemany("insert into looks values (?,?,?)", routes)
        if not self._ids_rise:
            self._database.executescript(_FIND_COPIES)
        self._database.executescript(f"{_FIND_REPEATS}; {_FIND_EXPERTS_REPEATS}; {_IMAGES}")

    def experts(self) -> tuple[set[str], bool]:
        """Their names, and whether any two share an image."""
        found = self._database.execute(_EXPERTS).fetchall()
        return {user for user, _ in found}, any(shares for _, shares in found)

    def has_an_image_seen_by_both(self) -> bool:
        """By an expert and by a volunteer."""
        return bool(self._database.execute(_SEEN_BY_BOTH).fetchone()[0])

    def rows(self) -> Iterator[tuple[Classification, Repeat | None]]:
        """In file order."""
        repeats = map(Repeat._make, self._database.execute("select * from repeats order by line"))
        repeat = next(repeats, None)
        for (content,) in self._database.execute("select content from batches order by rowid"):
            for row in _BATCH.decode(content):
                if repeat and repeat.line == row.line:
                    yield row, repeat
                    repeat = next(repeats, None)
                else:
                    yield row, None

    def images(self) -> Iterator[Image]:
        """Those that someone looked at, in file order."""
        for name, data, sizes in self._database.execute("select image, data, sizes from images order by rowid"):
            yield Image(name, data, _SIZES.decode(sizes))
