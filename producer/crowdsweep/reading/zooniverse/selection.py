"""Which of an export's rows and drawings become a study, and an account of all the others."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from crowdsweep.reading.zooniverse.classifications import Classification, Subject
from crowdsweep.reading.zooniverse.drawings import ANOTHER_TOOL, OUTSIDE, Run, Tool
from crowdsweep.reading.zooniverse.inventory import EMPTY, Answers, Inventory
from crowdsweep.reading.zooniverse.options import Choices
from crowdsweep.reading.zooniverse.result import Account
from crowdsweep.reading.zooniverse.spool import CountingRoute, Repeat, Spool
from crowdsweep.reading.zooniverse.tasks import (
    ANOTHER_WORKFLOW,
    NO_ANSWER,
    choose_tasks,
    reasons_against_routes,
    require_questions,
)
from crowdsweep_common.errors import InputError

# One person's look at one image: the classification, the image's name, and any number of marks.
Look = tuple[Classification, str, list[Run]]

# The options that look at each classification as it is read.
_ROW_OPTIONS = ("workflow", "min_version", "expert", "drop_answer", "anonymous_by_session")


class Selection:
    """Call `take_in` with every classification, then `settle`, then `looks`. A look's `gold` marks an expert's."""

    def __init__(self, choices: Choices, spool: Spool) -> None:
        self.choices = choices
        self.spool = spool
        self.inventory = Inventory(choices)
        self.tools = self.inventory.toolbox.tools
        self.account = Account()
        self._has_row_options = any(getattr(choices, name) for name in _ROW_OPTIONS)
        # The users that each --expert stands for: it may be an id.
        self._users_of_expert: dict[str, set[str]] = {name: set() for name in choices.expert}
        self._subject_of_image: dict[str, str] = {}
        # Under --separate-frames, the frames of each image that have marks.
        self._frames_of_image: defaultdict[str, set[int]] = defaultdict(set)
        self.rows_of_volunteer: defaultdict[str, int] = defaultdict(int)

        # The rest is for the findings. Marks are counted by their tool's place, and rows by their route.
        self.kept_marks: defaultdict[int, int] = defaultdict(int)
        self.marks_of_other_tools: Counter[int] = Counter()
        self.unreached_rows: Counter[int] = Counter()
        self.rows_without_field: Counter[str] = Counter()
        self.repeats_from_other_sessions = 0
        self.rows_overtaken_by_later_ones = 0
        # Those that --drop-answer leaves without a classification.
        self.lost_images: set[str] = set()
        self.shared_image_name: str | None = None

    # The first pass

    def take_in(self, row: Classification, subject: Subject, answers: Answers) -> None:
        """Keep a classification for later, unless the options rule it out by itself."""
        if not self._has_row_options:
            self.spool.add(row, subject)
            return
        reason = self._against_row(row, answers)
        if reason:
            self.account.drop(reason, 1, row.marks)
            return
        names = self._expert_names_of(row)
        if row.session and self.choices.anonymous_by_session:
            row.user = f"{row.user} in session {row.session}"
        for name in names:
            self._users_of_expert[name].add(row.user)
            row.gold = True
        self.spool.add(row, subject)

    def _against_row(self, row: Classification, answers: Answers) -> str | None:
        choices = self.choices
        version = self.inventory.routes[row.route].version
        if version.number < choices.oldest_version:
            return "version before --min-version"
        if choices.workflow not in (None, version.workflow):
            return ANOTHER_WORKFLOW
        if row.gold and choices.expert and not self._expert_names_of(row):
            return "gold standard of another expert"
        for reply in answers.replies:
            reason = choices.unwanted_answers.get((reply.task, reply.text.casefold()))
            if reason:
                self.lost_images.add(row.image)
                return reason
        return None

    def _expert_names_of(self, row: Classification) -> list[str]:
        return [name for name in self.choices.expert if name in (row.user, row.user_id)]

    # Between the passes

    def settle(self) -> None:
        """Choose the tasks and the columns, and find the repeats and the experts."""
        choices = self.choices
        inventory = self.inventory
        workflow, self.tasks = choose_tasks(inventory, choices)
        require_questions(inventory, choices, workflow)
        self.account.workflow = workflow
        self.account.task = ", ".join(self.tasks)
        self._against_routes = reasons_against_routes(inventory, choices, workflow, self.tasks)
        self._against_tools = [self._against_tool(tool) for tool in self.tools]
        self._kinds = [route.kind_of(self.tasks) for route in inventory.routes]
        self._settle_columns()
        self.spool.find_repeats(self._counting_routes())
        self._settle_experts()

    def _against_tool(self, tool: Tool) -> str | None:
        if tool.task not in self.tasks:
            return "another task"
        return tool.objection(self.choices)

    def _settle_columns(self) -> None:
        choices = self.choices
        places = [
            place
            for place, tool in self.inventory.tools()
            if tool.version.workflow == self.account.workflow
            and tool.is_in_reach(choices)
            and not self._against_tools[place]
        ]
        tools = [self.tools[place] for place in places]
        self.classes = [self._class_of(tool) for tool in self.tools]
        self.has_classes = choices.classes or (not choices.ignore_classes and _are_of_several_classes(tools))
        self.marked_frames = sorted({tool.frame for tool in tools})
        self.has_frames = len(self.marked_frames) > 1 and not choices.separate_frames
        self.sub_tasks = self.inventory.sub_tasks_of(places)
        self.answer_columns = len(self.sub_tasks) if choices.answers else 0

    def _class_of(self, tool: Tool) -> str:
        if tool.label or len(self.tasks) == 1:
            return tool.name
        return f"{tool.task} {tool.name}"  # Each task numbers its tools from 0.

    def _counting_routes(self) -> Iterator[CountingRoute]:
        is_extract = self.inventory.is_extract
        # An extract has a row for each task, and one that never reached it is blank, like an empty answer.
        kind_if_unreached = EMPTY if is_extract and not self.choices.drop_unreached else None
        for place, route in enumerate(self.inventory.routes):
            if not self._against_routes[place]:
                part = min(route.kinds) if is_extract else ""
                yield CountingRoute(place, self._kinds[place] == kind_if_unreached, part)

    def _settle_experts(self) -> None:
        self.experts, share_an_image = self.spool.experts()
        self._tells_experts_apart = share_an_image or len(self._users_of_expert) > 1
        for name, users in self._users_of_expert.items():
            if users.isdisjoint(self.experts):
                raise InputError(f"--expert: user {name!r} has no classification of this task.")

    def tables(self) -> dict[str, dict[str, type]]:
        """The tables of marks that there are to write, each with the types of its columns."""
        type_of_user: dict[str, type | None] = {"volunteers": int}
        if self.experts:
            type_of_user["experts"] = str if self._tells_experts_apart else None
        return {
            name: self.choices.columns(
                user, has_classes=self.has_classes, has_frames=self.has_frames, sub_tasks=self.answer_columns
            )
            for name, user in type_of_user.items()
        }

    # The second pass

    def looks(self) -> Iterator[Look]:
        """In file order. The account is complete once all have been taken."""
        if self.choices.separate_frames:
            self._find_marked_frames()
        for row, repeat in self.spool.rows():
            reason = self._against_routes[row.route] or (repeat and self._against_repeat(row, repeat))
            if reason:
                self.account.drop(reason, 1, row.marks)
                continue
            runs = self._keep(row)
            if not self.choices.separate_frames:
                yield row, row.image, runs
                continue
            for frame, image in self.frames_as_images(row.image).items():
                yield row, image, [run for run in runs if self.tools[run.tool].frame == frame]
        for place, count in sorted(self.kept_marks.items()):
            self.account.labels[self.classes[place]] += count

    def frames_as_images(self, image: str) -> dict[int, str]:
        """Whoever saw a subject saw all its frames, which are known only from the marks on them."""
        frames = sorted(self._frames_of_image.get(image) or [0])
        return {frame: f"{image}_frame{frame}" for frame in frames}

    def _find_marked_frames(self) -> None:
        for row, _ in self.spool.rows():
            if self._against_routes[row.route]:
                continue
            for run in row.runs:
                if not self._against_run(run):
                    self._frames_of_image[row.image].add(self.tools[run.tool].frame)

    def _against_run(self, run: Run) -> str | None:
        reason = self._against_tools[run.tool] or run.fault
        if reason == OUTSIDE and not self.choices.drop_outside:
            return None
        return reason

    def _against_repeat(self, row: Classification, repeat: Repeat) -> str | None:
        if repeat.same_id:
            return "same classification_id as an earlier row"
        gives_way = self._kinds[row.route] is None and self._kinds[repeat.first_route] is not None
        if self.choices.keep_repeats and not row.gold and not gives_way:
            return None
        self.repeats_from_other_sessions += repeat.other_session
        self.rows_overtaken_by_later_ones += repeat.overtaken
        return NO_ANSWER if gives_way else "repeat classification"

    def _keep(self, row: Classification) -> list[Run]:
        """Count the row, and return the marks that it gives."""
        account = self.account
        kept = []
        marks = 0
        for run in row.runs:
            reason = self._against_run(run)
            if reason:
                account.dropped_marks[reason] += run.marks
                if reason == ANOTHER_TOOL:
                    self.marks_of_other_tools[run.tool] += run.marks
                continue
            kept.append(run)
            marks += run.marks
            self.kept_marks[run.tool] += run.marks
            if run.fault == OUTSIDE:
                account.outside_marks += run.marks
        if row.gold:
            account.expert_rows += 1
            account.expert_marks += marks
        else:
            account.volunteer_rows += 1
            account.volunteer_marks += marks
            self.rows_of_volunteer[row.user] += 1

        if self._kinds[row.route] is None:
            account.unreached_rows += 1
            self.unreached_rows[row.route] += 1
        if row.image != row.subject and self._subject_of_image.setdefault(row.image, row.subject) != row.subject:
            self.shared_image_name = row.image
        if not all(row.fields):
            named = zip(self.choices.field, row.fields, strict=False)
            self.rows_without_field.update(name for name, text in named if not text)
        self.lost_images.discard(row.image)
        return kept


def _are_of_several_classes(tools: list[Tool]) -> bool:
    """Two tools without labels may be two ways to draw one thing, but not if they are of the same type."""
    labels = {tool.label for tool in tools if tool.label}
    unlabelled = {(tool.type, tool.task, tool.number) for tool in tools if not tool.label}
    types_of_unlabelled = {tool.type for tool in tools if not tool.label}
    return len(labels) > 1 or len(unlabelled) > len(types_of_unlabelled)
