"""The sweep folder: its files, its lock, and the rules for using it again."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from crowdsweep.output import PathLike, replacing, writing_errors
from crowdsweep.store.journal import Outcomes, read_journal
from crowdsweep.store.manifest import Manifest
from crowdsweep_common.errors import InputError
from crowdsweep_common.study.codec import DamagedStudyError, decode_study, encode_study
from crowdsweep_common.study.study import Study

log = logging.getLogger("crowdsweep")

# Long enough for a collector that has just been cancelled to leave.
_LOCK_WAIT_SECONDS = 2


class SweepFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.manifest_file = self.path / "sweep.json"
        self.journal = self.path / "journal.jsonl"
        self.snapshot = self.path / "study.npz"
        self.validation = self.path / "validation.json"
        self.intervals = self.path / "intervals.csv"
        self.report = self.path / "report.html"
        self.tables = self.path / "all.csv", self.path / "results.csv", self.path / "pareto.csv"
        self._derived = *self.tables, self.validation, self.intervals, self.report

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system lets the lock go when its process dies, so none is ever stale."""
        lock = FileLock(self.path / ".lock")
        with writing_errors(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(_LOCK_WAIT_SECONDS)
            except Timeout:
                raise InputError(f"{self.path} is in use: another crowdsweep process is writing to it.") from None
        try:
            yield
        finally:
            lock.release()

    def read_manifest(self) -> Manifest:
        return Manifest.read(self.manifest_file)

    def read_outcomes(self, manifest: Manifest) -> Outcomes:
        return read_journal(self.journal, manifest.grid, manifest.folds_made)

    def read_study(self, manifest: Manifest) -> Study:
        try:
            return decode_study(self.snapshot.read_bytes(), manifest.study_hash)
        except (OSError, DamagedStudyError) as error:
            raise InputError(
                f"{self.snapshot} cannot be used ({error}). Run the `crowdsweep sweep` command again to restore it."
            ) from error

    def adopt(self, manifest: Manifest) -> Manifest:
        """Make this the folder's sweep, or refuse and change nothing. Needs the lock."""
        if self.manifest_file.exists():
            stored = self.read_manifest()
            if conflicts := manifest.conflicts(stored):
                raise InputError(
                    f"{self.path} holds a sweep with {'; '.join(conflicts)}. It is left as it is. "
                    "To resume it, give what it was made with; for a new sweep, choose another --out."
                )
            manifest = replace(manifest, sweep_id=stored.sweep_id)
            if (before := stored.settings.objective) != manifest.settings.objective:
                log.info(f"The objective changes from {before} to {manifest.settings.objective} (--objective).")
            if manifest.decides_tables != stored.decides_tables:
                with writing_errors(self.path):
                    for outdated in self._derived:
                        outdated.unlink(missing_ok=True)
        elif strangers := [file for file in (*self._derived, self.journal, self.snapshot) if file.exists()]:
            raise InputError(
                f"{self.path} is not a sweep folder, and its {strangers[0].name} would be overwritten. "
                "Choose another --out."
            )
        manifest.write(self.manifest_file)
        return manifest

    def keep_snapshot(self, manifest: Manifest, study: Study) -> None:
        try:
            self.read_study(manifest)
        except InputError:
            with replacing(self.snapshot, "wb") as file:
                file.write(encode_study(study))
