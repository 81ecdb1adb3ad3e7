"""The answers that come with marks: to a workflow's questions, and to the sub-tasks of each mark."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from crowdsweep.reading.zooniverse.tool_types import Mark
from crowdsweep.reading.zooniverse.values import joined, text_of

_MOST_KEPT, _MOST_SHOWN, _LONGEST_SHOWN = 100, 8, 60


class Tally:
    """How often each answer was given. Typed ones may all differ, so it only tells the first hundred apart."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self.total = 0

    def add(self, text: str, count: int = 1) -> None:
        self.total += count
        if len(self._counts) < _MOST_KEPT or text in self._counts:
            self._counts[text] += count

    @classmethod
    def of(cls, tallies: Iterable["Tally"]) -> "Tally":
        whole = cls()
        for tally in tallies:
            whole._counts += tally._counts
            whole.total += tally.total
        return whole

    def __str__(self) -> str:
        shown = self._counts.most_common(_MOST_SHOWN)
        words = ", ".join(f"{shortened(text)} ({count:,})" for text, count in shown)
        others = self.total - sum(count for _, count in shown)
        return f"{words}, others ({others:,})" if others else words or "no answers"


def shortened(text: str) -> str:
    return repr(text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "...")


def picked(value: Any) -> list[str]:
    """Each thing that was chosen or typed. A survey gives its choices, and a dropdown its labels or values."""
    if isinstance(value, list):
        return [text for each in value for text in picked(each)]
    if isinstance(value, dict):
        return [] if "task" in value else picked(value.get("choice") or value.get("label") or value.get("value"))
    # Half of an emoji could not be written.
    return [text.encode(errors="replace").decode()] if (text := text_of(value)) else []


def sub_task_answers(details: Any) -> tuple[str, ...]:
    if not isinstance(details, list):
        return ()
    return tuple([joined(picked(each.get("value") if isinstance(each, dict) else each)) for each in details])


def put_into_details(marks: list[Mark], apart: dict[tuple[str, int], Any]) -> None:
    """Classifier 2.0 keeps sub-tasks' answers apart, by their key and their mark's index. `details` only names them."""
    for index, mark in enumerate(marks):
        for detail in (isinstance(mark, dict) and mark.get("details")) or ():
            if isinstance(detail, dict) and "task" in detail:
                detail["value"] = apart.get((detail["task"], index))
