"""What was kept or merged that its owner may not expect."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from crowdsweep.reading.zooniverse.account import Account
from crowdsweep.reading.zooniverse.choices import Choices, is_named
from crowdsweep.reading.zooniverse.classifications import Classification
from crowdsweep.reading.zooniverse.drawings import Tool
from crowdsweep.reading.zooniverse.inventory import Contents
from crowdsweep.reading.zooniverse.listing import with_counts
from crowdsweep_common.errors import counted, name_some

_BLANKS_OF_AN_EXTRACT = "an extract does not show which blank rows never reached the task, as the export does."


@dataclass
class Doubts:
    """Noted while the rows are selected."""

    kept_tools: list[Tool] = field(default_factory=list)
    unreached_routes: Counter[int] = field(default_factory=Counter)
    # Repeats that were dropped: from another browser session, and in favour of a later row.
    other_sessions: int = 0
    overtaken: int = 0
    # Rows, by the position of the --field that they lack.
    blank_fields: Counter[int] = field(default_factory=Counter)
    shared_image_name: str | None = None
    _subject_of_image: dict[str, str] = field(default_factory=dict)

    def note_subject(self, row: Classification) -> None:
        if row.image != row.subject and self._subject_of_image.setdefault(row.image, row.subject) != row.subject:
            self.shared_image_name = row.image
        if not all(row.fields):
            self.blank_fields.update(at for at, value in enumerate(row.fields) if not value)


def notices(doubts: Doubts, account: Account, choices: Choices, contents: Contents) -> Iterator[str]:
    yield from _about_tools(doubts.kept_tools, account, choices)
    if account.unreached_rows:
        yield _about_unreached(doubts.unreached_routes, account, contents)
    if doubts.other_sessions:
        yield (
            f"Dropped as repeats: {counted(doubts.other_sessions, 'row')} by people who were not logged in, from one "
            "address but another browser session. If they are different people, as in a classroom, "
            "use --anonymous-by-session."
        )
    if contents.is_extract and choices.drop_unreached:
        yield f"--drop-unreached: {_BLANKS_OF_AN_EXTRACT} All are taken as answers."
    elif contents.is_extract and doubts.overtaken:
        blanks = counted(doubts.overtaken, "blank row")
        yield f"Dropped {blanks} for the same user's later marks: {_BLANKS_OF_AN_EXTRACT}"
    if account.outside_marks:
        yield f"Kept {counted(account.outside_marks, 'mark')} outside the image; --drop-outside drops them."
    if doubts.shared_image_name:
        yield f"Different subjects share an image name, such as {doubts.shared_image_name!r}, and are merged."
    for at, rows in doubts.blank_fields.items():
        yield f"--field {choices.field[at]}: it is blank for {counted(rows, 'row')}, whose subjects lack it."


def _about_tools(tools: list[Tool], account: Account, choices: Choices) -> Iterator[str]:
    if len(account.labels) > 1 and not choices.classes and not choices.tool:
        yield (
            f"The marks of several tools are merged: {with_counts(account.labels)}. "
            "--classes keeps their labels, and --tool chooses among them."
        )
    if choices.classes and (unlabelled := sorted({tool.name for tool in tools if not tool.label})):
        yield f"The file gives some tools no label, so their classes are {name_some(unlabelled, 30)}."
    for name in choices.tool:
        named = [tool for tool in tools if is_named(tool, name)]
        if not named:
            yield f"--tool {name}: no mark that was kept has this tool. --list shows the tools."
        elif len(labels := {tool.label.casefold(): tool.label for tool in named if tool.label}) > 1:
            yield (
                f"--tool {name} has different labels in different workflow versions: "
                f"{name_some(sorted(labels.values()), 30)}. All are taken; give --tool a label to take one."
            )


def _about_unreached(routes: Counter[int], account: Account, contents: Contents) -> str:
    last = max(
        route.version
        for route in contents.routes
        if route.version.workflow == account.workflow and account.task in route.answers
    )
    later = sum(rows for route, rows in routes.items() if contents.routes[route].version > last)
    removed = f" The task may have been removed: nobody answered it in the versions of {later:,} of them."
    return (
        f"Kept {counted(account.unreached_rows, 'row')} that never reached task {account.task}, as having looked and "
        f"marked nothing; --drop-unreached drops them.{removed if later else ''}"
    )
