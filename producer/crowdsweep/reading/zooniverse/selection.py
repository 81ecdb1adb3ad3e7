"""Which of an export's rows and drawings become a study, and an account of all the others."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from crowdsweep.reading.zooniverse.classifications import Classification
from crowdsweep.reading.zooniverse.drawings import (
    ANOTHER_TOOL,
    DRAWN,
    EMPTY,
    FOREIGN,
    HAS_A_CENTRE,
    OUTSIDE,
    Drawings,
    Reply,
)
from crowdsweep.reading.zooniverse.inventory import Inventory, Route, list_workflows
from crowdsweep.reading.zooniverse.options import Choices
from crowdsweep.reading.zooniverse.result import Account
from crowdsweep.reading.zooniverse.spool import Repeat, Spool
from crowdsweep_common.errors import InputError, counted, name_some
from crowdsweep_common.shapes.registry import find_shape

# Which tasks are extracted, and which routes through their workflow count as a look at the image.

NO_ANSWER = "no answer to this task"
ANOTHER_WORKFLOW = "another workflow"


def choose_tasks(inventory: Inventory, choices: Choices) -> tuple[str, tuple[str, ...]]:
    """The only workflow that has the marks asked for in each --task; without one, in only one task."""
    usable, unit = _marks_by_task(inventory, choices, None), find_shape(choices.shape).plural
    fitting = {
        (workflow, choices.task or (task,))
        for workflow, task in usable
        if choices.workflow in (None, workflow) and all((workflow, named) in usable for named in choices.task)
    }
    if len(fitting) > 1:
        keys = [(workflow, task) for workflow, tasks in fitting for task in tasks]
        menu = _menu(usable, keys, choices.shape, unit)
        raise InputError(f"Several tasks hold {unit}. Choose one, or repeat --task for several of a workflow:{menu}")
    if fitting:
        return fitting.pop()
    lines = [f"No {choices.shape} marks were found with these options. The file holds:", list_workflows(inventory)]
    if choices.tool and not all(tool.label for tool in inventory.toolbox.tools):
        lines.append("Name a tool that has no label by its number, with --tool N.")
    if usable:
        lines.append(f"These tasks have {unit}:{_menu(usable, usable, choices.shape, unit)}")
    if centred := _marks_by_task(inventory, choices, HAS_A_CENTRE):
        lines.append(f"These have shapes for --shape or --centres:{_menu(centred, centred, 'shape', 'shapes')}")
    raise InputError("\n".join(lines))


def _marks_by_task(inventory: Inventory, choices: Choices, reason: str | None) -> Counter[tuple[str, str]]:
    counts: Counter[tuple[str, str]] = Counter()
    for place, drawn in inventory.drawn.items():
        tool = inventory.toolbox.tools[place]
        if tool.version.number >= choices.oldest_version and tool.objection(choices) == reason:
            counts[tool.version.workflow, tool.task] += drawn - inventory.incomplete[place]
    return +counts


def _menu(counts: Counter[tuple[str, str]], keys: Iterable[tuple[str, str]], noun: str, plural: str) -> str:
    lines = []
    for workflow, task in sorted(keys):
        options = f"--workflow {workflow} --task {task}" if workflow else f"--task {task}"
        lines.append(f"\n  {options}  ({counted(counts[workflow, task], noun, plural)})")
    return "".join(lines)


def require_questions(inventory: Inventory, choices: Choices, workflow: str) -> None:
    questions = inventory.questions[workflow]
    for task in (*choices.question, *(task for task, _ in choices.unwanted_answers)):
        if task not in questions:
            others = f" These are: {name_some(sorted(questions), 30)}." if questions else ""
            raise InputError(f"Task {task} is not a question that anybody answered in this workflow.{others}")


def reasons_against_routes(
    inventory: Inventory, choices: Choices, workflow: str, tasks: Iterable[str]
) -> list[str | None]:
    """For each route, why its rows are dropped; None where they are looks, for any of the tasks."""
    by_task = [_reasons_for_task(inventory, choices, workflow, task) for task in tasks]
    return [reasons[0] if all(reasons) else None for reasons in zip(*by_task, strict=True)]


def _reasons_for_task(inventory: Inventory, choices: Choices, workflow: str, task: str) -> list[str | None]:
    versions = {
        answer: {
            route.version
            for route in inventory.routes
            if route.version.workflow == workflow and route.kinds.get(task) == answer
        }
        for answer in (EMPTY, FOREIGN, DRAWN)
    }
    # In these the key belongs to a question, where an empty list means that nothing was ticked.
    asking = versions[FOREIGN] - versions[DRAWN]
    first = min(versions[DRAWN] | (versions[EMPTY] - asking))

    def reason(route: Route) -> str | None:
        if route.version.workflow != workflow:
            return ANOTHER_WORKFLOW
        if (answer := route.kinds.get(task)) is not None:
            return "another kind of answer" if answer == FOREIGN or route.version in asking else None
        # An extract has a row for each task of a classification, reached or not.
        if choices.drop_unreached or inventory.is_extract:
            return NO_ANSWER
        return "version before the task was first answered" if route.version < first else None

    return [reason(route) for route in inventory.routes]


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
