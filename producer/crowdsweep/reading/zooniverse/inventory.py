"""What an export holds, counted as it is read, and the same in words for `extract --list`."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest

import msgspec

from crowdsweep.reading.zooniverse.drawings import Run, Tool, Toolbox
from crowdsweep.reading.zooniverse.options import Choices
from crowdsweep.reading.zooniverse.values import Version
from crowdsweep_common.errors import counted

# The kinds of answer to a task: an empty list, anything but marks, and marks. Of several, the greatest stands.
EMPTY = 0
FOREIGN = 1
DRAWN = 2

# Typed answers may all differ, so only so many are told apart.
_MOST_ANSWERS_KEPT = 100
_MOST_ANSWERS_SHOWN = 8
_LONGEST_ANSWER_SHOWN = 60


class Reply(msgspec.Struct, gc=False):
    """One thing that was chosen or typed in answer to a question."""

    task: str
    wording: str
    text: str


class Answers(msgspec.Struct, gc=False):
    """How one classification answered its tasks."""

    # The kind of answer to each task that it reached.
    kinds: dict[str, int]
    runs: list[Run]
    replies: list[Reply]

    def add_replies(self, task: str, wording: str, texts: list[str]) -> None:
        self.replies += [Reply(task, wording, text) for text in texts]


@dataclass(slots=True)
class Route:
    """One way through a workflow. The classifications that took it all count as looks for a task, or none does."""

    version: Version
    kinds: dict[str, int]
    rows: int = 0

    def kind_of(self, tasks: Iterable[str]) -> int | None:
        """The greatest kind among its answers to these; None if it reached none."""
        return max((self.kinds[task] for task in tasks if task in self.kinds), default=None)


class Tally:
    """How often each answer was given to one question."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self.total = 0

    def add(self, text: str, count: int = 1) -> None:
        self.total += count
        if len(self._counts) < _MOST_ANSWERS_KEPT or text in self._counts:
            self._counts[text] += count

    @classmethod
    def of(cls, tallies: Iterable["Tally"]) -> "Tally":
        whole = cls()
        for tally in tallies:
            whole._counts += tally._counts
            whole.total += tally.total
        return whole

    def __str__(self) -> str:
        shown = self._counts.most_common(_MOST_ANSWERS_SHOWN)
        words = [f"{_shortened(text)} ({count:,})" for text, count in shown]
        others = self.total - sum(count for _, count in shown)
        if others:
            words.append(f"others ({others:,})")
        return ", ".join(words) or "no answers"


class Inventory:
    def __init__(self, choices: Choices) -> None:
        self.is_extract = False
        self.toolbox = Toolbox(choices)
        self.routes: list[Route] = []
        # For each place in the toolbox: its marks, those of them with each fault, and its sub-tasks' answers.
        self.drawn: defaultdict[int, int] = defaultdict(int)
        self.faults: defaultdict[int, Counter[str]] = defaultdict(Counter)
        self.sub_tasks: defaultdict[int, defaultdict[int, Tally]] = defaultdict(lambda: defaultdict(Tally))
        # For each workflow, the answers to each question.
        self.questions: defaultdict[str, defaultdict[str, Tally]] = defaultdict(lambda: defaultdict(Tally))
        # The wordings of each workflow's question: a later version may ask something else under its key.
        self.wordings: defaultdict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        # The names of the subjects' fields, in order, if they were read.
        self.fields: dict[str, None] = {}
        self.gold_rows: Counter[str] = Counter()
        self.nameless_rows = 0
        self._places: dict[tuple[object, ...], int] = {}

    def add(self, version: Version, answers: Answers) -> int:
        """Count a classification, and return the place of its route."""
        place = self._places.setdefault((version, *answers.kinds.items()), len(self.routes))
        if place == len(self.routes):
            self.routes.append(Route(version, answers.kinds))
        self.routes[place].rows += 1
        for run in answers.runs:
            self.drawn[run.tool] += run.marks
            if run.fault:
                self.faults[run.tool][run.fault] += run.marks
            if run.answers:
                self._add_sub_tasks(run)
        for reply in answers.replies:
            self.questions[version.workflow][reply.task].add(reply.text)
            self.wordings[version.workflow, reply.task][reply.wording] = None
        return place

    def _add_sub_tasks(self, run: Run) -> None:
        for number, text in enumerate(run.answers):
            tally = self.sub_tasks[run.tool][number]  # Also one that nobody answers is listed.
            if text:
                tally.add(text, run.marks)

    def tools(self) -> Iterator[tuple[int, Tool]]:
        """Each tool that drew something, with its place in the toolbox."""
        return ((place, self.toolbox.tools[place]) for place in self.drawn)

    def sub_tasks_of(self, places: Iterable[int]) -> list[Tally]:
        """The answers to each sub-task of these tools together."""
        of_tools = [self.sub_tasks[place].values() for place in places]
        return [Tally.of(tallies) for tallies in zip_longest(*of_tools, fillvalue=Tally())]


