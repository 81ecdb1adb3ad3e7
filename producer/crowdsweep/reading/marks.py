"""From a source to its marks."""

import shlex

from crowdsweep.reading.batching import Batcher
from crowdsweep.reading.collection import Collection
from crowdsweep.reading.layout import find_layout, required_columns
from crowdsweep.reading.mark_table import MarkTable
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.tables import MissingColumnsError, Source, open_table
from crowdsweep_common.errors import InputError, option_name

# Columns that only a Zooniverse export, or a panoptes_aggregation extract, has.
_EXPORT_COLUMNS = ({"annotations", "subjectids"}, {"subjectid", "username", "task"})
_USUAL = ReadOptions()


def read_marks(
    source: Source, options: ReadOptions = _USUAL, *, of_experts: bool = False, frame_name: str = "The DataFrame"
) -> MarkTable:
    """All that the source holds: `only_class` and `shift` are not yet applied."""
    wanted = [[name, usual] if name else [usual] for usual, name in required_columns(options, of_experts).items()]
    if of_experts and options.count_column:
        wanted.append([options.count_column])
    collection = Collection(options, of_experts)
    try:
        with open_table(
            source, wanted, encoding=options.encoding, skip_bad_rows=options.skip_bad_rows, frame_name=frame_name
        ) as table:
            layout = find_layout(table, options, of_experts)
            for batch in Batcher(table, layout.texts, layout.numbers).batches(collection.numbers):
                collection.add(batch, layout)
            if not len(collection):
                rows = "good rows" if table.skipped else "rows"
                raise InputError(f"{table.name} is empty: it has a header, and no {rows}.")
            return collection.finish(table.name, tuple(table.header), layout.lacks)
    except MissingColumnsError as error:
        raise _with_advice(error, source, options) from None


def _with_advice(error: MissingColumnsError, source: Source, options: ReadOptions) -> InputError:
    if any(columns <= error.found for columns in _EXPORT_COLUMNS):
        return InputError(
            "This is a Zooniverse export, not a table of marks. Turn it into one first:\n"
            f"  crowdsweep extract {shlex.quote(str(source))} --out marks"
        )
    whose = {
        "group_by": "expert",
        "count_column": "expert",
        "viewers_column": "volunteers'",
        "class_column": "volunteers'",
    }
    for field, table in whose.items():
        if getattr(options, field) in error.missing:
            return InputError(f"{error} {option_name(field)} names a column of the {table} table.")
    flags = ", ".join(option_name(f"{name}_column") for name in ["image", *list(options.renamed)[1:]])
    return InputError(f"{error} Other names can be given with {flags} and --user-column.")
