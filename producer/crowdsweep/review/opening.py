"""Opening a review: find the crowd's groups, and then begin a folder or resume one."""

import getpass
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from crowdsweep.catalogue.catalogue import Catalogue, find_catalogue
from crowdsweep.catalogue.confidence import with_rater
from crowdsweep.catalogue.setting import Setting, choose_setting, reading_of_review
from crowdsweep.catalogue.survey import tile_table_of, with_tiles
from crowdsweep.reading.extract_record import RECORD_NAME
from crowdsweep.reading.pictures import Pictures
from crowdsweep.reading.study import read_volunteers
from crowdsweep.reading.tables import BLANKS
from crowdsweep.review.checking import Checking
from crowdsweep.review.marking import Marking
from crowdsweep.review.options import ReviewOptions
from crowdsweep.review.session import Session
from crowdsweep.store.draw import Draw
from crowdsweep.store.folder import locked, require_unused
from crowdsweep.store.review_folder import ReviewFolder, ReviewRecord
from crowdsweep.sweeps.settings import picture_folder
from crowdsweep.writing.files import require_distinct, writing_errors
from crowdsweep_common.errors import IncompleteSweepError, InputError, counted, name_some, option_name
from crowdsweep_common.findings import gathering, note, say, warn

# What a resumed review must share with its beginning.
_FIXED_CHOICES = "shape", "class_column", "only_class", "seed"


@contextmanager
def open_review(options: ReviewOptions) -> Iterator[Session]:
    """The folder is this process's alone until the block ends."""
    folder = ReviewFolder(options.out)
    with ExitStack() as stack:
        with gathering() as findings:
            reviewer = _reviewer(options.reviewer)
            picture_path = picture_folder(options.images)
            require_distinct([options.volunteers], list(folder.files))
            catalogue = _catalogue(options)
            pictures = _pictures(Path(picture_path), catalogue) if picture_path else None
            with writing_errors(folder.path):
                _make_private(folder.path)
                stack.enter_context(locked(folder.path))
                session = _session(options, folder, catalogue, pictures, reviewer)
        session.findings = findings
        stack.callback(_close, folder, session)
        yield session


def _reviewer(given: str | None) -> str:
    name = (given or getpass.getuser()).strip()
    if name.casefold() in BLANKS:
        raise InputError(f"A table would read the reviewer {name!r} as a blank. Give another --reviewer.")
    return name


def _catalogue(options: ReviewOptions) -> Catalogue:
    """A doubt never stops a review, which is how one finds its cause."""
    setting = choose_setting(options, earlier=reading_of_review(options.out))
    tile_table = tile_table_of(options)
    marks, table = read_volunteers(options.volunteers, setting.reading, inherited=setting.inherited).split()
    catalogue = find_catalogue(setting, marks, table, options.jobs, options.progress)
    catalogue = with_tiles(catalogue, tile_table, options)
    for doubt in catalogue.doubts:
        say(doubt)
    return with_rater(catalogue, options.from_sweep)


def _pictures(path: Path, catalogue: Catalogue) -> Pictures:
    names = catalogue.marks.names
    pictures = Pictures(path, names, catalogue.table.facts)
    lacking = [name for name in names if name not in pictures]
    if len(lacking) == len(names):
        raise InputError(
            f"--images: no picture in {path} is named after one of the images, such as {name_some(names, 3)}."
        )
    if lacking:
        warn(
            f"{path} has a picture for only {len(names) - len(lacking):,} of {counted(len(names), 'image')}; none for "
            f"{name_some(lacking, 3)}. Only those with one are checked and marked, so they may be no fair sample."
        )
    return pictures


def _make_private(path: Path) -> None:
    """A new or empty folder becomes its owner's alone. One with files in it may be shared on purpose."""
    path.mkdir(0o700, parents=True, exist_ok=True)
    if not any(path.iterdir()):
        with suppress(PermissionError):  # It is somebody else's.
            path.chmod(0o700)


