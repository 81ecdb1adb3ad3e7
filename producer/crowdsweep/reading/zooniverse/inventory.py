"""An export's inventory in words."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest

from crowdsweep.reading.zooniverse.drawings import (
    FOREIGN,
    INCOMPLETE,
    Drawings,
    Kinds,
    Reply,
    Tally,
    Toolbox,
    shortened,
)
from crowdsweep.reading.zooniverse.options import Choices
from crowdsweep.reading.zooniverse.values import Version
from crowdsweep_common.errors import counted

# What an export holds, counted as it is read.


@dataclass(slots=True)
class Route:
    """One way through a workflow. Classifications that share it share their standing towards any task."""

    version: Version
    kinds: Kinds
    rows: int = 0

    def kind_of(self, tasks: Iterable[str]) -> int | None:
        """The greatest kind among its answers to these; None if it reached none."""
        return max((self.kinds[task] for task in tasks if task in self.kinds), default=None)


class Inventory:
    def __init__(self, choices: Choices) -> None:
        self.is_extract = False
        self.toolbox = Toolbox(choices)
        self.routes: list[Route] = []
        # For each place in the toolbox: its drawings, and those of them that lack a coordinate.
        self.drawn: defaultdict[int, int] = defaultdict(int)
        self.incomplete: Counter[int] = Counter()
        # The answers: for each place in the toolbox, by sub-task; and for each workflow, by question.
        self.sub_tasks: defaultdict[int, defaultdict[int, Tally]] = defaultdict(lambda: defaultdict(Tally))
        self.questions: defaultdict[str, defaultdict[str, Tally]] = defaultdict(lambda: defaultdict(Tally))
        # The wordings of each workflow's question: a later version may ask something else under its key.
        self.wordings: defaultdict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        # The names of the subjects' fields, in order, if the subjects were read.
        self.fields: dict[str, None] = {}
        self.gold_rows: Counter[str] = Counter()
        self._places: dict[tuple[object, ...], int] = {}

    def add(self, version: Version, kinds: Kinds, drawings: list[Drawings], replies: list[Reply]) -> int:
        """Count a classification, and return the place of its route."""
        place = self._places.setdefault((version, *kinds, *kinds.values()), len(self.routes))
        if place == len(self.routes):
            self.routes.append(Route(version, kinds))
        self.routes[place].rows += 1
        for run in drawings:
            self.drawn[run.tool] += run.marks
            if run.fault == INCOMPLETE:
                self.incomplete[run.tool] += run.marks
            for number, text in enumerate(run.answers):
                tally = self.sub_tasks[run.tool][number]
                if text:
                    tally.add(text, run.marks)
        for task, wording, text in replies:
            self.questions[version.workflow][task].add(text)
            self.wordings[version.workflow, task][wording] = None
        return place

    def sub_tasks_of(self, places: Iterable[int]) -> list[Tally]:
        """The answers to each sub-task of these tools together."""
        own = [self.sub_tasks[place].values() for place in places]
        return [Tally.of(tallies) for tallies in zip_longest(*own, fillvalue=Tally())]


def with_counts(counts: Counter[str]) -> str:
    return ", ".join(f"{name!r} ({count:,})" for name, count in counts.most_common())


def question_in_words(inventory: Inventory, workflow: str, task: str) -> str:
    wordings = [shortened(wording) for wording in inventory.wordings[workflow, task] if wording]
    asked = f" to {wordings[-1]}" if wordings else ""
    others = f" and {counted(len(wordings) - 1, 'other wording')}" if wordings[1:] else ""
    return f"Answers{asked}{others}: {inventory.questions[workflow][task]}"


def list_inventory(inventory: Inventory) -> str:
    fields = [repr(name) for name in inventory.fields if name != "retired"]  # Zooniverse adds that one.
    return (
        f"{list_workflows(inventory)}\nSubject fields: {', '.join(fields) or 'none'}"
        f"\nGold-standard rows: {with_counts(inventory.gold_rows) or 'none'}"
    )


def list_workflows(inventory: Inventory) -> str:
    workflows = sorted({route.version.workflow for route in inventory.routes}, key=_natural)
    lines = [line for workflow in workflows for line in _workflow_lines(inventory, workflow)]
    shapes = {shape: None for place in inventory.drawn for shape in inventory.toolbox.tools[place].type.shapes}
    return "\n".join([*lines, f"Values of --shape that take marks: {', '.join(shapes) or 'none'}"])


def _workflow_lines(inventory: Inventory, workflow: str) -> Iterator[str]:
    versions: Counter[Version] = Counter()
    tasks: Counter[str] = Counter()
    foreign: Counter[str] = Counter()
    for route in inventory.routes:
        if route.version.workflow == workflow:
            versions[route.version] += route.rows
            for task, kind in route.kinds.items():
                tasks[task] += route.rows
                foreign[task] += route.rows if kind == FOREIGN else 0
    yield f"Workflow {workflow or '(unnamed)'}: {counted(versions.total(), 'row')}"
    if numbered := [f"{_dotted(version)} ({rows:,})" for version, rows in sorted(versions.items()) if version.number]:
        yield f"  Versions: {', '.join(numbered)}"
    for task in sorted(tasks, key=_natural):
        other = f", {foreign[task]:,} with another kind of answer than marks" if foreign[task] else ""
        yield f"  Task {task}: {counted(tasks[task], 'row')}{other}"
        if task in inventory.questions[workflow]:
            yield f"    {question_in_words(inventory, workflow, task)}"
        yield from _tool_lines(inventory, workflow, task, dated=len(versions) > 1)


def _tool_lines(inventory: Inventory, workflow: str, task: str, dated: bool) -> Iterator[str]:
    tools = inventory.toolbox.tools
    alike: defaultdict[tuple[int, str, str], list[int]] = defaultdict(list)
    for place in inventory.drawn:
        if ((tool := tools[place]).version.workflow, tool.task) == (workflow, task):
            alike[tool.number, tool.label, tool.type.names[0]].append(place)
    for (number, label, shape), places in sorted(alike.items()):
        name = f"Tool {number} {label!r}" if label else f"Tool {number}"
        span = _span([tools[place].version for place in places]) if dated else ""
        yield f"    {name}: {shape}, {counted(sum(inventory.drawn[place] for place in places), 'mark')}{span}"
        yield from (f"      Sub-task {at}: {tally}" for at, tally in enumerate(inventory.sub_tasks_of(places)))


def _span(versions: Collection[Version]) -> str:
    first, last = _dotted(min(versions)), _dotted(max(versions))
    return f", in version {first}" if first == last else f", in versions {first} to {last}"


def _dotted(version: Version) -> str:
    return ".".join(map(str, version.number))


def _natural(name: str) -> tuple[int, str]:
    """T2 comes before T10."""
    return len(name), name
