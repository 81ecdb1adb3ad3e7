"""The folder of a sweep or an effort: its files, its lock, and the rules for using it again.

The manifest, the study and the journal are the work. All the other files are derived from those once the work is
done, and are from then on read as data.
"""

import shlex
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from pathlib import Path

from crowdsweep.store.journal import Outcomes, read_journal
from crowdsweep.store.kept_labels import KeptLabels
from crowdsweep.store.manifest import Manifest, read_manifest, write_manifest
from crowdsweep.writing.files import PathLike, held_alone, replacing, writing_errors
from crowdsweep_common.clustering.labelling import fit
from crowdsweep_common.errors import IncompleteSweepError, InputError, counted
from crowdsweep_common.kinds import EFFORT, SWEEP
from crowdsweep_common.log import log
from crowdsweep_common.study.codec import DamagedStudyError, decode_study, encode_study, hash_study
from crowdsweep_common.study.study import Study

# Long enough for a collector that has just been cancelled to leave.
_LOCK_WAIT_SECONDS = 2


class SweepFolder:
    kind = SWEEP

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.manifest_file = self.path / "sweep.json"
        self.journal = self.path / "journal.jsonl"
        self.snapshot = self.path / "study.npz"
        self.tables = (self.path / "all.csv", self.path / "results.csv", self.path / "pareto.csv")
        self.validation = self.path / "validation.json"
        self.intervals = self.path / "intervals.csv"
        self.classes = self.path / "classes.csv"
        self.statistics = self.path / "statistics.json"
        self.report = self.path / "report.html"

    @property
    def derived(self) -> tuple[Path, ...]:
        return *self.tables, self.validation, self.intervals, self.classes, self.statistics, self.report

    @property
    def files(self) -> tuple[Path, ...]:
        return self.manifest_file, self.journal, self.snapshot, *self.derived

    @property
    def identity(self) -> str:
        """The same after a move within a disk, and another for a copy."""
        status = self.path.stat()
        return f"{status.st_dev:x}-{status.st_ino:x}"

    @property
    def collect_command(self) -> str:
        return f"crowdsweep collect {shlex.quote(str(self.path))}"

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
        """For a command that begins a sweep here, or resumes one. None if the folder holds none."""
        with writing_errors(self.path):
            if not self.manifest_file.exists():
                return None
        manifest = self.read_manifest()
        if manifest.first_format == 1:
            raise InputError(
                f"{self.path} holds a sweep that release 1.0 began. Finish or open it with: {self.collect_command}\n"
                "For a new sweep, choose another --out."
            )
        return manifest

    def write_manifest(self, manifest: Manifest) -> None:
        write_manifest(self.manifest_file, manifest)

    def read_outcomes(self, manifest: Manifest, *, of_any_version: bool = True) -> Outcomes:
        return read_journal(self.journal, manifest, of_any_version=of_any_version)

    def kept_labels(self, manifest: Manifest) -> KeptLabels:
        return KeptLabels(self.path / "labels", manifest)

    def read_finished(self, manifest: Manifest) -> Outcomes:
        outcomes = self.read_outcomes(manifest)
        if not outcomes.done.all():
            raise IncompleteSweepError(
                f"The {self.kind.name} in {self.path} is not finished ({outcomes.done.sum():,} of "
                f"{counted(len(manifest.grid), self.kind.task)}). Finish it with: {self.collect_command}"
            )
        return outcomes

    def read_study(self, manifest: Manifest) -> Study:
        """The study, with what the algorithm learned from it. What another release learned is learned again."""
        study = self._stored_study(manifest)
        if study.fitted:
            return study
        fitted = fit(study.volunteers, manifest.plan, manifest.grid.axes)
        if fitted and manifest.images_dropped:
            raise InputError(
                f"This release's {manifest.plan.algorithm} must learn from all the volunteers' images, and {self.path} "
                "keeps only the expert's. Run the `crowdsweep sweep` command again."
            )
        return replace(study, fitted=fitted)

    def began_with(self, stored: Manifest, manifest: Manifest, study: Study) -> bool:
        """Whether `study`, which is the manifest's, is also the stored sweep's, though their hashes differ.

        An earlier release kept images that no task needs, and its algorithm may have learned something else.
        """
        for role, table in manifest.inputs.items():
            if table["marks_sha256"] != stored.inputs[role]["marks_sha256"]:
                return False
        try:
            then = self._stored_study(stored)
        except InputError:
            return False
        if then.fitted is None:
            study = replace(study, fitted=None)
        return hash_study(self.kind.needs(then)) == hash_study(self.kind.needs(study))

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
            self.write_manifest(manifest)
            return manifest
        conflicts = manifest.conflicts(stored)
        if conflicts:
            raise InputError(
                f"{self.path} holds a sweep with {'; '.join(conflicts)}. It is left as it is. "
                "To resume it, give what it was made with; for a new sweep, choose another --out."
            )
        manifest = _continuing(manifest, stored)
        if manifest.decides_tables != stored.decides_tables:
            self.remove_derived()
        elif manifest.presentation.images != stored.presentation.images:
            self.report.unlink(missing_ok=True)
        self.write_manifest(manifest)
        return manifest

    def remove_derived(self) -> None:
        """Derived files must never stand beside a manifest or rows that they were not made from."""
        with writing_errors(self.path):
            for path in self.derived:
                path.unlink(missing_ok=True)

    def keep_snapshot(self, manifest: Manifest, study: Study) -> None:
        """Store the study, unless the folder has it already."""
        try:
            self._stored_study(manifest)
        except InputError:
            with replacing(self.snapshot, "wb") as file:
                file.write(encode_study(study))


