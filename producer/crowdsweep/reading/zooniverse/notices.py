"""What was kept or merged that its owner may not expect."""

from collections import Counter
from collections.abc import Iterator

from crowdsweep.reading.zooniverse.drawings import ROTATED
from crowdsweep.reading.zooniverse.inventory import question_in_words, with_counts
from crowdsweep.reading.zooniverse.selection import Selection
from crowdsweep_common.errors import counted, name_some

_MOST_FRAMES = 10
_BLANKS_OF_AN_EXTRACT = "an extract does not show which blank rows never reached the task, as the export does."


def notices(selection: Selection) -> Iterator[str]:
    account, choices, inventory = selection.account, selection.choices, selection.inventory
    yield from _about_tools(selection)
    yield from _about_unlabelled(selection)
    yield from _about_frames(selection)
    yield from _about_sub_tasks(selection)
    yield from _about_questions(selection)
    if account.unreached_rows:
        yield _about_unreached(selection)
    if selection.other_sessions:
        yield (
            f"Dropped as repeats: {counted(selection.other_sessions, 'row')} by people who were not logged in, from "
            "one address but another browser session. If they are different people, as in a classroom, "
            "use --anonymous-by-session."
        )
    if inventory.is_extract and choices.drop_unreached:
        yield f"--drop-unreached: {_BLANKS_OF_AN_EXTRACT} All are taken as answers."
    elif inventory.is_extract and selection.overtaken:
        blanks = counted(selection.overtaken, "blank row")
        yield f"Dropped {blanks} for the same user's later marks: {_BLANKS_OF_AN_EXTRACT}"
    if rotated := account.dropped_marks[ROTATED]:
        yield f"Dropped {counted(rotated, ROTATED)}; --shape rotated-box takes them, with the upright ones."
    if account.outside_marks:
        yield f"Kept {counted(account.outside_marks, 'mark')} outside the image; --drop-outside drops them."
    if selection.shared_image_name:
        yield f"Different subjects share an image name, such as {selection.shared_image_name!r}, and are merged."
    for name, rows in selection.blank_fields.items():
        yield f"--field {name}: it is blank for {counted(rows, 'row')}, whose subjects lack it."


def _about_tools(selection: Selection) -> Iterator[str]:
    account, choices = selection.account, selection.choices
    tools = [selection.tools[place] for place in selection.kept_marks]
    if len(account.labels) > 1 and not choices.classes and not choices.tool:
        yield (
            f"The marks of several tools are merged: {with_counts(account.labels)}. "
            "--classes keeps their labels, and --tool chooses among them."
        )
    unlabelled = {selection.classes[place] for place in selection.kept_marks if not selection.tools[place].label}
    if choices.classes and unlabelled:
        yield f"The file gives some tools no label, so their classes are {name_some(sorted(unlabelled), 30)}."
    for name in choices.tool:
        named = [tool for tool in tools if tool.is_named(name)]
        if not named:
            yield f"--tool {name}: no mark that was kept has this tool. --list shows the tools."
        elif len(labels := {tool.label.casefold(): tool.label for tool in named if tool.label}) > 1:
            yield (
                f"--tool {name} has different labels in different workflow versions: "
                f"{name_some(sorted(labels.values()), 30)}. All are taken; give --tool a label to take one."
            )


def _about_unlabelled(selection: Selection) -> Iterator[str]:
    marks = sum(count for place, count in selection.unchosen_marks.items() if not selection.tools[place].label)
    if marks and not all(name.strip().isdecimal() for name in selection.choices.tool):
        yield (
            f"--tool: dropped {counted(marks, 'mark')} whose tools have no label in this file, so they may be of the "
            "tool that you named. Name it by its number too, with --tool N; --list shows the numbers."
        )


def _about_frames(selection: Selection) -> Iterator[str]:
    frames: Counter[int] = Counter()
    for place, count in selection.kept_marks.items():
        frames[selection.tools[place].frame] += count
    if len(frames) > 1 and not selection.choices.separate_frames:
        counts = ", ".join(f"frame {frame} ({count:,})" for frame, count in sorted(frames.items())[:_MOST_FRAMES])
        yield (
            f"The marks of {len(frames):,} frames are merged: {counts}{', ...' if len(frames) > _MOST_FRAMES else ''}. "
            "If the frames show different scenes or times, use --separate-frames."
        )


def _about_sub_tasks(selection: Selection) -> Iterator[str]:
    lines = "".join(f"\n  Sub-task {at}: {tally}" for at, tally in enumerate(selection.sub_tasks) if tally.total)
    asking = {selection.classes[place] for place in selection.kept_marks if selection.inventory.sub_tasks[place]}
    if not selection.choices.answers:
        if lines:
            yield f"Marks have answers to sub-tasks, which only --answers keeps. The file has:{lines}"
    elif not selection.sub_tasks:
        yield "--answers: these marks have no sub-tasks, so no column is added."
    elif len(asking) > 1:
        yield (
            f"--answers: the sub-tasks of {name_some(sorted(asking), 30)} share the columns. "
            "If they ask different things, take one tool at a time with --tool."
        )


def _about_questions(selection: Selection) -> Iterator[str]:
    choices, inventory, workflow = selection.choices, selection.inventory, selection.account.workflow
    unused = inventory.questions[workflow].keys() - {*choices.question, *(task for task, _ in choices.unwanted_answers)}
    if lines := "".join(f"\n  Task {task}. {question_in_words(inventory, workflow, task)}" for task in sorted(unused)):
        yield (
            "Questions were answered too. If an answer means that the marks are incomplete, drop its classifications "
            f"with --drop-answer 'KEY=TEXT'; --question KEY keeps the answers as a column. The file has:{lines}"
        )
    for (task, _), reason in choices.unwanted_answers.items():
        if reason not in selection.account.dropped_rows:
            yield f"--drop-answer: no row was dropped for the {reason}. {question_in_words(inventory, workflow, task)}."
    if lost := selection.lost_images:
        yield (
            f"--drop-answer leaves out {counted(len(lost), 'image')} altogether, such as {min(lost)!r}. "
            "A total of the rest does not stand for them."
        )


def _about_unreached(selection: Selection) -> str:
    account, routes = selection.account, selection.inventory.routes
    asked = (route.version for route in routes if route.kind_of(selection.tasks) is not None)
    last = max(version for version in asked if version.workflow == account.workflow)
    later = sum(rows for route, rows in selection.unreached_rows.items() if routes[route].version > last)
    removed = f" The task may have been removed: nobody answered it in the versions of {later:,} of them."
    return (
        f"Kept {counted(account.unreached_rows, 'row')} that never reached task {account.task}, as having looked and "
        f"marked nothing; --drop-unreached drops them.{removed if later else ''}"
    )