def _session(
    options: ReviewOptions, folder: ReviewFolder, catalogue: Catalogue, pictures: Pictures | None, reviewer: str
) -> Session:
    """Nothing is written to a stored folder that is then refused."""
    is_new = not folder.record_file.exists()
    record = _new_record(options, catalogue.setting)
    if is_new:
        _require_free(folder)
        earlier_draw = Draw(record.seed, {})
    else:
        record = _stored_record(folder, record, options)
        earlier_draw = folder.read_draw(record)
    marking = Marking(folder, record, catalogue.marks.shape, reviewer)
    draw = _extended(earlier_draw, catalogue)
    if draw != earlier_draw:
        draw.write(folder.draw_file)
    if is_new:
        folder.write_record(record)
    checking = Checking(folder, record, catalogue.groups, reviewer)

    # From here on a verdict can be undone, so the table may rightly come to hold fewer than the record says.
    is_shaded = catalogue.tiles is not None and bool(catalogue.tiles.overlap.any())
    marking.record = replace(marking.record, verdicts=0, shaded=record.shaded or is_shaded)
    folder.write_record(marking.record)

    blind = options.given.get("blind", record.blind)
    if not blind and "blind" not in options.given:
        note("This review began from the crowd's objects, and goes on so. To mark from nothing, give --blind.")
    again = checking.to_ask_again()
    if again:
        note(f"The verdicts on {counted(len(again), 'group')} no longer fit the marks. Check asks about those first.")
    return Session(
        name=Path(str(options.volunteers)).resolve().name,
        groups=catalogue.groups,
        checking=checking,
        marking=marking,
        pictures=pictures,
        reviewer=reviewer,
        blind=blind,
        random_order=draw.order(catalogue.marks.names),
        tiles=catalogue.tiles,
    )


def _extended(draw: Draw, catalogue: Catalogue) -> Draw:
    """With any images that are new to it, weighed by the objects that each counts."""
    groups = catalogue.groups
    counts = catalogue.objects.counts
    if groups.owned is not None:
        counts = np.bincount(groups.members.images[groups.kept & groups.owned], minlength=len(counts))
    return draw.including(catalogue.marks.names, counts)


def _new_record(options: ReviewOptions, setting: Setting) -> ReviewRecord:
    return ReviewRecord(
        shape=setting.reading.shape,
        class_column=setting.reading.class_column,
        only_class=setting.reading.only_class,
        seed=options.seed or 0,
        draws_by_count=True,
        blind=options.given.get("blind", True),
        chosen=dict(setting.chosen),
    )


def _require_free(folder: ReviewFolder) -> None:
    # A draw alone is what a kill leaves of a review that had not yet begun.
    require_unused(folder.path, "review", [folder.corrections, folder.experts])
    if (folder.path / RECORD_NAME).exists():
        raise InputError(f"`extract` writes in {folder.path}, and may write an experts.csv. Choose another --out.")


def _stored_record(folder: ReviewFolder, wanted: ReviewRecord, options: ReviewOptions) -> ReviewRecord:
    """It is refused if these options would change what its tables mean."""
    stored = folder.read_record()
    folder.require_tiles(stored, options.tiles is not None)
    if options.seed is None:
        wanted = replace(wanted, seed=stored.seed)
    for name in _FIXED_CHOICES:
        value = getattr(stored, name)
        if getattr(wanted, name) != value:
            begun = f"without {option_name(name)}" if value is None else f"with {option_name(name)} {value}"
            raise InputError(
                f"{folder.path} holds a review that was begun {begun}. Do the same, or choose another --out."
            )
    return stored


def _close(folder: ReviewFolder, session: Session) -> None:
    """Record the number of verdicts, by which a partial copy is noticed. Nothing is lost if that fails."""
    with suppress(InputError, IncompleteSweepError):
        folder.write_record(replace(session.marking.record, verdicts=session.checking.verdicts_in_table))
