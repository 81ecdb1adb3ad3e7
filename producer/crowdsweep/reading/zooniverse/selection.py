"""Which of an export's rows and drawings become a study, and an account of all the others."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from crowdsweep.reading.zooniverse.annotations import EMPTY, Reply
from crowdsweep.reading.zooniverse.choices import Choices
from crowdsweep.reading.zooniverse.classifications import Classification
from crowdsweep.reading.zooniverse.inventory import Inventory
from crowdsweep.reading.zooniverse.result import Account
from crowdsweep.reading.zooniverse.spool import Repeat, Spool
from crowdsweep.reading.zooniverse.tasks import (
    ANOTHER_WORKFLOW,
    NO_ANSWER,
    choose_tasks,
    reasons_against_routes,
    require_questions,
)
from crowdsweep.reading.zooniverse.toolbox import ANOTHER_TOOL, OUTSIDE, Drawings
from crowdsweep_common.errors import InputError

# One person's look at one image: the classification, the image's name, and any number of marks.
Look = tuple[Classification, str, list[Drawings]]


class Selection:
    """Call `take_in` with every classification, then `settle`, then `looks`. A look's `gold` marks an expert's."""

    def __init__(self, choices: Choices, inventory: Inventory, spool: Spool, account: Account) -> None:
        self.choices, self.inventory, self.account, self._spool = choices, inventory, account, spool
        self.tools = inventory.toolbox.tools
        # The users that each --expert stands for: it may be an id.
        self._named: dict[str, set[str]] = {name: set() for name in choices.expert}
        self._unwanted = choices.unwanted_answers
        self._tolerated = None, None if choices.drop_outside else OUTSIDE
        # For the notices. What was kept: marks by their tool's place, rows by their route, rows without each --field.
        self.kept_marks: defaultdict[int, int] = defaultdict(int)
        self.unreached_rows: Counter[int] = Counter()
        self.blank_fields: Counter[str] = Counter()
        # Repeats that were dropped: from another browser session, and in favour of a later row.
        self.other_sessions = self.overtaken = 0
        # Marks that --tool dropped, by their tool's place.
        self.unchosen_marks: Counter[int] = Counter()
        # Those that --drop-answer leaves without a classification.
        self.lost_images: set[str] = set()
        self.rows_of_volunteer: defaultdict[str, int] = defaultdict(int)
        self.shared_image_name: str | None = None
        self._subject_of_image: dict[str, str] = {}

    def take_in(self, row: Classification, replies: list[Reply]) -> None:
        choices, version = self.choices, self.inventory.routes[row.route].version
        if version.number < choices.oldest_version:
            return self.account.drop("version before --min-version", 1, row.marks)
        if choices.workflow not in (None, version.workflow):
            return self.account.drop(ANOTHER_WORKFLOW, 1, row.marks)
        names = self._named.keys() & (row.user, row.user_id) if self._named else ()
        if self._named and row.gold and not names:
            return self.account.drop("gold standard of another expert", 1, row.marks)
        for task, _, text in replies if self._unwanted else ():
            if reason := self._unwanted.get((task, text.casefold())):
                self.lost_images.add(row.image)
                return self.account.drop(reason, 1, row.marks)
        if row.session and choices.anonymous_by_session:
            row.user = f"{row.user} in session {row.session}"
        for name in names:
            self._named[name].add(row.user)
            row.gold = True
        return self._spool.add(row)

    def settle(self) -> None:
        """Choose the tasks, and find the repeats and the experts."""
        account, choices, inventory = self.account, self.choices, self.inventory
        account.workflow, self.tasks = choose_tasks(inventory, choices)
        account.task = ", ".join(self.tasks)
        require_questions(inventory, choices, account.workflow)
        self._against_routes = reasons_against_routes(inventory, choices, account.workflow, self.tasks)
        self._against_tools = [
            tool.objection(choices) if tool.task in self.tasks else "another task" for tool in self.tools
        ]
        # Each task numbers its tools from 0.
        self.classes = [
            tool.name if tool.label or not self.tasks[1:] else f"{tool.task} {tool.name}" for tool in self.tools
        ]
        chosen = [
            place
            for place, tool in enumerate(self.tools)
            if tool.version.workflow == account.workflow and not self._against_tools[place]
        ]
        self.sub_tasks = inventory.sub_tasks_of(chosen)
        self.answer_columns = len(self.sub_tasks) if choices.answers else 0
        self._kinds = [route.kind_of(self.tasks) for route in inventory.routes]
        # An extract has a row for each task, and one that never reached it is blank, like an empty answer.
        unreached = EMPTY if inventory.is_extract and not choices.drop_unreached else None
        self._spool.find_repeats(
            (place, self._kinds[place] == unreached, min(route.kinds) if inventory.is_extract else "")
            for place, route in enumerate(inventory.routes)
            if not self._against_routes[place]
        )
        self.experts, share_an_image = self._spool.experts()
        self.tells_experts_apart = share_an_image or len(self._named) > 1
        for name, users in self._named.items():
            if users.isdisjoint(self.experts):
                raise InputError(f"--expert: user {name!r} has no classification of this task.")

    def looks(self) -> Iterator[Look]:
        tools = self.tools
        frames = self._marked_frames() if self.choices.separate_frames else None
        for row, repeat in self._spool.rows():
            if reason := self._against_routes[row.route] or (repeat and self._against_repeat(row, repeat)):
                self.account.drop(reason, 1, row.marks)
                continue
            marks = self._keep(row)
            if frames is None:
                yield row, row.image, marks
            else:
                for frame in frames.get(row.image) or [0]:
                    yield row, f"{row.image}_frame{frame}", [run for run in marks if tools[run.tool].frame == frame]
        for place, count in sorted(self.kept_marks.items()):
            self.account.labels[self.classes[place]] += count

    def _keep(self, row: Classification) -> list[Drawings]:
        """Count the row, and return the marks that it gives."""
        account, kept, marks = self.account, [], 0
        for run in row.drawings:
            count, reason = run.marks, self._against_tools[run.tool] or run.fault
            if reason and reason not in self._tolerated:
                account.dropped_marks[reason] += count
                if reason == ANOTHER_TOOL:
                    self.unchosen_marks[run.tool] += count
                continue
            kept.append(run)
            marks += count
            self.kept_marks[run.tool] += count
            account.outside_marks += count if reason else 0
        if row.gold:
            account.expert_rows += 1
            account.expert_marks += marks
        else:
            account.volunteer_rows += 1
            self.rows_of_volunteer[row.user] += 1
            account.volunteer_marks += marks
        if self._kinds[row.route] is None:
            account.unreached_rows += 1
            self.unreached_rows[row.route] += 1
        if row.image != row.subject and self._subject_of_image.setdefault(row.image, row.subject) != row.subject:
            self.shared_image_name = row.image
        if not all(row.fields):
            self.blank_fields.update(
                name for name, text in zip(self.choices.field, row.fields, strict=False) if not text
            )
        self.lost_images.discard(row.image)
        return kept

    def _against_repeat(self, row: Classification, repeat: Repeat) -> str | None:
        if repeat.same_id:
            return "same classification_id as an earlier row"
        gives_way = self._kinds[row.route] is None and self._kinds[repeat.first_route] is not None
        if self.choices.keep_repeats and not row.gold and not gives_way:
            return None
        self.other_sessions += repeat.other_session
        self.overtaken += repeat.overtaken
        return NO_ANSWER if gives_way else "repeat classification"

    def _marked_frames(self) -> dict[str, tuple[int, ...]]:
        """Whoever saw a subject saw all its frames, which are known only from the marks on them."""
        tools = self.tools
        frames: dict[str, tuple[int, ...]] = {}
        for row, _ in self._spool.rows():
            for run in () if self._against_routes[row.route] else row.drawings:
                if (self._against_tools[run.tool] or run.fault) in self._tolerated:
                    frames[row.image] = tuple(sorted({tools[run.tool].frame, *frames.get(row.image, ())}))
        return frames
