"""An export's contents in words."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from crowdsweep.reading.zooniverse.annotations import FOREIGN
from crowdsweep.reading.zooniverse.drawings import Version
from crowdsweep.reading.zooniverse.inventory import Contents
from crowdsweep_common.errors import counted


def with_counts(counts: Counter[str]) -> str:
    return ", ".join(f"{name!r} ({count:,})" for name, count in counts.most_common())


def list_contents(contents: Contents) -> str:
    fields = [repr(name) for name in contents.fields if name != "retired"]  # Zooniverse adds that one.
    return (
        f"{list_workflows(contents)}\nSubject fields: {', '.join(fields) or 'none'}"
        f"\nGold-standard rows: {with_counts(contents.gold_rows) or 'none'}"
    )


def list_workflows(contents: Contents) -> str:
    workflows = sorted({route.version.workflow for route in contents.routes}, key=_natural)
    return "\n".join(line for workflow in workflows for line in _workflow_lines(contents, workflow))


def _workflow_lines(contents: Contents, workflow: str) -> Iterator[str]:
    versions: Counter[Version] = Counter()
    tasks: Counter[str] = Counter()
    foreign: Counter[str] = Counter()
    for route in contents.routes:
        if route.version.workflow == workflow:
            versions[route.version] += route.rows
            for task, answer in route.answers.items():
                tasks[task] += route.rows
                foreign[task] += route.rows if answer == FOREIGN else 0
    yield f"Workflow {workflow or '(unnamed)'}: {counted(versions.total(), 'row')}"
    if numbered := [f"{_dotted(version)} ({rows:,})" for version, rows in sorted(versions.items()) if version.number]:
        yield f"  Versions: {', '.join(numbered)}"
    for task in sorted(tasks, key=_natural):
        other = f", {foreign[task]:,} with another kind of answer than marks" if foreign[task] else ""
        yield f"  Task {task}: {counted(tasks[task], 'row')}{other}"
        yield from _tool_lines(contents, workflow, task, dated=len(versions) > 1)


def _tool_lines(contents: Contents, workflow: str, task: str, dated: bool) -> Iterator[str]:
    marks: Counter[tuple[int, str, str]] = Counter()
    versions: defaultdict[tuple[int, str, str], set[Version]] = defaultdict(set)
    for place, count in contents.drawn.items():
        tool = contents.toolbox.tools[place]
        if (tool.version.workflow, tool.task) == (workflow, task):
            marks[key := (tool.index, tool.label, tool.shape)] += count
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
