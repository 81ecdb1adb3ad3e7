"""Columns of names: of images, users, classes and groups."""

import itertools
from collections import defaultdict
from collections.abc import Collection

import numpy as np

from crowdsweep.reading.columnar.batch import Batch
from crowdsweep_common.arrays import Integers
from crowdsweep_common.study.viewers import UNKNOWN_USER

NO_NAME = UNKNOWN_USER


class Names:
    """Numbers the names as they are met, over all the batches of a source."""

    def __init__(self, blanks: Collection[str] = ()) -> None:
        self._blanks = dict.fromkeys(["", *blanks], NO_NAME)
        self._number_of = defaultdict(itertools.count().__next__, self._blanks)

    def read(self, batch: Batch, column: int | str | None) -> Integers:
        """In place of a column's position, text is the name on every row."""
        if not isinstance(column, int):
            return self.repeat(column, len(batch.lines))
        cells, codes = batch.texts[column]
        return np.fromiter(map(self._number_of.__getitem__, batch.table.texts(cells)), np.int32).take(codes)

    def repeat(self, name: str | None, rows: int) -> Integers:
        return np.full(rows, self._number_of[(name or "").strip()], np.int32)

    @property
    def met(self) -> list[str]:
        return list(self._number_of)[len(self._blanks) :]

    def sort(self, numbers: Integers) -> tuple[tuple[str, ...], Integers]:
        """The names that these numbers stand for, sorted, and the numbers as places among them."""
        if not (met := self.met):
            return (), numbers
        used = np.zeros(len(met) + 1, bool)
        used[numbers] = True
        order = sorted(np.flatnonzero(used[:-1]).tolist(), key=met.__getitem__)
        places = np.full(len(met) + 1, NO_NAME, np.int32)
        places[order] = np.arange(len(order))
        return tuple(map(met.__getitem__, order)), places.take(numbers)
