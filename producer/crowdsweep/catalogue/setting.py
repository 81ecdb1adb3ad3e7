"""The one setting that a catalogue is made under: a sweep's, the one that the options give, or the default."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from crowdsweep.catalogue.options import CatalogueOptions
from crowdsweep.reading.defaults import choose_reading
from crowdsweep.reading.options import ExpertOptions, ReadOptions
from crowdsweep.reading.tables import Source
from crowdsweep.shared_options import choose_algorithm
from crowdsweep.store.review_folder import review_at
from crowdsweep.sweeps.doubts import TOO_FEW_IMAGES
from crowdsweep.sweeps.frontier import Ranking
from crowdsweep.sweeps.loading import load_sweep
from crowdsweep.sweeps.settings import plan_of, space_of
from crowdsweep.sweeps.spacing import spacing
from crowdsweep.sweeps.viewers import UsualViewers
from crowdsweep.writing.files import PathLike
from crowdsweep_common.clustering import own_code
from crowdsweep_common.clustering.consensus import CONSENSUS
from crowdsweep_common.clustering.consensus_learning import obstacle
from crowdsweep_common.clustering.given import GIVEN
from crowdsweep_common.errors import InputError, require_number
from crowdsweep_common.findings import Finding, doubt, stop_for, warn
from crowdsweep_common.plan import Plan, Values
from crowdsweep_common.study.marks import Marks

# Marks lie in piles if the nearest is typically within this 1 - IoU, or this share of its distance by chance.
_PILED_OVERLAP = 0.5
_PILED_DISTANCE = 0.4


@dataclass(frozen=True)
class Setting:
    reading: ReadOptions
    plan: Plan
    # One for each axis that is settled. The marks settle the others.
    values: Values
    # The sweep's folder and row, for the record.
    origin: dict[str, Any] | None = None
    # The sweep's whole grid.
    swept: Values | None = None
    # The sweep's `Manifest.inputs`.
    inputs: dict[str, dict[str, Any]] | None = None
    # The names of columns that come from the sweep, and not from an option.
    inherited: frozenset[str] = frozenset()
    # Of the images that it was tuned on.
    viewers: UsualViewers | None = None
    # As in the sweep's validation.json.
    folds: Sequence[dict[str, Any]] = ()
    # Those of the sweep that speak against using its setting.
    doubts: Sequence[Finding] = ()
    # What was chosen for the options that were left out.
    chosen: Mapping[str, Any] = field(default_factory=dict)

    @property
    def is_default(self) -> bool:
        """Whether nobody has tuned it or chosen a value."""
        return self.origin is None and not self.values

    def suited_to(self, marks: Marks) -> "Setting":
        """Consensus has nothing to compare in one person's marks. As a default, it then leaves each mark as it is."""
        if not self.is_default or self.chosen.get("algorithm") != CONSENSUS.name or not obstacle(marks):
            return self
        if not marks.users_are_known and _lie_in_piles(marks):
            raise InputError(
                "Several people seem to have marked each object, but the table does not say who made each mark. "
                "Add a `user` column, or name it with --user-column. Without one, find a setting with "
                "`crowdsweep sweep`, or give one, as in --min-samples 5 --epsilon 18. If each mark is an object "
                "already, give --algorithm given."
            )
        plan = replace(self.plan, algorithm=GIVEN.name)
        return replace(self, plan=plan, chosen={**self.chosen, "algorithm": GIVEN.name})


def choose_setting(
    options: CatalogueOptions, experts: "Source | None" = None, earlier: ReadOptions | None = None
) -> Setting:
    """`experts` is any table that the catalogue will be compared with. `earlier` is how a stored review was read."""
    own_code.include_all(options.include)
    if options.from_sweep is not None:
        if options.given_axes or options.given.keys() & {"algorithm", "classes"}:
            raise InputError("Give either a sweep (--from) or the settings as options, not both.")
        return _setting_of_sweep(options, options.from_sweep)
    if options.row is not None:
        raise InputError("--row is a row of a sweep's frontier, so it needs --from.")
    reading, chosen = choose_reading(options, options.volunteers, experts, earlier)
    chosen |= choose_algorithm(options)
    plan = plan_of(options.choosing(chosen), reading)
    space = space_of(plan, reading)
    values = space.parse(options.given_axes)
    space.require_one_each(values)
    return Setting(reading, plan, values, chosen=chosen)


