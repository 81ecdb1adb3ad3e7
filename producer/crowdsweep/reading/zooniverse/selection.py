"""Which of an export's rows and marks become a study, and an account of all the others."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from crowdsweep.reading.zooniverse.classifications import Classification
from crowdsweep.reading.zooniverse.drawings import CENTRED, OTHER, Drawing
from crowdsweep.reading.zooniverse.spool import Spool, Spooled
from crowdsweep_common.errors import InputError, name_some

_CENTRED_REASON = "circle, ellipse or rectangle (see --centres)"


@dataclass(frozen=True)
class Choices:
    workflow: str | None
    min_version: tuple[int, int] | None
    task: str | None
    tools: frozenset[int]
    expert: str | None
    separate_frames: bool
    keep_repeats: bool
    centres: bool


@dataclass
class Account:
    """Rows and marks read, kept and dropped. In each unit, what was read is the sum of the rest."""

    workflow: str = ""
    task: str = ""
    rows: int = 0
    marks: int = 0
    volunteer_rows: int = 0
    volunteer_marks: int = 0
    expert_rows: int = 0
    expert_marks: int = 0
    dropped_rows: Counter[str] = field(default_factory=Counter)
    dropped_marks: Counter[str] = field(default_factory=Counter)

    def __str__(self) -> str:
        lines = [f"Workflow {self.workflow or '(unnamed)'}, task {self.task}", f"{'rows':>10} {'marks':>10}"]
        entries = [
            (self.rows, self.marks, "read"),
            (self.volunteer_rows, self.volunteer_marks, "kept, by volunteers"),
            (self.expert_rows, self.expert_marks, "kept, by experts"),
        ]
        for reason in self.dropped_rows + self.dropped_marks:
            entries.append((self.dropped_rows[reason], self.dropped_marks[reason], f"dropped: {reason}"))
        return "\n".join(lines + [f"{rows:>10,} {marks:>10,}  {what}" for rows, marks, what in entries])


class Look(NamedTuple):
    """One person's look at one image, with any number of marks. An expert has no user number."""

    image: str
    user: int | None
    points: list[tuple[float, float]]


