"""The manifest says what the sweep or effort in a folder is: its study, its grid and its settings.

It is stored as sweep.json. A key that is absent there has its default, so a new option harms no folder.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import msgspec

from crowdsweep.reading.options import ExpertOptions, GroupingOptions, ReadOptions, StoredMarkOptions
from crowdsweep.shared_options import DEFAULT_MIN_F1, DEFAULT_TIME_LIMIT
from crowdsweep.store.migration import migrate_manifest
from crowdsweep.writing.files import write_json
from crowdsweep_common import __version__
from crowdsweep_common.clustering import own_code
from crowdsweep_common.effort.replay import Rule, grid_of
from crowdsweep_common.errors import InputError, option_name, require_choice, require_number
from crowdsweep_common.findings import Finding
from crowdsweep_common.grid import Grid
from crowdsweep_common.kinds import KINDS, SWEEP, Kind
from crowdsweep_common.plan import Plan, Space, decode_plan, later_axes
from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.scoring.scores import OBJECTIVES, Yardstick, yardstick_for
from crowdsweep_common.shapes.registry import find_shape

FORMAT_VERSION = 2
# The version of the vote for a class. It is added to the algorithm's version where the scores depend on that vote.
VOTE_VERSION = 1000


@dataclass(frozen=True)
class Presentation:
    """How finished rows are ranked and shown. It may change at any time, and no row is then computed again."""

    objective: str
    min_f1: float = DEFAULT_MIN_F1
    report: bool = True
    # The folder of the real pictures, for the report.
    images: str | None = None
    # For an effort, if it is not the usual one.
    tolerance: float | None = None

    def __post_init__(self) -> None:
        require_choice("--objective", self.objective, OBJECTIVES)
        object.__setattr__(self, "min_f1", require_number("min_f1", self.min_f1, -1, 1))
        if self.tolerance is not None:
            object.__setattr__(self, "tolerance", require_number("tolerance", self.tolerance, 0, 10**9))


@dataclass(frozen=True)
class Dispatch:
    """How the sweep's tasks go to a fleet."""

    # Without its password.
    broker: str | None = None
    time_limit: float = DEFAULT_TIME_LIMIT
    # Starts the ids of this sweep's tasks, for as long as any may be in Redis.
    sweep_id: str | None = None
    # The `SweepFolder.identity` that sent them, which tells it from its copies.
    sender: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "time_limit", require_number("time_limit", self.time_limit, 0.1, 10**7))

    def find_broker(self, given: str | None = None) -> Broker | None:
        """The broker given, or else the sweep's own, for which the environment may hold the password."""
        if given:
            return Broker.parse(given)
        if not self.broker:
            return None
        stored = Broker.parse(self.broker)
        from_environment = Broker.from_environment()
        return from_environment if from_environment == stored else stored


@dataclass(frozen=True)
class Manifest:
    # For "volunteers" and "experts": the file's name and sha256, and the hash of the marks as read.
    inputs: dict[str, dict[str, Any]]
    reading: ReadOptions
    # Of the study that the folder keeps.
    study_hash: str
    plan: Plan
    grid: Grid
    # The folds really made: fewer than asked for when there are too few groups, 1 for no validation.
    # For an effort, the blocks of images that its intervals resample.
    folds_made: int
    # The sums that every row has. A score that needs another is left out of this folder's tables.
    sums: tuple[str, ...]
    presentation: Presentation
    dispatch: Dispatch
    # The content of the extract.json that came with the tables.
    extract: dict[str, Any] | None = None
    # The value of each option that was left out, as the user would type it. The folder resumes under these.
    chosen: dict[str, Any] = field(default_factory=dict)
    # Those options whose values were measured in the study.
    auto: tuple[str, ...] = ()
    # What was noticed while the tables were read.
    findings: tuple[Finding, ...] = ()
    # How many of the volunteers' images the folder does not keep, as no expert saw them.
    images_dropped: int = 0
    # The format that the folder began in.
    first_format: int = FORMAT_VERSION
    crowdsweep_version: str = __version__
    kind: Kind = SWEEP

    @property
    def yardstick(self) -> Yardstick:
        return yardstick_for(counts=self.reading.count_column is not None, shape=find_shape(self.reading.shape))

    @property
    def scoring_version(self) -> int:
        """The version of the rows that this release computes."""
        version = self.kind.version(self.plan.algorithm)
        scores_classes = self.reading.class_column and not self.reading.count_column
        if scores_classes and self.plan.classes == "vote":
            version += VOTE_VERSION
        if self.plan.code:
            version += own_code.as_number(self.plan.code)
        return version

    @property
    def cached_by(self) -> tuple[str, ...]:
        """The axes that decide what is worth keeping between tasks. For a user's own algorithm, that is its labels."""
        if self.plan.code:
            later = later_axes(find_shape(self.reading.shape))
            return tuple(name for name in self.grid.axes if name not in later)
        return self.kind.cached_by(self.plan.algorithm)

    @property
    def decides_tables(self) -> object:
        """Whatever may change in a folder and, when it does, outdates the tables."""
        shown = self.presentation
        return list(self.grid.axes.items()), self.plan.code, shown.objective, shown.min_f1, shown.tolerance

    def conflicts(self, stored: "Manifest") -> list[str]:
        """Why the stored sweep's rows would be wrong for this one."""
        # The engine changes no row, and rows of other code are kept apart by their version.
        decisive = [name for name in _names_in(Plan) if name not in ("engine", "code")]
        of_plan = _differences(stored.plan, self.plan, decisive)
        if self.study_hash == stored.study_hash:
            return of_plan
        # These make another study of the same files. The reader's other options only say how the files are written.
        meaningful = _names_in(StoredMarkOptions, ExpertOptions, GroupingOptions)
        of_study = _differences(stored.reading, self.reading, meaningful) or self._other_marks(stored)
        if not of_study and not of_plan:
            return ["other data: the marks are the same, but not the viewers, their order, names, groups or counts"]
        return of_study + of_plan

    def _other_marks(self, stored: "Manifest") -> list[str]:
        return [
            f"other data: the {role}' marks differ from those read from {stored.inputs[role]['name']!r}"
            for role in self.inputs
            if self.inputs[role]["marks_sha256"] != stored.inputs[role]["marks_sha256"]
        ]