def reading_of_review(*sources: object) -> ReadOptions | None:
    """How the marks were read for a review, if any of these is the folder of one or its experts.csv."""
    review = next(filter(None, map(review_at, sources)), None)
    if review is None:
        return None
    record = review.read_record()
    return ReadOptions(shape=record.shape, class_column=record.class_column)


def _lie_in_piles(marks: Marks) -> bool:
    """Whether a typical mark has another so near that both are probably of one thing."""
    if not len(marks):
        return False
    apart = spacing(marks, marks.classes)
    if marks.shape.has_area:
        return apart < _PILED_OVERLAP
    area = np.ptp(marks.xy, axis=0).prod()
    # Clark and Evans: n marks strewn at random over an area A are typically sqrt(A / n) / 2 from the nearest.
    strewn = np.sqrt(area / np.average(marks.sizes, weights=marks.sizes)) / 2
    return bool(apart <= _PILED_DISTANCE * strewn)


def _setting_of_sweep(options: CatalogueOptions, source: PathLike) -> Setting:
    sweep = load_sweep(source)
    manifest = sweep.manifest
    name = str(sweep.folder or "the sweep")
    doubts = [
        doubt(f"The scores of {name} are in doubt. {each.text}")
        for each in sweep.doubts
        if each.topic != TOO_FEW_IMAGES
    ]
    if doubts and not options.given.get("despite_doubts") and not len(sweep.ranking.passing):
        stop_for(doubts, despite_doubts=False)  # They are the cause of the poor scores, so they come first.
    for each in sweep.doubts:
        if each.topic == TOO_FEW_IMAGES:
            warn(f"The scores of {name} are unsure. {each.text}")
    if sweep.is_outdated:
        warn(
            f"This setting was tuned with another release's {manifest.plan.algorithm}. Today's may find other objects "
            "under it, and score otherwise. To tune it again, run the sweep into a new folder."
        )
    combination = manifest.grid[_position(sweep.ranking, options.row, name)]
    columns = {option: column for option, column in vars(manifest.reading).items() if option.endswith("_column")}
    folder_name = sweep.folder.resolve().name if sweep.folder else None
    return Setting(
        reading=_reading_after(manifest.reading, options),
        plan=_with_present_code(replace(manifest.plan, engine=options.engine)),
        values={axis: (value,) for axis, value in combination.items()},
        origin={"folder": folder_name, "row": options.row and int(options.row)},
        swept=manifest.grid.axes,
        inputs=manifest.inputs,
        inherited=frozenset(column for option, column in columns.items() if column and option not in options.given),
        viewers=sweep.usual_viewers,
        folds=sweep.validation["folds"],
        doubts=doubts,
    )


def _with_present_code(plan: Plan) -> Plan:
    """A sweep's plan, with a user's own algorithm as it is now."""
    if not plan.code:
        return plan
    code = own_code.present(plan.algorithm, plan.code)
    if not own_code.is_importable(code.name):
        code = own_code.load(code.target)  # The variables that it reads may have changed.
    digest = code.digest
    if digest != plan.code:
        warn(
            f"This setting was tuned with other code for {plan.algorithm} ({own_code.in_words(plan.code)}). Today's "
            "may find other objects under it, and score otherwise. To tune it again, run the sweep again."
        )
    return replace(plan, code=digest)


def _position(ranking: Ranking, row: int | None, name: str) -> int:
    """In the grid: of this row of the frontier, or else of the best."""
    if not len(ranking.passing if row is None else ranking.frontier):
        raise InputError(
            f"No combination in {name} passes its filter: the best {ranking.objective.name} is "
            f"{ranking.score[ranking.best]:.3f}. To use it all the same, lower --min-f1 with `crowdsweep collect`."
        )
    if row is None:
        return ranking.best
    return int(ranking.frontier[int(require_number("row", row, 1, len(ranking.frontier), whole=True)) - 1])


def _reading_after(swept: ReadOptions, options: CatalogueOptions) -> ReadOptions:
    if options.given.get("shape", swept.shape) != swept.shape:
        raise InputError(f"The sweep's setting is for --shape {swept.shape}, and suits no other.")
    # A sweep's pooled marks and the counts that `total` is given, or the reverse, would contradict each other.
    of_experts = asdict(ExpertOptions()) if any(options.among(ExpertOptions).values()) else {}
    return replace(swept, **of_experts).with_given(options)
