"""What an export holds, counted as it is read."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import zip_longest

from crowdsweep.reading.zooniverse.annotations import Kinds, Reply
from crowdsweep.reading.zooniverse.answers import Tally
from crowdsweep.reading.zooniverse.choices import Choices
from crowdsweep.reading.zooniverse.toolbox import INCOMPLETE, Drawings, Toolbox
from crowdsweep.reading.zooniverse.values import Version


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
