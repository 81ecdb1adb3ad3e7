"""The one setting that `apply` uses: a sweep's, or the one that the options give."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from crowdsweep.analysis.findings import Findings, recall
from crowdsweep.analysis.frontier import Ranking
from crowdsweep.analysis.viewers import UsualViewers
from crowdsweep.options.apply import CatalogueOptions
from crowdsweep.options.tables import ExpertOptions
from crowdsweep.reading.read_options import ReadOptions
from crowdsweep.store.folder import SweepFolder
from crowdsweep.store.journal import Outcomes
from crowdsweep.store.manifest import Manifest
from crowdsweep.sweeps.loading import folder_of, load, warn_of_doubts
from crowdsweep.sweeps.result import SweepResult
from crowdsweep.sweeps.settings import plan_of, reading_of, space_of
from crowdsweep.writing.files import PathLike
from crowdsweep_common.errors import InputError, require_number
from crowdsweep_common.log import log
from crowdsweep_common.plan import Plan
from crowdsweep_common.space import Values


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
    sweep, row = options.from_sweep, options.row
    if sweep is not None:
        if options.axes or options.given.keys() & {"algorithm", "classes"}:
            raise InputError("Give either a sweep (--from) or the settings as options, not both.")
        return _setting_of_sweep(options, sweep, row)
    if row is not None or not (options.axes or "algorithm" in options.given):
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


def _setting_of_sweep(options: CatalogueOptions, sweep: PathLike | SweepResult, row: int | None) -> Setting:
    """Of a folder, only the manifest and the journal are needed."""
    if isinstance(sweep, SweepResult):
        manifest, outcomes = sweep._sweep.manifest, sweep._sweep.outcomes
    else:
        manifest = SweepFolder(sweep).read_manifest()
        outcomes = SweepFolder(sweep).read_finished(manifest)
    ranking, folder, findings = Ranking(manifest, outcomes), folder_of(sweep), _findings_of(sweep, manifest, outcomes)
    warn_of_doubts(folder.path if folder else "the sweep", findings.validation["doubts"])
    if outcomes.version != manifest.scoring_version:
        log.warning(
            f"This setting was tuned with another release's {manifest.plan.algorithm}. Today's may find other objects "
            "under it, and score otherwise. To tune it again, run the sweep into a new folder."
        )
    if not len(ranking.passing if row is None else ranking.frontier):
        raise InputError(
            f"No combination in {folder.path if folder else 'the sweep'} passes its filter: the best "
            f"{ranking.objective.name} is {ranking.score[ranking.best]:.5f}. To use it all the same, lower --min-f1 "
            "with `crowdsweep collect`."
        )
    position = ranking.best
    if row is not None:
        row = int(require_number("row", row, 1, len(ranking.frontier), whole=True))
        position = int(ranking.frontier[row - 1])
    if options.given.get("shape", manifest.reading.shape) != manifest.reading.shape:
        raise InputError(f"The sweep's setting is for --shape {manifest.reading.shape}, and suits no other.")
    values = {name: (value,) for name, value in manifest.grid[position].items()}
    origin = {"folder": folder.path.resolve().name if folder else None, "row": row}
    stored = {field: name for field, name in vars(manifest.reading).items() if field.endswith("_column") and name}
    inherited = frozenset(name for field, name in stored.items() if field not in options.given)
    # A sweep's pooled marks and the counts that `total` is given, or the reverse, would contradict each other.
    of_experts = asdict(ExpertOptions()) if any(options.among(ExpertOptions).values()) else {}
    reading = reading_of(options, replace(manifest.reading, **of_experts))
    plan = replace(manifest.plan, engine=options.engine)
    folds, doubts = findings.validation["folds"], findings.validation["doubts"]
    return Setting(reading, plan, values, origin, manifest.inputs, inherited, findings.viewers, folds, doubts)


def _findings_of(sweep: PathLike | SweepResult, manifest: Manifest, outcomes: Outcomes) -> Findings:
    """Those of a folder of an earlier release are worked out now, if it still has its study."""
    if isinstance(sweep, SweepResult):
        return sweep._findings
    try:
        return recall(manifest, outcomes, SweepFolder(sweep).statistics) or load(sweep)._findings
    except InputError:
        return Findings({"doubts": [], "folds": []}, [])
