"""The options of `extract`, checked."""

from dataclasses import replace
from functools import cached_property

from crowdsweep.options.declaring import group
from crowdsweep.options.extract import WhichColumns, WhichMarks, WhoseMarks
from crowdsweep.options.tables import TextOptions
from crowdsweep.reading.tables import header_key
from crowdsweep.reading.zooniverse.cells import parse_version
from crowdsweep_common.errors import InputError
from crowdsweep_common.shapes.registry import find_shape
from crowdsweep_common.shapes.shape import Shape


@group()
class Choices(TextOptions, WhichColumns, WhoseMarks, WhichMarks):
    workflow: str | None = None

    def __post_init__(self) -> None:
        if not self.table_shape.is_position and self.centres:
            raise InputError(f"--centres makes points of shapes, so it cannot go with --shape {self.shape}.")
        if self.field:
            keys = [header_key(name) for name in (*replace(self, field=()).columns(user=int), *self.field)]
            for name in self.field:
                if keys.count(header_key(name)) > 1:
                    raise InputError(f"--field {name}: the tables would have two columns of that name.")

    @cached_property
    def oldest_version(self) -> tuple[int, ...]:
        try:
            return () if self.min_version is None else parse_version(self.min_version)
        except ValueError as error:
            raise InputError(f"--min-version {self.min_version}: {error}.") from None

    @cached_property
    def table_shape(self) -> Shape:
        return find_shape(self.shape)

    def columns(self, user: type | None) -> dict[str, type]:
        """A table's columns, with their types. `user` is None for a table without users."""
        kinds = {
            "file_rad": str,
            **dict.fromkeys(self.table_shape.columns, float),
            "user": user,
            "class": str if self.classes else None,
        }
        return {name: kind for name, kind in kinds.items() if kind} | dict.fromkeys(self.field, str)
