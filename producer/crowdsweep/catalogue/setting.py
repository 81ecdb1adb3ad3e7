"""The one setting that `apply` uses: a sweep's, or the one that the options give."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from crowdsweep.catalogue.options import CatalogueOptions
from crowdsweep.reading.options import ExpertOptions, ReadOptions
from crowdsweep.store.folder import SweepFolder
from crowdsweep.store.journal import Outcomes
from crowdsweep.store.manifest import Manifest
from crowdsweep.sweeps.frontier import Ranking
from crowdsweep.sweeps.loading import folder_of, load_sweep, warn_of_doubts
from crowdsweep.sweeps.result import SweepResult
from crowdsweep.sweeps.settings import plan_of, reading_of, space_of
from crowdsweep.sweeps.statistics import Findings, recall
from crowdsweep.sweeps.viewers import UsualViewers
from crowdsweep.writing.files import PathLike
from crowdsweep_common.errors import InputError, require_number
from crowdsweep_common.log import log
from crowdsweep_common.plan import Plan, Values


@dataclass(frozen=True)
class Setting:
    reading: ReadOptions
    plan: Plan
    # One for each axis that is settled. The marks settle the others.
    values: Values
    # The sweep's folder and row, for the record.
    origin: dict[str, Any] | None = None
    # The sweep's `Manifest.inputs`.
    inputs: dict[str, dict[str, Any]] | None = None
    # The names of columns that come from the sweep, and not from an option.
    inherited: frozenset[str] = frozenset()
    # Of the images that it was tuned on.
    viewers: UsualViewers | None = None
    # As in the sweep's validation.json.
    folds: Sequence[dict[str, Any]] = ()
    doubts: Sequence[str] = ()


def choose_setting(options: CatalogueOptions) -> Setting:
    if options.from_sweep is not None:
        if options.axes or options.given.keys() & {"algorithm", "classes"}:
            raise InputError("Give either a sweep (--from) or the settings as options, not both.")
        return _setting_of_sweep(options, options.from_sweep)
    if options.row is not None or not (options.axes or "algorithm" in options.given):
        raise InputError(
            "Name a sweep with --from, or give the settings, as in --min-samples 5 --epsilon 18. "
            "With no expert to tune against, --algorithm consensus needs no setting."
        )
    reading = reading_of(options)
    plan = plan_of(options, reading)
    space = space_of(plan, reading)
    values = space.parse(options.axes)
    space.require_one_each(values)
    return Setting(reading, plan, values)


def _setting_of_sweep(options: CatalogueOptions, sweep: PathLike) -> Setting:
    (manifest, outcomes, findings), folder = _open(sweep), folder_of(sweep)
    name, doubts = str(folder.path) if folder else "the sweep", findings.validation["doubts"]
    warn_of_doubts(name, doubts)
    if outcomes.version != manifest.scoring_version:
        log.warning(
            f"This setting was tuned with another release's {manifest.plan.algorithm}. Today's may find other objects "
            "under it, and score otherwise. To tune it again, run the sweep into a new folder."
        )
    combination = manifest.grid[_position(Ranking(manifest, outcomes), options.row, name)]
    columns = {field: column for field, column in vars(manifest.reading).items() if field.endswith("_column")}
    return Setting(
        reading=_reading_after(manifest.reading, options),
        plan=replace(manifest.plan, engine=options.engine),
        values={axis: (value,) for axis, value in combination.items()},
        origin={"folder": folder.path.resolve().name if folder else None, "row": options.row and int(options.row)},
        inputs=manifest.inputs,
        inherited=frozenset(column for field, column in columns.items() if column and field not in options.given),
        viewers=findings.viewers,
        folds=findings.validation["folds"],
        doubts=doubts,
    )


def _open(sweep: PathLike) -> tuple[Manifest, Outcomes, Findings]:
    """A folder needs only its manifest and journal. Findings that it lacks are worked out, if it has its study."""
    if isinstance(sweep, SweepResult):
        return sweep._sweep.manifest, sweep._sweep.outcomes, sweep._findings
    folder = SweepFolder(sweep)
    outcomes = folder.read_finished(manifest := folder.read_manifest())
    try:
        return manifest, outcomes, recall(manifest, outcomes, folder.statistics) or load_sweep(sweep)._findings
    except InputError:
        return manifest, outcomes, Findings({"doubts": [], "folds": []}, [])


def _position(ranking: Ranking, row: int | None, name: str) -> int:
    """In the grid: of this row of the frontier, or else of the best."""
    if not len(ranking.passing if row is None else ranking.frontier):
        raise InputError(
            f"No combination in {name} passes its filter: the best {ranking.objective.name} is "
            f"{ranking.score[ranking.best]:.5f}. To use it all the same, lower --min-f1 with `crowdsweep collect`."
        )
    if row is None:
        return ranking.best
    return int(ranking.frontier[int(require_number("row", row, 1, len(ranking.frontier), whole=True)) - 1])


def _reading_after(swept: ReadOptions, options: CatalogueOptions) -> ReadOptions:
    if options.given.get("shape", swept.shape) != swept.shape:
        raise InputError(f"The sweep's setting is for --shape {swept.shape}, and suits no other.")
    # A sweep's pooled marks and the counts that `total` is given, or the reverse, would contradict each other.
    of_experts = asdict(ExpertOptions()) if any(options.among(ExpertOptions).values()) else {}
    return reading_of(options, replace(swept, **of_experts))
