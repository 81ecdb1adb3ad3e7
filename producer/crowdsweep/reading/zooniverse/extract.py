"""`extract`: a Zooniverse export becomes volunteers.csv, experts.csv and images.csv."""

import itertools
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crowdsweep.options import say_chosen, verb
from crowdsweep.progress import progress_bar
from crowdsweep.reading.extract_record import (
    IMAGES_NAME,
    RECORD_NAME,
    SPARE_IMAGES_NAME,
    find_extract_record,
    sha256_of,
)
from crowdsweep.reading.tables import MissingColumnsError, Skipped, header_key, open_table
from crowdsweep.reading.zooniverse.classifications import WANTED_COLUMNS, ClassificationReader
from crowdsweep.reading.zooniverse.findings import say_findings
from crowdsweep.reading.zooniverse.inventory import list_inventory
from crowdsweep.reading.zooniverse.options import Choices, ExtractOptions
from crowdsweep.reading.zooniverse.output import Batch, ImageRows, MarkRows
from crowdsweep.reading.zooniverse.result import Account, ExtractResult, WrittenTable
from crowdsweep.reading.zooniverse.selection import Selection
from crowdsweep.reading.zooniverse.spool import Spool
from crowdsweep.reading.zooniverse.tasks import choose_tasks, offers_in, refusal_to_choose_a_shape, shape_of
from crowdsweep.store.review_folder import review_at
from crowdsweep.writing.files import replacing, require_distinct, together, write_json
from crowdsweep.writing.tables import csv_lines, table_paths, write_table
from crowdsweep_common import __version__
from crowdsweep_common.errors import InputError, WorkStoppedError, name_some
from crowdsweep_common.findings import warn

if TYPE_CHECKING:
    import pandas as pd

_ROWS_PER_UPDATE = 1000
# Only the marks of one shape are read in full. So many rows nearly always show which that will be.
_ROWS_FOR_A_GUESS = 300

# Takes a table's name and the types of its columns, and gives the function that stores its batches.
_OpenTable = Callable[[str, dict[str, type]], Callable[[Batch], None]]


@verb(ExtractOptions)
def extract(options: ExtractOptions) -> ExtractResult:
    """Turn a Zooniverse export into tables of marks.

    Without `out`, nothing is stored. With `list`, print the result to see what the export holds.

    Returns
    -------
    ExtractResult
        The DataFrames `volunteers`, `experts` and `images`, and the counts of what was read (`rows`, `marks`), kept
        (`volunteer_rows`, `volunteer_marks`, `expert_rows`, `expert_marks`) and dropped (`dropped_rows` and
        `dropped_marks`, by reason).

    Examples
    --------
    >>> import pandas as pd
    >>> nest = '[{"task": "T0", "value": [{"x": 10, "y": 20, "tool": 0, "tool_label": "Nest"}]}]'
    >>> export = pd.DataFrame({"user_name": ["ann", "bo", "bo"], "subject_ids": 501, "annotations": nest})
    >>> result = extract(export, expert="ann", classes=True)
    >>> result.volunteers
      file_rad     x     y  user class
    0      501  10.0  20.0     1  Nest
    >>> result.expert_marks, dict(result.dropped_rows)
    (1, {'repeat classification': 1})
    """
    choices = _choices_of(options)
    if options.list:
        return _list(options, choices)
    if options.out is None:
        return _into_frames(options, choices)
    return _into_folder(options, choices, Path(options.out))


def _choices_of(options: ExtractOptions) -> Choices:
    given = options.among(Choices)
    for name in given.keys() & {"workflow", "min_version"}:
        given[name] = str(given[name])
    return Choices(**given)


def _list(options: ExtractOptions, choices: Choices) -> ExtractResult:
    with _read(options, _with_likely_shape(options, choices)) as selection:
        result = ExtractResult(**vars(selection.account))
        result.listing = list_inventory(selection.inventory)
        result.suggested_options = _options_for_most_marks(options, selection)
    return result


def _options_for_most_marks(options: ExtractOptions, selection: Selection) -> dict[str, Any] | None:
    """What must be added to the given options to take the largest set of marks. None if nothing could be taken."""
    offers = offers_in(selection.inventory, selection.choices)
    for offer, _ in offers.most_common():
        added: dict[str, Any] = {}
        if len({other.workflow for other in offers}) > 1:
            added["workflow"] = offer.workflow
        if len({other.task for other in offers}) > 1 and not options.task:
            added["task"] = (offer.task,)
        choices = replace(selection.choices, **added)
        if _leaves_the_shape_open(options):
            if shape_of(offers_in(selection.inventory, choices)) != offer.shape:
                added["shape"] = offer.shape
            choices = replace(choices, shape=offer.shape)
        try:
            choose_tasks(selection.inventory, choices)
        except InputError:
            continue
        return added
    return None