class EffortFolder(SweepFolder):
    kind = EFFORT

    def __init__(self, path: PathLike) -> None:
        super().__init__(path)
        self.tables = (self.path / "effort.csv", self.path / "stops.csv", self.path / "images.csv")
        self.settled = self.path / "settled.txt"
        self.summary = self.path / "effort.json"

    @property
    def derived(self) -> tuple[Path, ...]:
        return *self.tables, self.settled, self.summary, self.statistics, self.report

    def read_study(self, manifest: Manifest) -> Study:
        """Nothing is learned from the whole study: each replay learns from its own viewers."""
        return self._stored_study(manifest)


def open_folder(path: PathLike) -> SweepFolder:
    """A SweepFolder or an EffortFolder, whichever is there."""
    with suppress(InputError):
        if read_manifest(SweepFolder(path).manifest_file).kind is EFFORT:
            return EffortFolder(path)
    return SweepFolder(path)


def locked(path: Path) -> AbstractContextManager[None]:
    """Keeps other crowdsweep processes from writing to a folder."""
    refusal = f"{path} is in use: another crowdsweep process is writing to it."
    return held_alone(path, refusal, _LOCK_WAIT_SECONDS)


def require_unused(path: Path, kind: str, files: Iterable[Path]) -> None:
    """Refuse to make this a folder of that kind if any of its files would overwrite one of the user's."""
    for file in files:
        if file.exists():
            raise InputError(
                f"{path} is not a {kind} folder, and its {file.name} would be overwritten. Choose another --out."
            )


def _continuing(manifest: Manifest, stored: Manifest) -> Manifest:
    """The manifest, with what a sweep inherits from the folder that it resumes."""
    before = stored.presentation
    now = manifest.presentation
    needed_sums = manifest.yardstick.objectives[now.objective].needs
    if not set(needed_sums) <= set(stored.sums):
        raise InputError(f"This folder is older than the score {now.objective}. To rank by it, choose another --out.")
    if before.objective != now.objective:
        log.info(f"The objective changes from {before.objective} to {now.objective} (--objective).")
    return replace(
        manifest,
        sums=stored.sums,
        extract=manifest.extract or stored.extract,
        chosen=stored.chosen | manifest.chosen,
        presentation=replace(now, images=now.images or before.images),
        dispatch=replace(manifest.dispatch, sweep_id=stored.dispatch.sweep_id, sender=stored.dispatch.sender),
    )
