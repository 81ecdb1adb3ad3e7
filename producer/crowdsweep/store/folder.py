"""The sweep folder: its files, its lock, and the rules for using it again."""

import shlex
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from pathlib import Path

from crowdsweep.store import migration
from crowdsweep.store.journal import Outcomes, read_journal
from crowdsweep.store.manifest import Manifest, read_manifest, write_manifest
from crowdsweep.writing.files import PathLike, held_alone, replacing, writing_errors
from crowdsweep_common.clustering.labelling import fit
from crowdsweep_common.errors import IncompleteSweepError, InputError, counted
from crowdsweep_common.kinds import EFFORT, SWEEP
from crowdsweep_common.log import log
from crowdsweep_common.study.codec import DamagedStudyError, decode_study, encode_study, hash_study
from crowdsweep_common.study.study import Study

# What the results of sweeps and efforts share.


class Kept:
    """A result stands for its folder wherever a path is taken."""

    folder: Path | None

    def __fspath__(self) -> str:
        if self.folder is None:
            raise InputError(
                f"This {type(self).__name__} cannot be used here. It has no folder, as `out` was not given."
            )
        return str(self.folder)


# Long enough for a collector that has just been cancelled to leave.
_LOCK_WAIT_SECONDS = 2


def locked(path: Path) -> AbstractContextManager[None]:
    refusal = f"{path} is in use: another crowdsweep process is writing to it."
    return held_alone(path, refusal, _LOCK_WAIT_SECONDS)


def require_unused(path: Path, kind: str, files: Iterable[Path]) -> None:
    """For a folder that is about to become one of this kind."""
    if stranger := next((file.name for file in files if file.exists()), None):
        raise InputError(
            f"{path} is not a {kind} folder, and its {stranger} would be overwritten. Choose another --out."
        )


class SweepFolder:
    kind = SWEEP

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.manifest_file = self.path / "sweep.json"
        self.journal = self.path / "journal.jsonl"
        self.snapshot = self.path / "study.npz"
        self.validation = self.path / "validation.json"
        self.intervals = self.path / "intervals.csv"
        self.report = self.path / "report.html"
        self.tables = self.path / "all.csv", self.path / "results.csv", self.path / "pareto.csv"
        self.classes = self.path / "classes.csv"
        self.statistics = self.path / "statistics.json"
        others = self.validation, self.intervals, self.classes, self.statistics, self.report
        self.derived: tuple[Path, ...] = *self.tables, *others

    @property
    def files(self) -> tuple[Path, ...]:
        return self.manifest_file, self.journal, self.snapshot, self.statistics, *self.derived

    @property
    def identity(self) -> str:
        """The same after a move within a disk, and another for a copy."""
        status = self.path.stat()
        return f"{status.st_dev:x}-{status.st_ino:x}"

    def locked(self) -> AbstractContextManager[None]:
        return locked(self.path)

    def read_manifest(self) -> Manifest:
        manifest = read_manifest(self.manifest_file)
        if manifest.kind is not self.kind:
            raise InputError(
                f"{self.path} was made by `crowdsweep {manifest.kind.name}`, and this needs a folder of "
                f"`crowdsweep {self.kind.name}`. It is left as it is."
            )
        return manifest

    def earlier_manifest(self) -> Manifest | None:
        with writing_errors(self.path):
            return self.read_manifest() if self.manifest_file.exists() else None

    def write_manifest(self, manifest: Manifest) -> None:
        write_manifest(self.manifest_file, manifest)

    def read_outcomes(self, manifest: Manifest) -> Outcomes:
        return read_journal(self.journal, manifest)

    def read_finished(self, manifest: Manifest) -> Outcomes:
        outcomes = self.read_outcomes(manifest)
        if not outcomes.done.all():
            raise IncompleteSweepError(
                f"The {self.kind.name} in {self.path} is not finished ({outcomes.done.sum():,} of "
                f"{counted(len(manifest.grid), self.kind.task)}). "
                f"Finish it with: crowdsweep collect {shlex.quote(str(self.path))}"
            )
        return outcomes

    def read_study(self, manifest: Manifest) -> Study:
        """What another release fitted is fitted again."""
        study = self._stored_study(manifest)
        return study if study.fitted else replace(study, fitted=fit(study.volunteers, manifest.plan))

    def began_with(self, stored: Manifest, study: Study) -> bool:
        """Whether this is the stored sweep's study, though an earlier release gave it another hash."""
        study = replace(study, fitted=None)
        if stored.first_format == 1 and stored.study_hash == migration.hash_as_then(study):
            return True
        try:
            return hash_study(replace(self._stored_study(stored), fitted=None)) == hash_study(study)
        except InputError:
            return False

    def _stored_study(self, manifest: Manifest) -> Study:
        try:
            return decode_study(self.snapshot.read_bytes(), manifest.study_hash)
        except (OSError, DamagedStudyError) as error:
            raise InputError(
                f"{self.snapshot} cannot be used ({error}). "
                f"Run the `crowdsweep {self.kind.name}` command again to restore it."
            ) from error

    def adopt(self, manifest: Manifest, stored: Manifest | None) -> Manifest:
        """Make this the folder's sweep in place of the stored one, or refuse and change nothing. Needs the lock."""
        if stored is None:
            require_unused(self.path, "sweep", self.files)
        elif conflicts := manifest.conflicts(stored):
            raise InputError(
                f"{self.path} holds a sweep with {'; '.join(conflicts)}. It is left as it is. "
                "To resume it, give what it was made with; for a new sweep, choose another --out."
            )
        else:
            manifest = _continuing(manifest, stored)
            if manifest.decides_tables != stored.decides_tables:
                with writing_errors(self.path):
                    for outdated in self.derived:
                        outdated.unlink(missing_ok=True)
        self.write_manifest(manifest)
        return manifest

    def keep_snapshot(self, manifest: Manifest, study: Study) -> None:
        try:
            self._stored_study(manifest)
        except InputError:
            with replacing(self.snapshot, "wb") as file:
                file.write(encode_study(study))


class EffortFolder(SweepFolder):
    kind = EFFORT

    def __init__(self, path: PathLike) -> None:
        super().__init__(path)
        self.tables = self.path / "effort.csv", self.path / "stops.csv", self.path / "images.csv"
        self.settled, self.summary = self.path / "settled.txt", self.path / "effort.json"
        self.derived = *self.tables, self.settled, self.summary, self.report

    def read_study(self, manifest: Manifest) -> Study:
        """Each replay is fitted by itself."""
        return self._stored_study(manifest)


def open_folder(path: PathLike) -> SweepFolder:
    """Of the kind that is there."""
    with suppress(InputError):
        if read_manifest(SweepFolder(path).manifest_file).kind is EFFORT:
            return EffortFolder(path)
    return SweepFolder(path)


def _continuing(manifest: Manifest, stored: Manifest) -> Manifest:
    """What a sweep inherits from its folder."""
    before, now = stored.presentation, manifest.presentation
    if not set(manifest.yardstick.objectives[now.objective].needs) <= set(stored.sums):
        raise InputError(f"This folder is older than the score {now.objective}. To rank by it, choose another --out.")
    if before.objective != now.objective:
        log.info(f"The objective changes from {before.objective} to {now.objective} (--objective).")
    return replace(
        manifest,
        sums=stored.sums,
        extract=manifest.extract or stored.extract,
        first_format=stored.first_format,
        presentation=replace(now, images=now.images or before.images),
        dispatch=replace(manifest.dispatch, sweep_id=stored.dispatch.sweep_id, sender=stored.dispatch.sender),
    )