def _names_in(*groups: type) -> list[str]:
    return [each.name for group in groups for each in fields(group)]


def _differences(then: object, now: object, names: Iterable[str]) -> list[str]:
    return [
        f"{name} ({option_name(name)}) {getattr(then, name)}, not {getattr(now, name)}"
        for name in names
        if getattr(then, name) != getattr(now, name)
    ]


class _ManifestFile(msgspec.Struct, kw_only=True):
    """The keys of sweep.json, in their order. Most are the Manifest's fields of the same name."""

    format_version: int = FORMAT_VERSION
    kind: str = SWEEP.name
    grid: dict[str, list[Any]]
    # The plan, the reading, the presentation and the time limit, side by side under their options' names.
    settings: dict[str, Any]
    chosen: dict[str, Any]
    auto: tuple[str, ...] = ()
    sums: tuple[str, ...]
    scoring_version: int | None = None
    inputs: dict[str, dict[str, Any]]
    study_hash: str
    images_dropped: int = 0
    folds_made: int
    extract: dict[str, Any] | None = None
    findings: tuple[Finding, ...] = ()
    first_format: int = FORMAT_VERSION
    crowdsweep_version: str
    broker: str | None = None
    sweep_id: str | None = None
    sender: str | None = None


_STORED_AS_THEY_ARE = [
    name for name in _names_in(Manifest) if name in _ManifestFile.__struct_fields__ and name not in ("kind", "grid")
]


def write_manifest(path: Path, manifest: Manifest) -> None:
    dispatch = manifest.dispatch
    settings = asdict(manifest.plan) | asdict(manifest.reading) | asdict(manifest.presentation)
    content = _ManifestFile(
        kind=manifest.kind.name,
        grid={name: list(values) for name, values in manifest.grid.axes.items()},
        settings=settings | {"time_limit": dispatch.time_limit},
        scoring_version=manifest.scoring_version,
        broker=dispatch.broker,
        sweep_id=dispatch.sweep_id,
        sender=dispatch.sender,
        **{name: getattr(manifest, name) for name in _STORED_AS_THEY_ARE},
    )
    write_json(path, msgspec.to_builtins(content))


def read_manifest(path: Path) -> Manifest:
    """From a sweep.json of this release, or of any earlier one."""
    try:
        stored = json.loads(path.read_bytes())
        version = stored["format_version"]
        if version <= FORMAT_VERSION:
            return _decode(msgspec.convert(migrate_manifest(stored), _ManifestFile))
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


def _decode(stored: _ManifestFile) -> Manifest:
    kind = KINDS[stored.kind]
    plan = decode_plan(stored.settings)
    reading = ReadOptions.of(**_settings_for(ReadOptions, stored.settings))
    if kind is SWEEP:
        space = Space(plan.algorithm, find_shape(reading.shape))
        grid = space.grid(space.parse(stored.grid))
    else:
        grid = grid_of(stored.grid["order"], map(Rule.parse, stored.grid["rule"]))
    time_limit = stored.settings.get("time_limit", DEFAULT_TIME_LIMIT)
    return Manifest(
        kind=kind,
        reading=reading,
        plan=plan,
        grid=grid,
        presentation=Presentation(**_settings_for(Presentation, stored.settings)),
        dispatch=Dispatch(stored.broker, time_limit, stored.sweep_id, stored.sender),
        **{name: getattr(stored, name) for name in _STORED_AS_THEY_ARE},
    )


def _settings_for(group: type, settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: settings[name] for name in _names_in(group) if name in settings}
