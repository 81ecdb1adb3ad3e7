"""Which of a classification's drawings become marks."""

from math import isnan

from crowdsweep.reading.zooniverse.account import Account
from crowdsweep.reading.zooniverse.choices import DRAWN_AS, Choices, is_named
from crowdsweep.reading.zooniverse.drawings import EXTENTS, POINT, Drawing, Tool

HAS_A_CENTRE = "circle, ellipse or rectangle (see --centres)"


def reason_against(tool: Tool, choices: Choices) -> str | None:
    if choices.tool and not any(is_named(tool, name) for name in choices.tool):
        return "another tool"
    if tool.shape == DRAWN_AS[choices.shape] or (choices.centres and tool.shape in EXTENTS):
        return None
    if choices.shape != POINT:
        return "another shape"
    return HAS_A_CENTRE if tool.shape in EXTENTS else "line, polygon or other shape"


class Sieve:
    """Counts in `account` the marks that it drops, and in `kept`, by their tool's place, the others."""

    def __init__(self, tools: list[Tool], choices: Choices, task: str, account: Account) -> None:
        self._tools, self._choices, self._account = tools, choices, account
        self._reasons = [reason_against(tool, choices) if tool.task == task else "another task" for tool in tools]
        self._frames = [tool.frame for tool in tools]
        self._extents = len(choices.extents)
        self.kept = [0] * len(tools)

    def keep(self, drawings: list[Drawing], sizes: list[tuple[float, float]]) -> list[Drawing]:
        marks: list[Drawing] = []
        reasons, extents, dropped = self._reasons, self._extents, self._account.dropped_marks
        for drawing in drawings:
            place, x, y, rest = drawing
            if reason := reasons[place]:
                dropped[reason] += 1
            elif isnan(x + y):
                dropped["missing coordinate"] += 1
            elif extents and (reason := self._reason_against_extents(self._tools[place], rest)):
                dropped[reason] += 1
            else:
                marks.append(drawing)
        if len(set(marks)) < len(marks) and not self._choices.keep_repeats:
            marks = self._leaving(marks, list(dict.fromkeys(marks)), "copy of another mark")
        if sizes and len(inside := self._inside(marks, sizes)) < len(marks):
            if self._choices.drop_outside:
                marks = self._leaving(marks, inside, "outside the image")
            else:
                self._account.outside_marks += len(marks) - len(inside)
        kept = self.kept
        for mark in marks:
            kept[mark[0]] += 1
        return marks

    def _leaving(self, marks: list[Drawing], left: list[Drawing], reason: str) -> list[Drawing]:
        self._account.drop(reason, 0, len(marks) - len(left))
        return left

    def _inside(self, marks: list[Drawing], sizes: list[tuple[float, float]]) -> list[Drawing]:
        """A mark on a frame of unknown size is taken to be inside."""
        inside, frames, known = [], self._frames, range(len(sizes))
        for mark in marks:
            place, x, y, _ = mark
            width, height = sizes[frames[place]] if frames[place] in known else (0.0, 0.0)
            if (0.0 <= x <= width and 0.0 <= y <= height) or not (width and height):
                inside.append(mark)
        return inside

    def _reason_against_extents(self, tool: Tool, rest: tuple[float, ...]) -> str | None:
        if not all(extent > 0 for extent in rest[: self._extents]):
            return "no extent"
        return "rotated rectangle" if "angle" in tool.parameters and rest[self._extents] % 180 > 0 else None
