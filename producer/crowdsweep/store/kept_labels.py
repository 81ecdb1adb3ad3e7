"""The labels that a user's own algorithm gave, which a sweep's folder keeps beside the journal.

Our algorithms are simply run again for the statistics and the report. A user's may take hours, or not be at hand.
"""

import hashlib
import zlib
from pathlib import Path

from crowdsweep.store.manifest import Manifest
from crowdsweep.writing.files import writing_errors
from crowdsweep_common.arrays import Integers
from crowdsweep_common.grid import Combination
from crowdsweep_common.kinds import unpack_labels


class KeptLabels:
    """A file for each setting of the algorithm. Combinations that differ only in their filters share one."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._folder = folder
        self._axes = sorted(manifest.cached_by)
        plan = manifest.plan
        self._work = [manifest.study_hash, plan.algorithm, plan.code, plan.classes, plan.seed]

    def _file_for(self, combination: Combination) -> Path:
        setting = [(name, combination[name]) for name in self._axes]
        return self._folder / hashlib.sha256(repr([self._work, setting]).encode()).hexdigest()[:20]

    def keep(self, combination: Combination, packed: bytes) -> None:
        with writing_errors(self._folder):
            self._folder.mkdir(exist_ok=True)
            self._file_for(combination).write_bytes(packed)

    def recall(self, combination: Combination) -> Integers | None:
        """None if they are missing or torn. They are then computed again."""
        try:
            return unpack_labels(self._file_for(combination).read_bytes())
        except (OSError, zlib.error):
            return None