def _into_frames(options: ExtractOptions, choices: Choices) -> ExtractResult:
    require_distinct([options.export], table_paths(options.user_key))
    tables: dict[str, tuple[dict[str, type], list[Batch]]] = {}

    def open_list(name: str, columns: dict[str, type]) -> Callable[[Batch], None]:
        batches: list[Batch] = []
        tables[name] = (columns, batches)
        return batches.append

    with _selected(options, choices) as selection:
        result = _fill(options, selection, open_list)
    result.frames = {name: _frame_of(columns, batches) for name, (columns, batches) in tables.items()}
    return result


def _frame_of(columns: dict[str, type], batches: list[Batch]) -> "pd.DataFrame":
    """With the types that reading its file would give."""
    import pandas as pd

    frame = {}
    for name, kind in columns.items():
        cells = [None if cell == "" else cell for batch in batches for cell in batch[name]]
        frame[name] = pd.Series(cells, dtype=float if kind is float else None)
    return pd.DataFrame(frame)


def _into_folder(options: ExtractOptions, choices: Choices, out: Path) -> ExtractResult:
    if review_at(out):
        raise InputError(f"{out} holds a review, whose experts.csv would be lost. Choose another --out.")
    paths = {"volunteers": out / "volunteers.csv", "experts": out / "experts.csv", "images": out / IMAGES_NAME}
    # People add their own columns to it, to place their tiles.
    keeps_images = paths["images"].exists() and not find_extract_record(paths["images"])
    if keeps_images:
        paths["images"] = out / SPARE_IMAGES_NAME
    outputs = [*paths.values(), out / RECORD_NAME, *table_paths(options.user_key)]
    require_distinct([options.export], outputs)
    files = ExitStack()
    # Each table's columns, and the hidden file that it is in until all are whole.
    written: dict[str, tuple[dict[str, type], Path]] = {}

    def open_file(name: str, columns: dict[str, type]) -> Callable[[Batch], None]:
        file = files.enter_context(replacing(paths[name], "wb"))
        file.writelines(csv_lines({column: [] for column in columns}))
        written[name] = (columns, Path(file.name))
        # A latitude or a declination among the fields and answers stays a number.
        kept = columns.keys() - {"file_rad", "user", "class"}
        return lambda batch: file.writelines(csv_lines(batch, kept, header=False))

    with _selected(options, choices) as selection, together(outputs):
        with files:
            result = _fill(options, selection, open_file)
        for name, (columns, hidden) in written.items():
            result.tables[name] = WrittenTable(paths[name].resolve(), sha256_of(hidden), columns)
        write_json(out / RECORD_NAME, _record(options, selection, result))
    if keeps_images:
        warn(f"{out / IMAGES_NAME} is not as extract wrote it, and is left as it is. The new one is {paths['images']}.")
    if "experts" not in written and paths["experts"].exists():
        warn(f"{paths['experts']} is from an earlier time, and is left as it is.")
    return result


def _record(options: ExtractOptions, selection: Selection, result: ExtractResult) -> dict[str, object]:
    """The content of extract.json."""
    choices = selection.choices
    is_file = isinstance(options.export, str | os.PathLike)
    return {
        "crowdsweep_version": __version__,
        "export": Path(str(options.export)).name if is_file else None,
        "from_extract": selection.inventory.is_extract,
        "options": asdict(choices) | {"task": ", ".join(choices.task) or None, "classes": selection.has_classes},
        "chosen": result.chosen,
        **{count.name: getattr(result, count.name) for count in fields(Account)},
        "bounds_overlap": result.bounds_overlap,
        "sha256": {table.path.name: table.sha256 for table in result.tables.values()},
    }


# The first pass


@contextmanager
def _selected(options: ExtractOptions, choices: Choices) -> Iterator[Selection]:
    """Read the export in the shape that was asked for, or else in its own, and settle what is kept of it."""
    with ExitStack() as stack:
        selection = stack.enter_context(_read(options, _with_likely_shape(options, choices)))
        if _leaves_the_shape_open(options):
            offers = offers_in(selection.inventory, choices)
            shape = shape_of(offers)
            if shape is None:
                raise refusal_to_choose_a_shape(offers)
            if shape != selection.choices.shape:
                stack.close()
                selection = stack.enter_context(_read(options, replace(choices, shape=shape)))
        _require_fields(selection)
        selection.settle()
        yield selection


def _leaves_the_shape_open(options: ExtractOptions) -> bool:
    return options.shape is None and not options.centres


