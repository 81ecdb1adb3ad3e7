"""`apply`: cluster every image under one setting."""

import json
import logging
from collections.abc import Callable
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path

import pandas as pd

from crowdsweep.analysis.object_tables import build_catalogue, count_table, label_table
from crowdsweep.analysis.skills import skill_table
from crowdsweep.catalogue.confidence import calibrator_for, rate_objects
from crowdsweep.catalogue.setting import choose_setting
from crowdsweep.options.apply import FORMATS, ApplyOptions
from crowdsweep.options.keywords import verb
from crowdsweep.reading.checks import note_lone_viewers, note_unknown_viewers
from crowdsweep.reading.study import identify, read_volunteers
from crowdsweep.store.folder import check_outputs
from crowdsweep.sweeps.settings import space_of
from crowdsweep.writing.coco import as_coco
from crowdsweep.writing.files import PathLike, write_json, write_text
from crowdsweep.writing.tables import table_paths, write_table
from crowdsweep_common import __version__
from crowdsweep_common.clustering.labelling import describe_fit, fit
from crowdsweep_common.errors import InputError, counted, require_choice
from crowdsweep_common.evaluator import ObjectFinder
from crowdsweep_common.grid import describe, ranges_of

log = logging.getLogger("crowdsweep")


@verb(ApplyOptions)
def apply(options: ApplyOptions) -> pd.DataFrame:
    """Cluster all the volunteers' images under one setting, as `crowdsweep apply` does.

    The setting is that of `from_sweep`, or is given as in `evaluate`. Files are .csv or .parquet.

    Returns
    -------
    DataFrame
        By default the catalogue: a row for each object.

    Examples
    --------
    >>> result = crowdsweep.sweep(volunteers, experts, shape_weight=1)
    >>> list(crowdsweep.apply(volunteers, from_sweep=result))[:5]
    ['file_rad', 'cluster', 'x', 'y', 'marks']
    >>> list(crowdsweep.apply(volunteers, min_samples=4, epsilon=12, returns="labels"))
    ['file_rad', 'x', 'y', 'user', 'cluster']
    """
    volunteers, out, format, returns = options.volunteers, options.out, options.format, options.returns
    setting = choose_setting(options)
    plan = setting.plan
    paths = {"catalogue": out, "labels": options.labels, "counts": options.counts, "skills": options.skills}
    require_choice("returns", returns, paths)
    if options.keep_columns and options.labels is None and returns != "labels":
        raise InputError("--keep-columns concerns the labelled marks, so it needs --labels.")
    calibrator = calibrator_for(options.from_sweep, setting) if options.confidence else None
    check_outputs([volunteers], _output_paths(paths, format), setting.inputs)

    table = read_volunteers(volunteers, setting.reading, inherited=setting.inherited, keep_columns=options.keep_columns)
    marks = table.by_image()
    space, fitted = space_of(plan, setting.reading), fit(marks, plan)
    combination = space.combination(setting.values, fitted)
    describe_fit(marks, plan, ranges_of(combination), fitted)
    objects = ObjectFinder(marks, plan, ranges_of(combination), fitted)(combination)
    log.info(
        f"Clustered {counted(len(marks), 'mark')} in {counted(len(marks.names), 'image')}: "
        f"{plan.algorithm}, {describe(combination)}"
    )
    if space.algorithm.caution and (caution := space.algorithm.caution(combination)):
        log.warning(caution)
    if marks.user_names and not marks.users_are_known:
        log.warning(
            "Some marks have no user, so the columns `volunteers` and `fraction` are left out. "
            f"The first is in {table.first_without_user}."
        )
    else:
        note_unknown_viewers(marks, setting.reading)
        note_lone_viewers(marks)

    rated, calibration = rate_objects(calibrator, objects) if calibrator else ({}, {})
    builders: dict[str, Callable[[], pd.DataFrame]] = {
        "catalogue": cache(lambda: build_catalogue(objects).assign(**rated)),
        "labels": cache(partial(label_table, table, objects)),
        "counts": cache(partial(count_table, objects)),
        "skills": cache(lambda: pd.DataFrame(skill_table(marks, fitted, plan.compiled))),
    }
    # All are built first, so that a refusal leaves no file behind.
    for name, path, built in [(name, path, builders[name]()) for name, path in paths.items() if path is not None]:
        if name == "catalogue" and format == "coco":
            write_text(Path(path), json.dumps(as_coco(built, marks), allow_nan=False) + "\n")
        else:
            write_table(built, path, kept=_after_cluster(built) if name == "labels" else ())
    if out is not None:
        record = {
            "crowdsweep_version": __version__,
            "input": identify(volunteers) | {"marks_sha256": marks.content_hash},
            "algorithm": plan.algorithm,
            "settings": combination,
            "sweep": setting.origin,
            "classes": plan.classes,
            "reading": asdict(setting.reading),
        }
        write_json(Path(f"{out}.json"), record | calibration)
    return builders[returns]()


def _after_cluster(labels: pd.DataFrame) -> list[str]:
    names = labels.columns.tolist()
    return names[names.index("cluster") + 1 :]


def _output_paths(paths: dict[str, PathLike | None], format: str) -> list[Path]:
    require_choice("--format", format, FORMATS)
    out, *others = paths.values()
    is_json = out is not None and Path(out).suffix.lower() == ".json"
    if is_json != (format == "coco"):
        raise InputError("A catalogue in COCO JSON needs both --format coco and an --out that ends in .json.")
    if out is None:
        return table_paths(*others)
    return [*([Path(out)] if is_json else table_paths(out)), *table_paths(*others), Path(f"{out}.json")]
