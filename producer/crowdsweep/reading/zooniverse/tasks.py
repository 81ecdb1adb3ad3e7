"""Which tasks are extracted, and which routes through their workflow count as a look at the image."""

from collections import Counter
from collections.abc import Iterable

from crowdsweep.reading.zooniverse.annotations import DRAWN, EMPTY, FOREIGN
from crowdsweep.reading.zooniverse.choices import Choices
from crowdsweep.reading.zooniverse.inventory import Inventory, Route
from crowdsweep.reading.zooniverse.listing import list_workflows
from crowdsweep.reading.zooniverse.toolbox import HAS_A_CENTRE
from crowdsweep_common.errors import InputError, counted, name_some
from crowdsweep_common.shapes.registry import find_shape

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
