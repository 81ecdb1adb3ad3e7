"""Which column of a table holds what."""

import logging
from dataclasses import dataclass

from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.tables import Table
from crowdsweep_common.errors import InputError, option_name

log = logging.getLogger("crowdsweep")


@dataclass(frozen=True)
class Layout:
    """Positions in the header; None for what the table does not have, or is not asked for."""

    image: int
    # x, y and the extents; empty in a table of counts.
    geometry: list[int]
    user: int | None
    label: int | None
    group: int | None
    # The viewers in the volunteers' table, and the objects in the experts'.
    count: int | None
    # Columns that an option names and this table lacks, with the standard ones read in their place.
    lacks: dict[str, str]

    @property
    def texts(self) -> list[int]:
        return [column for column in (self.image, self.user, self.label, self.group) if column is not None]

    @property
    def numbers(self) -> list[int]:
        return self.geometry if self.count is None else [*self.geometry, self.count]


def required_columns(options: ReadOptions, of_experts: bool) -> dict[str, str | None]:
    """The name that the user gave, if any, for each standard column that the table must have."""
    if of_experts and options.count_column:
        return {"file_rad": options.image_column}
    return options.renamed


def find_layout(table: Table, options: ReadOptions, of_experts: bool) -> Layout:
    def named(name: str | None) -> int | None:
        return table.required_column(name, True) if name else None

    required = required_columns(options, of_experts)
    lacks = {name: usual for usual, name in required.items() if name and table.column(name, True) is None}
    image, *geometry = (
        table.required_column(name, True) if name and name not in lacks else table.required_column(standard)
        for standard, name in required.items()
    )
    if not of_experts:
        user = named(options.user_column) if options.user_column else table.column("user")
        layout = Layout(image, geometry, user, named(options.class_column), None, named(options.viewers_column), lacks)
    elif options.count_column:
        layout = Layout(image, [], None, None, named(options.group_by), named(options.count_column), lacks)
    else:
        label = table.column(options.class_column, True) if options.class_column else None
        layout = Layout(image, geometry, _expert_column(table, options), label, named(options.group_by), None, lacks)
    _require_different(table, layout, options, of_experts)
    return layout


def _expert_column(table: Table, options: ReadOptions) -> int | None:
    if options.pool_experts:
        return None
    try:
        named = table.column(options.user_column, True) if options.user_column else None
        return table.column("user") if named is None else named
    except InputError as error:
        log.warning(f"{error} Until then its experts are taken as one.")
        return None


def _require_different(table: Table, layout: Layout, options: ReadOptions, of_experts: bool) -> None:
    fields = ["image_column", *(f"{name}_column" for name in list(options.renamed)[1:])]
    columns = dict(zip(fields, [layout.image, *layout.geometry], strict=False))
    for field, column in (
        ("class_column", layout.label),
        ("count_column" if of_experts else "viewers_column", layout.count),
    ):
        if column is not None:
            columns[field] = column
    taken: dict[int, str] = {}
    for field, column in columns.items():
        if taken.setdefault(column, field) != field:
            raise InputError(
                f"{option_name(taken[column])} and {option_name(field)} must name different columns, "
                f"but in {table.name} both are {table.header[column].strip()!r}."
            )
