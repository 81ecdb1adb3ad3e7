"""The options of `extract`, checked."""

from dataclasses import dataclass
from functools import cached_property

from crowdsweep.reading.options import TextOptions
from crowdsweep.reading.tables import header_key
from crowdsweep.reading.zooniverse.options import WhichColumns, WhichMarks, WhoseMarks
from crowdsweep.reading.zooniverse.values import parse_version
from crowdsweep_common.errors import InputError
from crowdsweep_common.shapes.point import POINT
from crowdsweep_common.shapes.registry import find_shape
from crowdsweep_common.shapes.shape import Shape


@dataclass(frozen=True, kw_only=True)
class Choices(TextOptions, WhichColumns, WhoseMarks, WhichMarks):
    workflow: str | None = None

    def __post_init__(self) -> None:
        find_shape(self.shape)
        self.columns(user=int)

    @cached_property
    def oldest_version(self) -> tuple[int, ...]:
        try:
            return () if self.min_version is None else parse_version(self.min_version)
        except ValueError as error:
            raise InputError(f"--min-version {self.min_version}: {error}.") from None

    @cached_property
    def table_shape(self) -> Shape:
        return POINT if self.centres else find_shape(self.shape)

    @cached_property
    def unwanted_answers(self) -> dict[tuple[str, str], str]:
        """For each --drop-answer, the reason in the account, by its task and its text in lower case."""
        found = {}
        for given in self.drop_answer:
            task, _, text = map(str.strip, given.partition("="))
            if not (task and text):
                raise InputError(f"--drop-answer takes a task and an answer, as in 'T1=Too many'; got {given!r}.")
            found[task, text.casefold()] = f"answer {text!r} to task {task}"
        return found

    def columns(self, user: type | None, sub_tasks: int = 0) -> dict[str, type]:
        """A table's columns, with their types. `user` is None for a table without users."""
        shape = self.table_shape
        kinds = {"file_rad": str, **dict.fromkeys(shape.columns, str if shape.is_text else float), "user": user}
        columns = {name: kind for name, kind in kinds.items() if kind} | ({"class": str} if self.classes else {})
        for name in (*self.field, *self.question, *(f"answer_{number}" for number in range(sub_tasks))):
            if header_key(name) in map(header_key, columns):
                raise InputError(
                    f"The tables would have two columns named {name!r}. Leave out a --field or --question."
                )
            columns[name] = str
        return columns
