"""`apply`: cluster every image under one setting."""

import json
import logging
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Literal

import pandas as pd

from crowdsweep.analysis.object_tables import build_catalogue, count_table, label_table
from crowdsweep.analysis.skills import skill_table
from crowdsweep.catalogue.confidence import calibrator_for, rate_objects
from crowdsweep.catalogue.setting import choose_setting
from crowdsweep.reading.checks import note_lone_viewers, note_unknown_viewers
from crowdsweep.reading.study import identify, read_volunteers
from crowdsweep.reading.tables import Source
from crowdsweep.store.folder import check_outputs
from crowdsweep.store.manifest_codec import encode_reading
from crowdsweep.sweeps.result import SweepResult
from crowdsweep.sweeps.settings import Options, space_of
from crowdsweep.writing.coco import as_coco
from crowdsweep.writing.files import PathLike, write_json, write_text
from crowdsweep.writing.tables import table_paths, write_table
from crowdsweep_common import __version__
from crowdsweep_common.clustering.labelling import describe_fit, fit
from crowdsweep_common.errors import InputError, counted, require_choice
from crowdsweep_common.evaluator import ObjectFinder
from crowdsweep_common.grid import describe, ranges_of
from crowdsweep_common.plan import Plan

log = logging.getLogger("crowdsweep")


def apply(
    volunteers: Source,
    *,
    from_sweep: PathLike | SweepResult | None = None,
    row: int | None = None,
    confidence: bool = False,
    out: PathLike | None = None,
    format: str = "table",
    labels: PathLike | None = None,
    keep_columns: bool = False,
    counts: PathLike | None = None,
    skills: PathLike | None = None,
    returns: Literal["catalogue", "labels", "counts", "skills"] = "catalogue",
    algorithm: str | None = None,
    min_samples: int | None = None,
    epsilon: float | None = None,
    shape_weight: float | None = None,
    min_cluster_size: int | None = None,
    cluster_selection_epsilon: float | None = None,
    radius: float | None = None,
    skill: int | None = None,
    min_volunteers: int | None = None,
    min_share: float | None = None,
    shape: str | None = None,
    class_column: str | None = None,
    classes: str | None = None,
    only_class: str | None = None,
    viewers_column: str | None = None,
    shift: str | tuple[float, float] | None = None,
    engine: str = Plan.engine,
    image_column: str | None = None,
    x_column: str | None = None,
    y_column: str | None = None,
    width_column: str | None = None,
    height_column: str | None = None,
    r_column: str | None = None,
    user_column: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    skip_bad_rows: bool | None = None,
    **axes: float,
) -> pd.DataFrame:
    """Cluster all the volunteers' images under one setting, as `crowdsweep apply` does.

    Parameters
    ----------
    volunteers : path or DataFrame
    from_sweep : path or SweepResult, optional
        Takes the setting from this sweep's best row, and reads the table as the sweep did, unless told otherwise.
    row : int, optional
        Takes this row of its frontier instead, from 1.
    confidence : bool
        Adds the column `confidence`: the probability that the sweep's expert would have marked the object.
    out, labels, counts : path, optional
        .csv or .parquet files to write: the catalogue; each mark with its cluster; each image's number of objects.
    skills : path, optional
        Another: a row for each volunteer, with their weight and the rates behind it, whatever the algorithm.
    format : {"table", "coco"}
        With "coco", `out` is a .json file of COCO annotations.
    keep_columns : bool
        Adds the columns of `volunteers` that are not read to the labelled marks.
    returns : {"catalogue", "labels", "counts", "skills"}
        Which of those tables to return. It needs no file.
    algorithm, min_samples, epsilon, shape_weight, min_cluster_size, cluster_selection_epsilon, radius, skill
        The setting, in place of `from_sweep`, as in `evaluate`.
    min_volunteers, min_share : number, optional
    shape, class_column, classes, only_class, viewers_column, shift, engine, encoding, decimal, skip_bad_rows, **axes
        As in `sweep`.
    image_column, x_column, y_column, width_column, height_column, r_column, user_column
        As in `sweep`.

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
    options = Options(locals())
    setting = choose_setting(options, from_sweep, row)
    plan = replace(setting.plan, engine=engine)
    paths = {"catalogue": out, "labels": labels, "counts": counts, "skills": skills}
    require_choice("returns", returns, paths)
    if keep_columns and labels is None and returns != "labels":
        raise InputError("--keep-columns concerns the labelled marks, so it needs --labels.")
    calibrator = calibrator_for(from_sweep, setting) if confidence else None
    check_outputs([volunteers], _output_paths(paths, format), setting.inputs)

    table = read_volunteers(volunteers, setting.reading, inherited=setting.inherited, keep_columns=keep_columns)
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
            "reading": encode_reading(setting.reading),
        }
        write_json(Path(f"{out}.json"), record | calibration)
    return builders[returns]()


def _after_cluster(labels: pd.DataFrame) -> list[str]:
    names = labels.columns.tolist()
    return names[names.index("cluster") + 1 :]


def _output_paths(paths: dict[str, PathLike | None], format: str) -> list[Path]:
    require_choice("--format", format, ("table", "coco"))
    out, *others = paths.values()
    is_json = out is not None and Path(out).suffix.lower() == ".json"
    if is_json != (format == "coco"):
        raise InputError("A catalogue in COCO JSON needs both --format coco and an --out that ends in .json.")
    if out is None:
        return table_paths(*others)
    return [*([Path(out)] if is_json else table_paths(out)), *table_paths(*others), Path(f"{out}.json")]
