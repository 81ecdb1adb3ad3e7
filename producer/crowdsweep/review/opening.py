"""Opens a review folder on a catalogue, or begins one."""

import getpass
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from crowdsweep.catalogue.catalogue import find_catalogue
from crowdsweep.catalogue.confidence import with_rater
from crowdsweep.catalogue.setting import choose_setting
from crowdsweep.reading.extract_record import RECORD_NAME
from crowdsweep.reading.options import ReadOptions
from crowdsweep.reading.pictures import Pictures
from crowdsweep.reading.study import read_volunteers
from crowdsweep.review.checking import Verdicts
from crowdsweep.review.marking import Sheets
from crowdsweep.review.options import ReviewOptions
from crowdsweep.review.session import Desk
from crowdsweep.store.folder import locked, require_unused
from crowdsweep.store.review_folder import ReviewFolder, ReviewRecord
from crowdsweep.sweeps.settings import picture_folder
from crowdsweep.writing.files import require_distinct, writing_errors
from crowdsweep_common.errors import InputError, counted, name_some, option_name
from crowdsweep_common.log import log


@contextmanager
def open_desk(options: ReviewOptions) -> Iterator[Desk]:
    """The folder is this process's alone until the block ends."""
    setting, folder, picture_path = choose_setting(options), ReviewFolder(options.out), picture_folder(options.images)
    require_distinct([options.volunteers], list(folder.files))
    catalogue = find_catalogue(
        setting, read_volunteers(options.volunteers, setting.reading, inherited=setting.inherited)
    )
    groups = with_rater(catalogue, options.from_sweep).groups
    pictures = _pictures(Path(picture_path), catalogue.marks.names) if picture_path else None
    reviewer = options.reviewer or getpass.getuser()
    with locked(folder.path):
        with writing_errors(folder.path):
            record = _record(folder, setting.reading, options.seed)
            verdicts = Verdicts(folder.corrections, groups, reviewer)
            sheets = Sheets(folder, record, groups.shape, reviewer)
        name = Path(str(options.volunteers)).resolve().name
        order = folder.read_draw(record).order(catalogue.marks.names)
        yield Desk(name, groups, verdicts, sheets, pictures, reviewer, options.blind, order)


def _pictures(path: Path, names: tuple[str, ...]) -> Pictures:
    pictures = Pictures(path)
    lacking = [name for name in names if name not in pictures]
    if len(lacking) == len(names):
        raise InputError(
            f"--images: no picture in {path} is named after one of the images, such as {name_some(names, 3)}."
        )
    if lacking:
        log.warning(
            f"{path} has a picture for only {len(names) - len(lacking):,} of {counted(len(names), 'image')}; none for "
            f"{name_some(lacking, 3)}. Only those with one are checked and marked, so they may be no fair sample."
        )
    return pictures


def _record(folder: ReviewFolder, reading: ReadOptions, seed: int | None) -> ReviewRecord:
    """The stored one, unless these options would change what its tables mean."""
    record = ReviewRecord(reading.shape, reading.class_column, reading.only_class, seed or 0)
    if not folder.record_file.exists():
        require_unused(folder.path, "review", folder.files)
        if (folder.path / RECORD_NAME).exists():
            raise InputError(f"`extract` writes in {folder.path}, and may write an experts.csv. Choose another --out.")
        folder.write_record(record)
        return record
    stored = folder.read_record()
    record = replace(record, seed=stored.seed if seed is None else seed, sign_offs=stored.sign_offs)
    for name, value in vars(stored).items():
        if getattr(record, name) != value:
            begun = f"without {option_name(name)}" if value is None else f"with {option_name(name)} {value}"
            raise InputError(
                f"{folder.path} holds a review that was begun {begun}. Do the same, or choose another --out."
            )
    return stored
