"""Which of a classification's drawings become marks."""

from collections import Counter
from math import inf, isnan

from crowdsweep.reading.zooniverse.account import Account
from crowdsweep.reading.zooniverse.cells import Sizes
from crowdsweep.reading.zooniverse.choices import DRAWN_AS, Choices, is_named
from crowdsweep.reading.zooniverse.drawings import EXTENTS, POINT, Drawing, Tool

HAS_A_CENTRE = "circle, ellipse or rectangle (see --centres)"
_OUTSIDE = "outside the image"
_UNKNOWN_SIZE = inf, inf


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

    def keep(self, drawings: list[Drawing], sizes: Sizes) -> list[Drawing]:
        if len(set(drawings)) < len(drawings) and not self._choices.keep_repeats:
            drawings = self._without_copies(drawings)
        marks: list[Drawing] = []
        reasons, frames, extents, kept = self._reasons, self._frames, self._extents, self.kept
        for drawing in drawings:
            place, x, y, _ = drawing
            if not (reason := reasons[place]):
                width, height = sizes.get(frames[place], _UNKNOWN_SIZE)
                # Most drawings are points well inside their image, and need no closer look.
                if extents or not (0.0 <= x <= width and 0.0 <= y <= height):
                    reason = self._fault(drawing, sizes)
                    if reason == _OUTSIDE and not self._choices.drop_outside:
                        self._account.outside_marks += 1
                        reason = None
            if reason:
                self._account.dropped_marks[reason] += 1
            else:
                marks.append(drawing)
                kept[place] += 1
        return marks

    def _without_copies(self, drawings: list[Drawing]) -> list[Drawing]:
        counts = Counter(drawings)
        for drawing, count in counts.items():
            reason = self._reasons[drawing[0]] or self._fault(drawing, {}) or "copy of another mark"
            self._account.drop(reason, 0, count - 1)
        return list(counts)

    def _fault(self, drawing: Drawing, sizes: Sizes) -> str | None:
        place, x, y, rest = drawing
        tool = self._tools[place]
        if isnan(x + y):
            return "missing coordinate"
        if not all(extent > 0 for extent in rest[: self._extents]):
            return "no extent"
        if self._extents and "angle" in tool.parameters and rest[self._extents] % 180 > 0:
            return "rotated rectangle"
        size = sizes.get(tool.frame)
        return _OUTSIDE if size and not (0 <= x <= size[0] and 0 <= y <= size[1]) else None