class Selection:
    """Call `take_in` with every classification, then `choose_task`, then `looks`."""

    def __init__(self, choices: Choices, spool: Spool) -> None:
        self._choices, self._spool = choices, spool
        self.account = Account()
        # Drawings by (workflow, task): those that would become marks, and those that --centres would add.
        self._usable: Counter[tuple[str, str]] = Counter()
        self._centred: Counter[tuple[str, str]] = Counter()
        self._spooled_rows: Counter[str] = Counter()
        self._spooled_marks: Counter[str] = Counter()
        self._users: dict[str, int] = {}
        self._expert_of_image: dict[str, str] = {}
        self.shared_image_name: str | None = None

    def take_in(self, row: Classification) -> None:
        choices = self._choices
        self.account.rows += 1
        self.account.marks += len(row.drawings)
        named = choices.expert in (row.user, row.user_id)
        if choices.min_version and row.version is not None and row.version < choices.min_version:
            return self._drop("version before --min-version", 1, len(row.drawings))
        for drawing in row.drawings:
            problem = self._problem(drawing)
            self._usable[row.workflow, drawing.task] += problem is None
            self._centred[row.workflow, drawing.task] += problem == _CENTRED_REASON
        if choices.workflow not in (None, row.workflow):
            return self._drop("another workflow", 1, len(row.drawings))
        if choices.expert and row.gold and not named:
            return self._drop("gold standard of another expert", 1, len(row.drawings))
        self._spooled_rows[row.workflow] += 1
        self._spooled_marks[row.workflow] += len(row.drawings)
        return self._spool.add(row, named or row.gold)

    def choose_task(self) -> None:
        if not self.account.rows:
            raise InputError("The export is empty: it has a header, and no rows.")
        choices, usable = self._choices, +self._usable
        fitting = [key for key in usable if choices.workflow in (None, key[0]) and choices.task in (None, key[1])]
        if len(fitting) > 1:
            raise InputError(f"Several tasks hold points. Choose one:{_menu(usable, fitting, 'points')}")
        if not fitting:
            lines = ["No point marks were found with these options."]
            if usable:
                lines.append(f"These tasks have points:{_menu(usable, usable, 'points')}")
            if centred := +self._centred:
                lines.append(f"These have shapes that --centres would take:{_menu(centred, centred, 'shapes')}")
            raise InputError("\n".join(lines))
        self.account.workflow, self.account.task = fitting[0]
        for workflow in self._spooled_rows.keys() - {self.account.workflow}:
            self._drop("another workflow", self._spooled_rows[workflow], self._spooled_marks[workflow])

    def looks(self) -> Iterator[Look]:
        account = self.account
        frames = self._marked_frames() if self._choices.separate_frames else None
        subject_of_image: dict[str, str] = {}
        for row in self._spool.rows(account.workflow, account.task):
            if reason := self._reason_to_drop(row):
                self._drop(reason, 1, len(row.drawings))
                continue
            if row.image != row.subject and subject_of_image.setdefault(row.image, row.subject) != row.subject:
                self.shared_image_name = row.image
            kept = self._keep(row.drawings, lambda reason: self._drop(reason, 0, 1))
            if row.by_expert:
                self._expert_of_image[row.image], user = row.user, None
                account.expert_rows += 1
                account.expert_marks += len(kept)
            else:
                user = self._users.setdefault(row.user, len(self._users) + 1)
                account.volunteer_rows += 1
                account.volunteer_marks += len(kept)
            if frames is None:
                yield Look(row.image, user, [(mark.x, mark.y) for mark in kept])
            else:
                for frame in frames.get(row.image) or [0]:
                    points = [(mark.x, mark.y) for mark in kept if mark.frame == frame]
                    yield Look(f"{row.image}_frame{frame}", user, points)
        if self._choices.expert and not account.expert_rows:
            raise InputError(f"--expert: user {self._choices.expert!r} has no classification of this task.")

    def _reason_to_drop(self, row: Spooled) -> str | None:
        if not row.answers_task:
            return "no answer to this task"
        if row.repeat and (row.by_expert or not self._choices.keep_repeats):
            return "repeat classification"
        if row.by_expert and (earlier := self._expert_of_image.get(row.image)):
            if earlier == row.user:
                return "repeat classification"
            rows = self._spool.rows(self.account.workflow, self.account.task)
            experts = Counter(each.user for each in rows if each.by_expert)
            listed = "".join(f"\n  --expert {name!r}  ({count:,} rows)" for name, count in experts.most_common())
            raise InputError(
                f"Several experts marked the image {row.image!r}: {name_some([earlier, row.user])}. Choose one:{listed}"
            )
        return None

    def _marked_frames(self) -> dict[str, tuple[int, ...]]:
        """Whoever saw a subject saw all its frames, which are known only from the marks on them."""
        frames: defaultdict[str, tuple[int, ...]] = defaultdict(tuple)
        for row in self._spool.rows(self.account.workflow, self.account.task):
            if marked := {drawing.frame for drawing in self._keep(row.drawings, lambda reason: None)}:
                frames[row.image] = tuple(sorted(marked.union(frames[row.image])))
        return frames

    def _keep(self, drawings: Sequence[Drawing], on_drop: Callable[[str], None]) -> list[Drawing]:
        kept = []
        for drawing in drawings:
            if reason := "another task" if drawing.task != self.account.task else self._problem(drawing):
                on_drop(reason)
            else:
                kept.append(drawing)
        return kept

    def _problem(self, drawing: Drawing) -> str | None:
        if self._choices.tools and drawing.tool not in self._choices.tools:
            return "another tool"
        if drawing.kind == OTHER:
            return "line, polygon or other shape"
        if drawing.kind == CENTRED and not self._choices.centres:
            return _CENTRED_REASON
        return "missing coordinate" if math.isnan(drawing.x + drawing.y) else None

    def _drop(self, reason: str, rows: int, marks: int) -> None:
        if rows:
            self.account.dropped_rows[reason] += rows
        if marks:
            self.account.dropped_marks[reason] += marks


def _menu(counts: Counter[tuple[str, str]], keys: Iterable[tuple[str, str]], unit: str) -> str:
    return "".join(
        f"\n  {f'--workflow {workflow} ' * bool(workflow)}--task {task}  ({counts[workflow, task]:,} {unit})"
        for workflow, task in sorted(keys)
    )