def _with_likely_shape(options: ExtractOptions, choices: Choices) -> Choices:
    if not _leaves_the_shape_open(options):
        return choices
    with closing(Spool()) as spool:
        sample = Selection(choices, spool)
        _take_in(options, sample, Skipped(allowed=True), most_rows=_ROWS_FOR_A_GUESS)
    offers = offers_in(sample.inventory, choices)
    return replace(choices, shape=shape_of(offers) or offers.most_common()[0][0].shape)


@contextmanager
def _read(options: ExtractOptions, choices: Choices) -> Iterator[Selection]:
    """A selection that has taken in the whole export."""
    try:
        with closing(Spool()) as spool:
            selection = Selection(choices, spool)
            skipped = Skipped(choices.skip_bad_rows)
            _take_in(options, selection, skipped)
            skipped.report()
            routes = selection.inventory.routes
            if not routes:
                rows = "good rows" if skipped.count else "rows"
                raise InputError(f"The export is empty: it has a header, and no {rows}.")
            selection.account.rows = sum(route.rows for route in routes) + skipped.count
            selection.account.marks = sum(selection.inventory.drawn.values())
            selection.account.drop("bad row", skipped.count, 0)
            yield selection
    except sqlite3.OperationalError as error:
        raise WorkStoppedError(f"Cannot use a temporary file ({error}). TMPDIR can name a larger disk.") from None


def _take_in(options: ExtractOptions, selection: Selection, skipped: Skipped, most_rows: int | None = None) -> None:
    opened = open_table(options.export, WANTED_COLUMNS, encoding=options.encoding, skipped=skipped, limited=False)
    bar = progress_bar("Reading (%)", 100, 0, shown=options.progress and most_rows is None)
    try:
        with opened as table, bar as show:
            reader = ClassificationReader(table, selection.choices, selection.inventory, options.list)
            for count, (row, subject, answers) in enumerate(itertools.islice(reader, most_rows)):
                if not options.list and most_rows is None:
                    selection.take_in(row, subject, answers)
                if count % _ROWS_PER_UPDATE == 0:
                    show(int(100 * table.sheet.fraction_read()))
            show(100)
    except MissingColumnsError as error:
        raise InputError(f"{error} Is it a classification export, or a panoptes_aggregation extract?") from None
    selection.inventory.toolbox.share_labels()


def _require_fields(selection: Selection) -> None:
    known = selection.inventory.fields
    for name in selection.choices.field:
        if header_key(name) not in map(header_key, known):
            others = f" They have {name_some(known, 30)}." if known else ""
            raise InputError(f"--field {name}: no subject has this field.{others}")


# The second pass


def _fill(options: ExtractOptions, selection: Selection, open_output: _OpenTable) -> ExtractResult:
    """Make every table."""
    chosen: dict[str, object] = {}
    if _leaves_the_shape_open(options):
        chosen["shape"] = selection.choices.shape
    if selection.has_classes and not options.classes:
        chosen["classes"] = True
    say_chosen(chosen)

    number_of_volunteer = _fill_marks(selection, open_output, options.progress)
    images = ImageRows(selection)
    store = open_output("images", images.columns)
    for batch in images.batches():
        store(batch)
    if options.user_key is not None:
        _write_user_key(Path(options.user_key), number_of_volunteer, selection)
    say_findings(selection)
    return ExtractResult(
        **vars(selection.account),
        chosen=chosen,
        bounds_overlap=images.bounds_overlap(),
        can_be_swept=bool(selection.experts) and selection.spool.has_an_image_seen_by_both(),
    )


def _fill_marks(selection: Selection, open_output: _OpenTable, progress: bool) -> dict[str, int]:
    """Gives the number that stands for each volunteer in the table."""
    account = selection.account
    tables = {
        name: MarkRows(selection, columns, open_output(name, columns)) for name, columns in selection.tables().items()
    }
    numbers: dict[str, int] = {}
    with progress_bar("Writing rows", account.rows, 0, shown=progress) as show:
        for count, look in enumerate(selection.looks()):
            row = look[0]
            if row.gold:
                tables["experts"].add(look, row.user)
            else:
                tables["volunteers"].add(look, numbers.setdefault(row.user, len(numbers) + 1))
            if count % _ROWS_PER_UPDATE == 0:
                show(account.volunteer_rows + account.expert_rows + account.dropped_rows.total())
        show(account.rows)
    for table in tables.values():
        table.flush()
    return numbers


def _write_user_key(path: Path, number_of_volunteer: dict[str, int], selection: Selection) -> None:
    """The only file with the volunteers' names, so others on the machine cannot read it."""
    import pandas as pd

    key = [(number, name, selection.rows_of_volunteer[name]) for name, number in number_of_volunteer.items()]
    write_table(pd.DataFrame(key, columns=["user", "name", "classifications"]), path, private=True)
