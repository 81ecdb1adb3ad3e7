"""Tells the owner of an export what was kept, merged or dropped that they may not expect."""

from collections import Counter

from crowdsweep.reading.zooniverse.drawings import OPEN_LINE, ROTATED
from crowdsweep.reading.zooniverse.inventory import question_in_words
from crowdsweep.reading.zooniverse.selection import Selection
from crowdsweep_common.errors import counted, name_some
from crowdsweep_common.findings import note, warn

_MOST_FRAMES_SHOWN = 10
_BLANKS_OF_AN_EXTRACT = "an extract does not show which blank rows never reached the task, as the export does."


def say_findings(selection: Selection) -> None:
    """Call it after all the looks have been taken."""
    _about_tools(selection)
    _about_marks(selection)
    _about_frames(selection)
    _about_sub_tasks(selection)
    _about_questions(selection)
    _about_unreached_rows(selection)
    _about_people(selection)
    _about_subjects(selection)


def _about_tools(selection: Selection) -> None:
    choices = selection.choices
    kept = {place: selection.tools[place] for place in selection.kept_marks}
    unlabelled = {selection.classes[place] for place, tool in kept.items() if not tool.label}
    if selection.has_classes and unlabelled:
        note(f"The file gives some tools no label, so their classes are {name_some(sorted(unlabelled), 30)}.")
    for name in choices.tool:
        named = [tool for tool in kept.values() if tool.is_named(name)]
        labels = {tool.label.casefold(): tool.label for tool in named if tool.label}
        if not named:
            warn(f"--tool {name}: no mark that was kept has this tool. --list shows the tools.")
        elif len(labels) > 1:
            warn(
                f"--tool {name} has different labels in different workflow versions: "
                f"{name_some(sorted(labels.values()), 30)}. All are taken; give --tool a label to take one."
            )
    dropped = selection.marks_of_other_tools
    without_label = sum(count for place, count in dropped.items() if not selection.tools[place].label)
    if without_label and not all(name.strip().isdecimal() for name in choices.tool):
        warn(
            f"--tool: dropped {counted(without_label, 'mark')} whose tools have no label in this file, so they may be "
            "of the tool that you named. Name it by its number too, with --tool N; --list shows the numbers."
        )


def _about_marks(selection: Selection) -> None:
    account = selection.account
    if account.dropped_marks[ROTATED]:
        rotated = counted(account.dropped_marks[ROTATED], ROTATED)
        warn(f"Dropped {rotated}; --shape rotated-box takes them, with the upright ones.")
    if account.dropped_marks[OPEN_LINE]:
        lines = counted(account.dropped_marks[OPEN_LINE], OPEN_LINE)
        note(f"Dropped {lines}: what ends far from where it began is no outline.")
    if account.outside_marks:
        note(f"Kept {counted(account.outside_marks, 'mark')} outside the image; --drop-outside drops them.")


def _about_frames(selection: Selection) -> None:
    if not selection.has_frames:
        return
    marks_on_frame: Counter[int] = Counter()
    for place, count in selection.kept_marks.items():
        marks_on_frame[selection.tools[place].frame] += count
    counts = [f"frame {frame} ({count:,})" for frame, count in sorted(marks_on_frame.items())]
    if len(counts) > _MOST_FRAMES_SHOWN:
        counts[_MOST_FRAMES_SHOWN:] = ["..."]
    warn(
        f"A subject's frames are taken as views of one image: {', '.join(counts)}. "
        "If the frames show different scenes or times, use --separate-frames."
    )


def _about_sub_tasks(selection: Selection) -> None:
    if not selection.choices.answers:
        lines = [f"\n  Sub-task {number}: {tally}" for number, tally in enumerate(selection.sub_tasks) if tally.total]
        if lines:
            note(f"Marks have answers to sub-tasks, which only --answers keeps. The file has:{''.join(lines)}")
        return
    asking = {selection.classes[place] for place in selection.kept_marks if selection.inventory.sub_tasks[place]}
    if not selection.sub_tasks:
        warn("--answers: these marks have no sub-tasks, so no column is added.")
    elif len(asking) > 1:
        warn(
            f"--answers: the sub-tasks of {name_some(sorted(asking), 30)} share the columns. "
            "If they ask different things, take one tool at a time with --tool."
        )


def _about_questions(selection: Selection) -> None:
    choices = selection.choices
    workflow = selection.account.workflow

    def in_words(task: str) -> str:
        return question_in_words(selection.inventory, workflow, task)

    used = {*choices.question, *(task for task, _ in choices.unwanted_answers)}
    unused = sorted(selection.inventory.questions[workflow].keys() - used)
    if unused:
        lines = "".join(f"\n  Task {task}. {in_words(task)}" for task in unused)
        warn(
            "Questions were answered too. If an answer means that the marks are incomplete, drop its classifications "
            f"with --drop-answer 'KEY=TEXT'; --question KEY keeps the answers as a column. The file has:{lines}"
        )
    for (task, _), reason in choices.unwanted_answers.items():
        if reason not in selection.account.dropped_rows:
            warn(f"--drop-answer: no row was dropped for the {reason}. {in_words(task)}.")
    lost = selection.lost_images
    if lost:
        warn(
            f"--drop-answer leaves out {counted(len(lost), 'image')} altogether, such as {min(lost)!r}. "
            "A total of the rest does not stand for them."
        )


def _about_unreached_rows(selection: Selection) -> None:
    account = selection.account
    routes = selection.inventory.routes
    if selection.inventory.is_extract:
        if selection.choices.drop_unreached:
            warn(f"--drop-unreached: {_BLANKS_OF_AN_EXTRACT} All are taken as answers.")
        elif selection.rows_overtaken_by_later_ones:
            blanks = counted(selection.rows_overtaken_by_later_ones, "blank row")
            warn(f"Dropped {blanks} for the same user's later marks: {_BLANKS_OF_AN_EXTRACT}")
    if not account.unreached_rows:
        return
    kept = (
        f"Kept {counted(account.unreached_rows, 'row')} that never reached task {account.task}, as having looked and "
        "marked nothing; --drop-unreached drops them."
    )
    answered_in = [route.version for route in routes if route.kind_of(selection.tasks) is not None]
    last_version = max(version for version in answered_in if version.workflow == account.workflow)
    later = sum(rows for route, rows in selection.unreached_rows.items() if routes[route].version > last_version)
    if later:
        warn(f"{kept} The task may have been removed: nobody answered it in the versions of {later:,} of them.")
    else:
        note(kept)


def _about_people(selection: Selection) -> None:
    if selection.inventory.nameless_rows:
        rows = counted(selection.inventory.nameless_rows, "row")
        note(f"No user is named in {rows}, so each such classification counts as a volunteer of its own.")
    if selection.repeats_from_other_sessions:
        warn(
            f"Dropped as repeats: {counted(selection.repeats_from_other_sessions, 'row')} by people who were not "
            "logged in, from one address but another browser session. If they are different people, as in a "
            "classroom, use --anonymous-by-session."
        )
    if not selection.experts:
        note("No gold-standard rows, so there is no table of experts; --expert USER names an expert.")


def _about_subjects(selection: Selection) -> None:
    if selection.shared_image_name:
        warn(f"Different subjects share an image name, such as {selection.shared_image_name!r}, and are merged.")
    for name, rows in selection.rows_without_field.items():
        warn(f"--field {name}: it is blank for {counted(rows, 'row')}, whose subjects lack it.")