# In words


def list_inventory(inventory: Inventory) -> str:
    fields = ", ".join(map(repr, inventory.fields))
    lines = [
        list_workflows(inventory),
        f"Subject fields: {fields or 'none'}",
        f"Gold-standard rows: {with_counts(inventory.gold_rows) or 'none'}",
    ]
    return "\n".join(lines)


def list_workflows(inventory: Inventory) -> str:
    workflows = sorted({route.version.workflow for route in inventory.routes}, key=_as_people_count)
    lines = [line for workflow in workflows for line in _workflow_lines(inventory, workflow)]
    shapes = dict.fromkeys(shape for _, tool in inventory.tools() for shape in tool.type.shapes)
    lines.append(f"Values of --shape that take marks: {', '.join(shapes) or 'none'}")
    return "\n".join(lines)


def with_counts(counts: Counter[str]) -> str:
    return ", ".join(f"{name!r} ({count:,})" for name, count in counts.most_common())


def question_in_words(inventory: Inventory, workflow: str, task: str) -> str:
    wordings = [wording for wording in inventory.wordings[workflow, task] if wording]
    heading = "Answers"
    if wordings:
        heading += f" to {_shortened(wordings[-1])}"
    if len(wordings) > 1:
        heading += f" and {counted(len(wordings) - 1, 'other wording')}"
    return f"{heading}: {inventory.questions[workflow][task]}"


def _workflow_lines(inventory: Inventory, workflow: str) -> Iterator[str]:
    rows_of_version: Counter[Version] = Counter()
    rows_of_task: Counter[str] = Counter()
    foreign_rows: Counter[str] = Counter()
    for route in inventory.routes:
        if route.version.workflow != workflow:
            continue
        rows_of_version[route.version] += route.rows
        for task, kind in route.kinds.items():
            rows_of_task[task] += route.rows
            if kind == FOREIGN:
                foreign_rows[task] += route.rows

    yield f"Workflow {workflow or '(unnamed)'}: {counted(rows_of_version.total(), 'row')}"
    versions = [f"{_dotted(version)} ({rows:,})" for version, rows in sorted(rows_of_version.items()) if version.number]
    if versions:
        yield f"  Versions: {', '.join(versions)}"
    for task in sorted(rows_of_task, key=_as_people_count):
        heading = f"  Task {task}: {counted(rows_of_task[task], 'row')}"
        if foreign_rows[task]:
            heading += f", {foreign_rows[task]:,} with another kind of answer than marks"
        yield heading
        if task in inventory.questions[workflow]:
            yield f"    {question_in_words(inventory, workflow, task)}"
        yield from _tool_lines(inventory, workflow, task, with_versions=len(rows_of_version) > 1)


def _tool_lines(inventory: Inventory, workflow: str, task: str, with_versions: bool) -> Iterator[str]:
    places_of_alike: defaultdict[tuple[int, str, str], list[int]] = defaultdict(list)
    for place, tool in inventory.tools():
        if tool.version.workflow == workflow and tool.task == task:
            places_of_alike[tool.number, tool.label, tool.type.names[0]].append(place)
    for (number, label, type_name), places in sorted(places_of_alike.items()):
        line = f"    Tool {number} {label!r}" if label else f"    Tool {number}"
        marks = sum(inventory.drawn[place] for place in places)
        line += f": {type_name}, {counted(marks, 'mark')}"
        if with_versions:
            line += _span([inventory.toolbox.tools[place].version for place in places])
        yield line
        for sub_task, tally in enumerate(inventory.sub_tasks_of(places)):
            yield f"      Sub-task {sub_task}: {tally}"


def _span(versions: Collection[Version]) -> str:
    first = _dotted(min(versions))
    last = _dotted(max(versions))
    if first == last:
        return f", in version {first}"
    return f", in versions {first} to {last}"


def _dotted(version: Version) -> str:
    return ".".join(map(str, version.number))


def _as_people_count(name: str) -> tuple[int, str]:
    """T2 comes before T10."""
    return len(name), name


def _shortened(text: str) -> str:
    if len(text) > _LONGEST_ANSWER_SHOWN:
        text = text[:_LONGEST_ANSWER_SHOWN] + "..."
    return repr(text)
