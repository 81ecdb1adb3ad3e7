"""sweep.json. A key that is absent has its default, so a new option harms no folder."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from crowdsweep.reading.options import ReadOptions
from crowdsweep.store import format_1
from crowdsweep.store.manifest import FORMAT_VERSION, Dispatch, Manifest, Presentation
from crowdsweep.writing.files import write_json
from crowdsweep_common import __version__
from crowdsweep_common.effort.replay import Rule, grid_of
from crowdsweep_common.errors import InputError
from crowdsweep_common.kinds import KINDS, SWEEP
from crowdsweep_common.plan import Space, decode_plan
from crowdsweep_common.shapes.registry import find_shape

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
            return _decode(format_1.migrate_manifest(stored) if version == 1 else stored)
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
