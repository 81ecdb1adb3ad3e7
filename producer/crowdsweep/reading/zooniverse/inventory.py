"""What an export holds, counted as it is read."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from crowdsweep.reading.zooniverse.annotations import Answers
from crowdsweep.reading.zooniverse.drawings import Drawing, Toolbox, Version


@dataclass(slots=True)
class Route:
    """One way through a workflow. Classifications that share it share their standing towards any task."""

    version: Version
    answers: Answers
    rows: int = 0


class Contents:
    def __init__(self) -> None:
        self.is_extract = False
        self.toolbox = Toolbox()
        self.routes: list[Route] = []
        # For each place in the toolbox: its drawings, and those of them that lack a coordinate.
        self.drawn: defaultdict[int, int] = defaultdict(int)
        self.incomplete: Counter[int] = Counter()
        # The names of the subjects' fields, in order, if the subjects were read.
        self.fields: dict[str, None] = {}
        self.gold_rows: Counter[str] = Counter()
        self._places: dict[tuple[object, ...], int] = {}

    def add(self, version: Version, answers: Answers, drawings: list[Drawing], gold_user: str | None) -> int:
        """Count a classification, and return the place of its route."""
        place = self._places.setdefault((version, *answers, *answers.values()), len(self.routes))
        if place == len(self.routes):
            self.routes.append(Route(version, answers))
        self.routes[place].rows += 1
        drawn = self.drawn
        for tool, x, y, _ in drawings:
            drawn[tool] += 1
            if x != x or y != y:
                self.incomplete[tool] += 1
        if gold_user:
            self.gold_rows[gold_user] += 1
        return place
