"""sweep.json: what a folder's sweep is."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from crowdsweep.output import write_json
from crowdsweep.store.settings import FIXED, Settings
from crowdsweep_common import SCORING_VERSION, __version__
from crowdsweep_common.errors import InputError
from crowdsweep_common.evaluate import Plan
from crowdsweep_common.grid import Grid, option_name
from crowdsweep_common.queue.broker import Broker

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Manifest:
    # For "volunteers" and "experts": the file's name and sha256, and the hash of the marks as read.
    inputs: dict[str, dict[str, Any]]
    study_hash: str
    # The folds really made: fewer than asked for when there are too few groups, 1 for no validation.
    folds_made: int
    grid: Grid
    settings: Settings
    # Without its password.
    broker: str | None = None
    # Starts the ids of this sweep's tasks, for as long as any may be in Redis.
    sweep_id: str | None = None
    scoring_version: int = SCORING_VERSION
    crowdsweep_version: str = __version__

    @property
    def plan(self) -> Plan:
        chosen = self.settings
        return Plan(
            chosen.algorithm, chosen.engine, chosen.max_distance, self.grid.ranges, self.folds_made, chosen.seed
        )

    @property
    def decides_tables(self) -> object:
        """Whatever may change in a folder and, when it does, outdates the tables."""
        return self.grid, self.settings.objective, self.settings.min_f1

    def find_broker(self, given: str | None = None) -> Broker | None:
        """The broker given, or else the sweep's own, for which the environment may hold the password."""
        if given or not self.broker:
            return Broker.parse(given) if given else None
        stored, from_environment = Broker.parse(self.broker), Broker.from_environment()
        return from_environment if from_environment == stored else stored

    def conflicts(self, stored: "Manifest") -> list[str]:
        """Why the stored sweep's rows would be wrong for this one."""
        found = [
            f"other data: the {role}' marks differ from those read from {stored.inputs[role]['name']!r}"
            for role in self.inputs
            if self.inputs[role]["marks_sha256"] != stored.inputs[role]["marks_sha256"]
        ]
        if not found and self.study_hash != stored.study_hash:
            found.append("other groups of images")
        for name in FIXED:
            then, now = getattr(stored.settings, name), getattr(self.settings, name)
            if then != now:
                found.append(f"{name} ({option_name(name)}) {then}, not {now}")
        if self.scoring_version != stored.scoring_version:
            found.append(f"scoring version {stored.scoring_version}, not {self.scoring_version}")
        return found

    def write(self, path: Path) -> None:
        content = vars(self) | {"grid": self.grid.axes, "settings": asdict(self.settings)}
        write_json(path, {"format_version": FORMAT_VERSION, **content})

    @classmethod
    def read(cls, path: Path) -> "Manifest":
        try:
            stored = json.loads(path.read_bytes())
            version = stored.pop("format_version")
            if version <= FORMAT_VERSION:
                grid = Grid({name: tuple(values) for name, values in stored["grid"].items()})
                return cls(**stored | {"grid": grid, "settings": Settings(**stored["settings"])})
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(f"{path.parent} is not a sweep folder: it has no {path.name}.") from None
        except InputError as error:
            raise InputError(f"{path} holds a sweep that this crowdsweep cannot run: {error}") from None
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is damaged or unreadable: {error!r}.") from error
        raise InputError(
            f"{path.parent} has format version {version}, from a later release; crowdsweep {__version__} reads "
            f"up to version {FORMAT_VERSION}. Upgrade crowdsweep."
        )
