"""`apply`: cluster every image under one setting."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from crowdsweep.catalogue.catalogue import Catalogue, count_table, find_catalogue, label_table
from crowdsweep.catalogue.confidence import teacher_for, with_confidence, with_rater
from crowdsweep.catalogue.corrections import Corrections, correct, files_of
from crowdsweep.catalogue.options import FORMATS, ApplyOptions
from crowdsweep.catalogue.setting import choose_setting
from crowdsweep.catalogue.verdicts import doubtful_table, require_no_verdicts
from crowdsweep.catalogue.votes import with_votes_and_fields
from crowdsweep.options import verb
from crowdsweep.reading.study import identify, read_volunteers
from crowdsweep.reading.tables import Source
from crowdsweep.store.overwriting import check_outputs
from crowdsweep.sweeps.skills import skill_table
from crowdsweep.writing.coco import as_coco
from crowdsweep.writing.files import together, write_json, write_text
from crowdsweep.writing.geojson import as_geojson
from crowdsweep.writing.tables import table_paths, write_table
from crowdsweep_common import __version__
from crowdsweep_common.errors import InputError, require_choice

# The tables and files that `apply` makes of a catalogue.

# Each is a value of `returns`, and the option that names its file. That of the catalogue itself is `out`.
_TABLES: dict[str, Callable[[Catalogue], pd.DataFrame]] = {
    "catalogue": lambda found: found.frame,
    "labels": lambda found: label_table(found.table, found.objects),
    "counts": lambda found: count_table(found.objects).assign(**found.image_columns),
    "skills": lambda found: pd.DataFrame(skill_table(found.marks, found.fitted, found.setting.plan.compiled)),
    "doubtful": lambda found: doubtful_table(found.groups),
}
_DOCUMENTS: dict[str, Callable[[Catalogue], object]] = {
    "coco": lambda found: as_coco(found.frame, found.marks, found.table.coco),
    "geojson": lambda found: as_geojson(found.frame, found.marks.shape),
}


def output_paths(options: ApplyOptions) -> list[Path]:
    """Every file that will be written. Options that do not go together are refused, before any work."""
    require_choice("returns", options.returns, _TABLES)
    require_choice("--format", options.format, FORMATS)
    if options.keep_columns and options.labels is None and options.returns != "labels":
        raise InputError("--keep-columns concerns the labelled marks, so it needs --labels.")
    if options.image_vote and options.counts is None and options.returns != "counts":
        raise InputError("--image-vote gives a column for each image, so it needs --counts.")
    paths, out = _paths(options), options.out
    suffix = "" if out is None else Path(out).suffix.lower()
    formats = {".json": ("coco", "geojson"), ".geojson": ("geojson",)}.get(suffix, ("table",))
    if options.format not in formats:
        raise InputError(
            "A catalogue in COCO JSON needs both --format coco and an --out that ends in .json; "
            "one in GeoJSON, --format geojson and .geojson."
        )
    table_paths(*(path for name, path in paths.items() if name != "catalogue" or options.format == "table"))
    return [*paths.values(), *([] if out is None else [Path(f"{out}.json")])]


def write_outputs(catalogue: Catalogue, options: ApplyOptions) -> pd.DataFrame:
    """Gives the table that the caller wants back."""
    paths = _paths(options)
    tables = {name: build(catalogue) for name, build in _TABLES.items() if name in (*paths, options.returns)}
    added = {*catalogue.columns, *catalogue.image_columns}
    with together(output_paths(options)):
        for name, path in paths.items():
            if name == "catalogue" and options.format != "table":
                write_text(path, json.dumps(_DOCUMENTS[options.format](catalogue), allow_nan=False) + "\n")
            else:
                write_table(tables[name], path, kept=_after_cluster(tables[name]) if name == "labels" else added)
        if options.out is not None:
            write_json(Path(f"{options.out}.json"), _record(catalogue, options.volunteers))
    return tables[options.returns]


def _paths(options: ApplyOptions) -> dict[str, Path]:
    given = {name: getattr(options, "out" if name == "catalogue" else name) for name in _TABLES}
    return {name: Path(path) for name, path in given.items() if path is not None}


def _after_cluster(labels: pd.DataFrame) -> list[str]:
    names = labels.columns.tolist()
    return names[names.index("cluster") + 1 :]


def _record(catalogue: Catalogue, volunteers: Source) -> dict[str, Any]:
    setting = catalogue.setting
    return {
        "crowdsweep_version": __version__,
        "input": identify(volunteers) | {"marks_sha256": catalogue.marks.content_hash},
        "algorithm": setting.plan.algorithm,
        "settings": catalogue.combination,
        "sweep": setting.origin,
        "classes": setting.plan.classes,
        "reading": asdict(setting.reading),
        **catalogue.record,
    }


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
    setting = choose_setting(options)
    check_outputs([options.volunteers, *files_of(options.corrections)], output_paths(options), setting.inputs)
    if options.doubtful is not None:
        require_no_verdicts(options.doubtful)
    corrections = None if options.corrections is None else Corrections.read(options.corrections, setting.reading)
    is_rated = options.confidence or options.purity is not None
    teacher = teacher_for(options.from_sweep, setting, options.purity) if is_rated else None

    carried = [*dict.fromkeys((*options.field, *options.vote, *options.image_vote))]
    table = read_volunteers(
        options.volunteers,
        setting.reading,
        inherited=setting.inherited,
        carried=carried,
        keep_columns=options.keep_columns,
    )
    catalogue = find_catalogue(setting, table)
    if teacher:
        catalogue = with_confidence(catalogue, teacher)
    if options.doubtful is not None or options.returns == "doubtful":
        catalogue = with_rater(catalogue, options.from_sweep)
    if corrections:
        catalogue = correct(catalogue, corrections)
    if carried:
        catalogue = with_votes_and_fields(catalogue, options)
    return write_outputs(catalogue, options)
