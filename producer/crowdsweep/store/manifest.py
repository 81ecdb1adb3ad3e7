"""sweep.json. A key that is absent has its default, so a new option harms no folder."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from crowdsweep.reading.options import ExpertOptions, GroupingOptions, ReadOptions, StoredMarkOptions
from crowdsweep.shared_options import DEFAULT_MIN_F1, DEFAULT_TIME_LIMIT
from crowdsweep.store import migration
from crowdsweep.writing.files import write_json
from crowdsweep_common import __version__
from crowdsweep_common.effort.replay import Rule, grid_of
from crowdsweep_common.errors import InputError, option_name, require_choice, require_number
from crowdsweep_common.grid import Grid
from crowdsweep_common.kinds import KINDS, SWEEP, Kind
from crowdsweep_common.plan import Plan, Space, decode_plan
from crowdsweep_common.queue.broker import Broker
from crowdsweep_common.scoring.scores import OBJECTIVES, Yardstick, yardstick_for
from crowdsweep_common.shapes.registry import find_shape

# What a folder's sweep is.

FORMAT_VERSION = 2
# Added to the algorithm's version where scores depend on the vote for a class, which in release 1.1 counted marks.
VOTE_VERSION = 1000

# The reader's options that make another study of the same files, rather than say how they are written.
_MEANING = [each.name for group in (StoredMarkOptions, ExpertOptions, GroupingOptions) for each in fields(group)]


@dataclass(frozen=True)
class Presentation:
    """How finished rows are ranked and shown. It may change at any time, at no cost in work."""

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
        if given or not self.broker:
            return Broker.parse(given) if given else None
        stored, from_environment = Broker.parse(self.broker), Broker.from_environment()
        return from_environment if from_environment == stored else stored


@dataclass(frozen=True)
class Manifest:
    # For "volunteers" and "experts": the file's name and sha256, and the hash of the marks as read.
    inputs: dict[str, dict[str, Any]]
    reading: ReadOptions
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
    # The options that --auto took from the study.
    auto: tuple[str, ...] = ()
    # A folder keeps the meaning of the format that it began in.
    first_format: int = FORMAT_VERSION
    crowdsweep_version: str = __version__
    kind: Kind = SWEEP

    @property
    def yardstick(self) -> Yardstick:
        return yardstick_for(counts=self.reading.count_column is not None, shape=find_shape(self.reading.shape))

    @property
    def scoring_version(self) -> int:
        """That of the rows which this release computes."""
        reading = self.reading
        votes = bool(reading.class_column and not reading.count_column) and self.plan.classes == "vote"
        return self.kind.version(self.plan.algorithm) + VOTE_VERSION * votes

    @property
    def cached_by(self) -> tuple[str, ...]:
        return self.kind.cached_by(self.plan.algorithm)

    @property
    def decides_tables(self) -> object:
        """Whatever may change in a folder and, when it does, outdates the tables."""
        shown = self.presentation
        return list(self.grid.axes.items()), shown.objective, shown.min_f1, shown.tolerance

    def conflicts(self, stored: "Manifest") -> list[str]:
        """Why the stored sweep's rows would be wrong for this one."""
        found = _differences(stored.plan, self.plan, [each.name for each in fields(Plan) if each.name != "engine"])
        if self.study_hash == stored.study_hash:
            return found
        other_marks = [
            f"other data: the {role}' marks differ from those read from {stored.inputs[role]['name']!r}"
            for role in self.inputs
            if self.inputs[role]["marks_sha256"] != stored.inputs[role]["marks_sha256"]
        ]
        if not (causes := (_differences(stored.reading, self.reading, _MEANING) or other_marks) + found):
            return ["other data: the marks are the same, but not the viewers, their order, names, groups or counts"]
        return causes


def _differences(then: object, now: object, names: list[str]) -> list[str]:
    return [
        f"{name} ({option_name(name)}) {getattr(then, name)}, not {getattr(now, name)}"
        for name in names
        if getattr(then, name) != getattr(now, name)
    ]


# These stand under "settings", beside the plan's.
_READING, _PRESENTATION = ([each.name for each in fields(kind)] for kind in (ReadOptions, Presentation))
# These stand at the top.
_FACTS = "inputs", "study_hash", "folds_made", "extract", "first_format", "crowdsweep_version"
_DISPATCH = "broker", "sweep_id", "sender"


def _values(owner: object, keys: Iterable[str]) -> dict[str, Any]:
    return {key: getattr(owner, key) for key in keys}


def _present(stored: Mapping[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    return {key: stored[key] for key in keys if key in stored}


def write_manifest(path: Path, manifest: Manifest) -> None:
    settings = asdict(manifest.plan) | asdict(manifest.reading)
    settings |= asdict(manifest.presentation) | {"time_limit": manifest.dispatch.time_limit}
    content: dict[str, Any] = {"format_version": FORMAT_VERSION, "kind": manifest.kind.name}
    content |= {"grid": manifest.grid.axes, "settings": settings}
    content |= {"auto": manifest.auto, "sums": manifest.sums, "scoring_version": manifest.scoring_version}
    write_json(path, content | _values(manifest, _FACTS) | _values(manifest.dispatch, _DISPATCH))


def _decode(stored: dict[str, Any]) -> Manifest:
    settings = stored["settings"]
    plan, reading = decode_plan(settings), ReadOptions.of(**_present(settings, _READING))
    space = Space(plan.algorithm, find_shape(reading.shape))
    kind, axes = KINDS[stored.get("kind", SWEEP.name)], stored["grid"]
    return Manifest(
        kind=kind,
        reading=reading,
        plan=plan,
        grid=space.grid(space.parse(axes)) if kind is SWEEP else grid_of(axes["order"], map(Rule.parse, axes["rule"])),
        sums=tuple(stored["sums"]),
        presentation=Presentation(**_present(settings, _PRESENTATION)),
        dispatch=Dispatch(**_present(stored, _DISPATCH), **_present(settings, ["time_limit"])),
        auto=tuple(stored.get("auto", ())),
        **_present(stored, _FACTS),
    )


def read_manifest(path: Path) -> Manifest:
    try:
        stored = json.loads(path.read_bytes())
        version = stored["format_version"]
        if version <= FORMAT_VERSION:
            return _decode(migration.migrate_manifest(stored) if version == 1 else stored)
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
