"""An export's inventory in words."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from crowdsweep.reading.zooniverse.annotations import FOREIGN
from crowdsweep.reading.zooniverse.cells import Version
from crowdsweep.reading.zooniverse.inventory import Inventory
from crowdsweep_common.errors import counted


def with_counts(counts: Counter[str]) -> str:
    return ", ".join(f"{name!r} ({count:,})" for name, count in counts.most_common())


def list_inventory(inventory: Inventory) -> str:
    fields = [repr(name) for name in inventory.fields if name != "retired"]  # Zooniverse adds that one.
    return (
        f"{list_workflows(inventory)}\nSubject fields: {', '.join(fields) or 'none'}"
        f"\nGold-standard rows: {with_counts(inventory.gold_rows) or 'none'}"
    )


def list_workflows(inventory: Inventory) -> str:
    workflows = sorted({route.version.workflow for route in inventory.routes}, key=_natural)
    return "\n".join(line for workflow in workflows for line in _workflow_lines(inventory, workflow))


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
        yield from _tool_lines(inventory, workflow, task, dated=len(versions) > 1)


def _tool_lines(inventory: Inventory, workflow: str, task: str, dated: bool) -> Iterator[str]:
    marks: Counter[tuple[int, str, str]] = Counter()
    versions: defaultdict[tuple[int, str, str], set[Version]] = defaultdict(set)
    for place, count in inventory.drawn.items():
        tool = inventory.toolbox.tools[place]
        if (tool.version.workflow, tool.task) == (workflow, task):
            marks[key := (tool.number, tool.label, tool.type.names[0])] += count
            versions[key].add(tool.version)
    for key, count in sorted(marks.items()):
        index, label, shape = key
        name = f"Tool {index} {label!r}" if label else f"Tool {index}"
        yield f"    {name}: {shape}, {counted(count, 'mark')}{_span(versions[key]) if dated else ''}"


def _span(versions: Collection[Version]) -> str:
    first, last = _dotted(min(versions)), _dotted(max(versions))
    return f", in version {first}" if first == last else f", in versions {first} to {last}"


def _dotted(version: Version) -> str:
    return ".".join(map(str, version.number))


def _natural(name: str) -> tuple[int, str]:
    """T2 comes before T10."""
    return len(name), name
