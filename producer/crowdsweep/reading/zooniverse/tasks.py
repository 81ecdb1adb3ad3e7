"""What to take from an export: which shape, which workflow and tasks, and which routes through them count as a look."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from crowdsweep.reading.zooniverse.drawings import COPY, HAS_A_CENTRE, INCOMPLETE, OPEN_LINE, OUTSIDE, ROTATED
from crowdsweep.reading.zooniverse.inventory import DRAWN, EMPTY, FOREIGN, Inventory, Route, list_workflows
from crowdsweep.reading.zooniverse.options import Choices
from crowdsweep_common.errors import InputError, counted, name_some
from crowdsweep_common.shapes.registry import find_shape

NO_ANSWER = "no answer to this task"
ANOTHER_WORKFLOW = "another workflow"

# Among all the drawings of several tasks, a shape with less than this share is a sideline.
_LEAST_SHARE_OF_A_FILE = 0.1


class Offer(NamedTuple):
    """Marks that one run of `extract` could take."""

    workflow: str
    task: str
    shape: str

    def as_options(self) -> str:
        workflow = f"--workflow {self.workflow} " if self.workflow else ""
        return f"{workflow}--task {self.task} --shape {self.shape}"


def offers_in(inventory: Inventory, choices: Choices) -> Counter[Offer]:
    """The marks that the options leave to choose from, by their own shape."""
    tools = [(place, tool) for place, tool in inventory.tools() if tool.type.shapes and tool.is_in_reach(choices)]
    # An upright box is a rotated one too.
    with_rotated_boxes = {
        (tool.version.workflow, tool.task) for _, tool in tools if tool.type.shapes[0] == "rotated-box"
    }
    offers: Counter[Offer] = Counter()
    for place, tool in tools:
        offer = Offer(tool.version.workflow, tool.task, tool.type.shapes[0])
        if offer.shape == "box" and (offer.workflow, offer.task) in with_rotated_boxes:
            offer = offer._replace(shape="rotated-box")
        offers[offer] += inventory.drawn[place]
    return offers


def shape_of(offers: Counter[Offer]) -> str | None:
    """The shape to take when none is asked for: the only one, or else points. None if the user must choose."""
    shapes = {offer.shape for offer in offers}
    if len(shapes) <= 1:
        return min(shapes, default="point")
    tasks_with_points = {(offer.workflow, offer.task) for offer in offers if offer.shape == "point"}
    points = sum(marks for offer, marks in offers.items() if offer.shape == "point")
    in_those_tasks = sum(marks for offer, marks in offers.items() if (offer.workflow, offer.task) in tasks_with_points)
    if points < in_those_tasks / 2 or points < _LEAST_SHARE_OF_A_FILE * offers.total():
        return None
    return "point"


def refusal_to_choose_a_shape(offers: Counter[Offer]) -> InputError:
    lines = ["The export holds several kinds of drawing. Choose one:"]
    for offer, marks in offers.most_common():
        lines.append(f"  {offer.as_options()}  ({counted(marks, 'mark')})")
    lines.append("--centres takes circles, ellipses and rectangles together, as points.")
    return InputError("\n".join(lines))


def choose_tasks(inventory: Inventory, choices: Choices) -> tuple[str, tuple[str, ...]]:
    """The workflow and its tasks: those of the options or, where these leave it open, the only ones that fit."""
    usable = _marks_by_task(inventory, choices, objection=None)
    fitting = set()
    for workflow, task in usable:
        tasks = choices.task or (task,)
        if choices.workflow in (None, workflow) and all((workflow, named) in usable for named in tasks):
            fitting.add((workflow, tasks))
    if not fitting:
        raise _nothing_to_take(inventory, choices, usable)
    if len(fitting) > 1:
        plural = find_shape(choices.shape).plural
        keys = [(workflow, task) for workflow, tasks in fitting for task in tasks]
        menu = _menu(usable, keys, choices.shape, plural)
        raise InputError(f"Several tasks hold {plural}. Choose one, or repeat --task for several of a workflow:{menu}")
    workflow, tasks = fitting.pop()
    _require_mostly_sound(inventory, replace(choices, workflow=workflow, task=tasks))
    return workflow, tasks


def _marks_by_task(inventory: Inventory, choices: Choices, objection: str | None) -> Counter[tuple[str, str]]:
    """For each workflow and task, the whole marks of the tools that meet this objection."""
    counts: Counter[tuple[str, str]] = Counter()
    for place, tool in inventory.tools():
        marks = inventory.drawn[place] - inventory.faults[place][INCOMPLETE]
        if marks and tool.version.number >= choices.oldest_version and tool.objection(choices) == objection:
            counts[tool.version.workflow, tool.task] += marks
    return counts


def _nothing_to_take(inventory: Inventory, choices: Choices, usable: Counter[tuple[str, str]]) -> InputError:
    lines = [f"No {choices.shape} marks were found with these options. The file holds:", list_workflows(inventory)]
    if choices.tool and not all(tool.label for tool in inventory.toolbox.tools):
        lines.append("Name a tool that has no label by its number, with --tool N.")
    if usable:
        plural = find_shape(choices.shape).plural
        lines.append(f"These tasks have {plural}:{_menu(usable, usable, choices.shape, plural)}")
    centred = _marks_by_task(inventory, choices, HAS_A_CENTRE)
    if centred:
        lines.append(f"These have shapes for --shape or --centres:{_menu(centred, centred, 'shape', 'shapes')}")
    return InputError("\n".join(lines))


def _menu(counts: Counter[tuple[str, str]], keys: Iterable[tuple[str, str]], noun: str, plural: str) -> str:
    menu = ""
    for workflow, task in sorted(keys):
        options = f"--workflow {workflow} --task {task}" if workflow else f"--task {task}"
        menu += f"\n  {options}  ({counted(counts[workflow, task], noun, plural)})"
    return menu


def _require_mostly_sound(inventory: Inventory, choices: Choices) -> None:
    """If most of the chosen drawings cannot serve as their shape, the rest are no fair sample of the work."""
    marks = 0
    faults: Counter[str] = Counter()
    for place, tool in inventory.tools():
        if tool.is_in_reach(choices) and not tool.objection(choices):
            marks += inventory.drawn[place]
            faults += inventory.faults[place]
    for no_flaw in (OUTSIDE, COPY, ROTATED):
        del faults[no_flaw]
    if choices.skip_bad_rows or faults.total() <= marks / 2:
        return
    causes = ", ".join(f"{fault} ({count:,})" for fault, count in faults.most_common())
    message = f"Of {counted(marks, 'drawing')}, {faults.total():,} would be dropped: {causes}."
    if faults[OPEN_LINE]:
        message += " These lines are open, and are no outlines: they end far from where they begin."
    raise InputError(f"{message} To take the rest all the same, give --skip-bad-rows.")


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
    own_routes = [route for route in inventory.routes if route.version.workflow == workflow]
    versions_with = {
        kind: {route.version for route in own_routes if route.kinds.get(task) == kind}
        for kind in (EMPTY, FOREIGN, DRAWN)
    }
    # In these the key belongs to a question, where an empty list means that nothing was ticked.
    asking = versions_with[FOREIGN] - versions_with[DRAWN]
    first_version = min(versions_with[DRAWN] | (versions_with[EMPTY] - asking))

    def reason(route: Route) -> str | None:
        if route.version.workflow != workflow:
            return ANOTHER_WORKFLOW
        if task in route.kinds:
            is_foreign = route.kinds[task] == FOREIGN or route.version in asking
            return "another kind of answer" if is_foreign else None
        # An extract has a row for each task of a classification, reached or not.
        if choices.drop_unreached or inventory.is_extract:
            return NO_ANSWER
        if route.version < first_version:
            return "version before the task was first answered"
        return None

    return [reason(route) for route in inventory.routes]
