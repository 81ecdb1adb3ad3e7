"""Which of an export's rows become a study, and an account of all the others."""

from collections import defaultdict
from collections.abc import Iterator

from crowdsweep.reading.zooniverse.account import Account
from crowdsweep.reading.zooniverse.annotations import EMPTY
from crowdsweep.reading.zooniverse.choices import Choices
from crowdsweep.reading.zooniverse.classifications import Classification
from crowdsweep.reading.zooniverse.drawings import Drawing
from crowdsweep.reading.zooniverse.inventory import Contents
from crowdsweep.reading.zooniverse.notices import Doubts
from crowdsweep.reading.zooniverse.sieve import Sieve
from crowdsweep.reading.zooniverse.spool import Repeat, Spool
from crowdsweep.reading.zooniverse.tasks import ANOTHER_WORKFLOW, NO_ANSWER, choose_task, reasons_against_routes
from crowdsweep_common.errors import InputError

_REPEAT = "repeat classification"

# One person's look at one image: the classification, the image's name, and any number of marks.
Look = tuple[Classification, str, list[Drawing]]


class Selection:
    """Call `take_in` with every classification, then `settle`, then `looks`. A look's `gold` marks an expert's."""

    def __init__(self, choices: Choices, contents: Contents, spool: Spool, account: Account) -> None:
        self._choices, self._contents, self._spool, self._account = choices, contents, spool, account
        self.doubts = Doubts()
        # For each route: why its rows are dropped, and its answer to the task.
        self._reasons: list[str | None] = []
        self._answers: list[int | None] = []
        # The line that counts for each image and expert.
        self._expert_lines: dict[tuple[str, str], int] = {}
        # The users that each --expert stands for: it may be an id.
        self._named: dict[str, set[str]] = {name: set() for name in choices.expert}

    def take_in(self, row: Classification) -> None:
        choices, version = self._choices, self._contents.routes[row.route].version
        if version.number < choices.oldest_version:
            return self._account.drop("version before --min-version", 1, len(row.drawings))
        if choices.workflow not in (None, version.workflow):
            return self._account.drop(ANOTHER_WORKFLOW, 1, len(row.drawings))
        names = self._named.keys() & (row.user, row.user_id) if self._named else ()
        if self._named and row.gold and not names:
            return self._account.drop("gold standard of another expert", 1, len(row.drawings))
        if row.session and choices.anonymous_by_session:
            row.user = f"{row.user} in session {row.session}"
        for name in names:
            self._named[name].add(row.user)
            row.gold = True
        return self._spool.add(row)

    def settle(self) -> None:
        """Choose the task, and find the repeats."""
        account, contents = self._account, self._contents
        account.workflow, account.task = choose_task(contents, self._choices)
        self._reasons = reasons_against_routes(contents, self._choices, account.workflow, account.task)
        self._answers = [route.answers.get(account.task) for route in contents.routes]
        # In an extract, a row that never reached the task is blank, like an empty answer.
        unreached = EMPTY if contents.is_extract and not self._choices.drop_unreached else None
        self._spool.find_repeats(
            (route, answer == unreached) for route, answer in enumerate(self._answers) if not self._reasons[route]
        )
        for line, image, user in self._spool.experts_looks():
            self._expert_lines.setdefault((image, user), line)
        experts = {user for _, user in self._expert_lines}
        for name, users in self._named.items():
            if users.isdisjoint(experts):
                raise InputError(f"--expert: user {name!r} has no classification of this task.")

    @property
    def has_experts(self) -> bool:
        return bool(self._expert_lines)

    @property
    def tells_experts_apart(self) -> bool:
        images = {image for image, _ in self._expert_lines}
        return len(self._named) > 1 or len(images) < len(self._expert_lines)

    def looks(self) -> Iterator[Look]:
        account, tools = self._account, self._contents.toolbox.tools
        sieve = Sieve(tools, self._choices, account.task, account)
        frames = self._marked_frames() if self._choices.separate_frames else None
        for row, repeat in self._spool.rows():
            reason = self._reasons[row.route]
            if not reason and (repeat or row.gold):
                reason = self._reason_as_repeat(row, repeat)
            if reason:
                account.drop(reason, 1, len(row.drawings))
                continue
            marks = sieve.keep(row.drawings, row.sizes)
            self._count(row, len(marks))
            if frames is None:
                yield row, row.image, marks
            else:
                for frame in frames.get(row.image) or [0]:
                    yield row, f"{row.image}_frame{frame}", [mark for mark in marks if tools[mark[0]].frame == frame]
        for tool, count in zip(tools, sieve.kept, strict=True):
            if count:
                account.labels[tool.name] += count
                self.doubts.kept_tools.append(tool)

    def _count(self, row: Classification, marks: int) -> None:
        account = self._account
        if row.gold:
            account.expert_rows += 1
            account.expert_marks += marks
        else:
            account.volunteer_rows += 1
            account.volunteer_marks += marks
        if self._answers[row.route] is None:
            account.unreached_rows += 1
            self.doubts.unreached_routes[row.route] += 1
        if row.fields or row.image != row.subject:
            self.doubts.note_subject(row)

    def _reason_as_repeat(self, row: Classification, repeat: Repeat | None) -> str | None:
        if repeat is None:
            # Several subjects may share an image's name.
            return None if self._expert_lines[row.image, row.user] == row.line else _REPEAT
        answer, first_answer = self._answers[row.route], self._answers[repeat.first_route]
        if answer is None and first_answer is not None:
            reason = NO_ANSWER
        elif self._choices.keep_repeats and not row.gold:
            return None
        else:
            reason = _REPEAT
        self.doubts.other_sessions += repeat.other_session
        self.doubts.overtaken += repeat.overtaken
        return reason

    def _marked_frames(self) -> dict[str, tuple[int, ...]]:
        """Whoever saw a subject saw all its frames, which are known only from the marks on them."""
        tools = self._contents.toolbox.tools
        sieve = Sieve(tools, self._choices, self._account.task, Account())
        frames: defaultdict[str, tuple[int, ...]] = defaultdict(tuple)
        for row, _ in self._spool.rows():
            if not self._reasons[row.route] and (marks := sieve.keep(row.drawings, row.sizes)):
                frames[row.image] = tuple(sorted({tools[mark[0]].frame for mark in marks}.union(frames[row.image])))
        return frames
