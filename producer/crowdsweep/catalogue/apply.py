"""`apply`: from the volunteers' marks to a catalogue and its files."""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from crowdsweep.catalogue.catalogue import Catalogue, find_catalogue
from crowdsweep.catalogue.confidence import fit_confidence, with_confidence, with_rater
from crowdsweep.catalogue.corrections import Corrections, correct, files_of
from crowdsweep.catalogue.numbering import Previous, listed_before, with_previous_numbers
from crowdsweep.catalogue.options import FORMATS, ApplyOptions
from crowdsweep.catalogue.record import earlier_record, record_path
from crowdsweep.catalogue.setting import Setting, choose_setting, reading_of_review
from crowdsweep.catalogue.survey import as_layer, counted_once, tile_table_of, with_tiles
from crowdsweep.catalogue.verdicts import doubtful_table, require_no_verdicts
from crowdsweep.catalogue.votes import with_votes_and_fields
from crowdsweep.options import verb
from crowdsweep.reading.defaults import common_class
from crowdsweep.reading.extract_record import extracted_sizes, overlapping_tiles
from crowdsweep.reading.study import identify, read_volunteers
from crowdsweep.reading.tables import Source
from crowdsweep.store.overwriting import check_outputs
from crowdsweep.sweeps.skills import skill_table
from crowdsweep.writing.coco import as_coco
from crowdsweep.writing.files import require_distinct, together, write_json, write_text
from crowdsweep.writing.geojson import as_geojson, folder_by_image, write_by_image
from crowdsweep.writing.maps import write_geojson, write_geopackage
from crowdsweep.writing.tables import table_paths, write_table
from crowdsweep_common import __version__
from crowdsweep_common.errors import InputError, require_choice
from crowdsweep_common.findings import Finding, Severity, doubt, gathering, stop_for, texts_of, warn

# Each is a value of `returns`, and the option that names its file. That of the catalogue itself is `out`.
_TABLES: dict[str, Callable[[Catalogue], pd.DataFrame]] = {
    "catalogue": lambda found: found.frame,
    "labels": Catalogue.labelled_marks,
    "counts": Catalogue.counts,
    "skills": lambda found: pd.DataFrame(skill_table(found.marks, found.model.fitted, found.model.plan.compiled)),
    "doubtful": lambda found: doubtful_table(found.groups, found.rulings),
    "changes": lambda found: pd.DataFrame(found.changes),
}
# The formats that a suffix can stand for, with the usual one first. Any other suffix is a table's.
_FORMATS_OF_SUFFIX = {".json": ("coco", "geojson"), ".geojson": ("geojson",), ".gpkg": ("gpkg",)}


@verb(ApplyOptions)
def apply(options: ApplyOptions) -> pd.DataFrame:
    """Merge the volunteers' marks into a catalogue of objects, as `crowdsweep apply` does.

    With no option it uses consensus, on the table's own shape and classes. `from_sweep` takes a sweep's setting.

    Returns
    -------
    DataFrame
        By default the catalogue: a row for each object.

    Raises
    ------
    InputError
        For bad options or input, and for a catalogue that is probably wrong.

    Examples
    --------
    >>> list(crowdsweep.apply(volunteers))[:5]
    ['file_rad', 'cluster', 'x', 'y', 'marks']
    >>> list(crowdsweep.apply(volunteers, min_samples=4, epsilon=12, returns="labels"))
    ['file_rad', 'x', 'y', 'user', 'cluster']
    """
    paths = _output_paths(options)
    if options.out is not None and _format(options) == "geojson":
        paths.append(folder_by_image(Path(options.out)))
    with gathering() as findings:
        setting = choose_setting(options, earlier=reading_of_review(*options.correction_sources))
        check_outputs([options.volunteers, options.tiles, *files_of(options.correction_sources)], paths, setting.inputs)
        # The catalogue may take its predecessor's place, but no other file may.
        require_distinct(
            [options.previous], [path for name, path in _table_paths(options).items() if name != "catalogue"]
        )
        if options.doubtful is not None:
            require_no_verdicts(options.doubtful)
        _require_lasting_numbers(options)
        stop_for(_doubts_of_lost_verdicts(options), options.despite_doubts)
        if not options.correction_sources and "corrections" in earlier_record(options.out):
            warn(f"{options.out} had an expert's corrections. To keep them, give the same --corrections again.")
        catalogue = _make_catalogue(options, setting)
        return _write(catalogue, options, findings)


def _require_lasting_numbers(options: ApplyOptions) -> None:
    """Numbers that have been kept from one export to the next may have been cited, and cannot be made again."""
    if options.previous is None and "previous" in earlier_record(options.out):
        raise InputError(
            f"{options.out} has numbers that were kept from an earlier catalogue, and they would be lost. "
            f"Give --previous {options.out} to keep them. Or choose another name, or delete it first."
        )


def _doubts_of_lost_verdicts(options: ApplyOptions) -> list[Finding]:
    if options.correction_sources or "corrections" not in earlier_record(options.previous):
        return []
    return [
        doubt(
            f"An expert corrected {options.previous}. Give the same --corrections again, or the rejected objects "
            "come back, and the added ones lose their numbers for good."
        )
    ]


def _make_catalogue(options: ApplyOptions, setting: Setting) -> Catalogue:
    # What is quick to read comes first, so that a mistake in it shows at once.
    corrections = None
    if options.correction_sources:
        corrections = Corrections.read(options.correction_sources, setting.reading)
    confidence_model = None
    if options.confidence or options.purity is not None:
        confidence_model = fit_confidence(options.from_sweep, setting, options.purity)

    previous = None
    if options.previous is not None:
        previous = Previous.read(options.previous, setting.reading)
    tiles = tile_table_of(options, options.field)

    fields = [name for name in options.field if tiles is None or name not in tiles.fields]
    carried = list(dict.fromkeys((*fields, *options.vote, *options.image_vote)))
    marks, table = read_volunteers(
        options.volunteers,
        setting.reading,
        inherited=setting.inherited,
        carried=carried,
        keep_columns=options.keep_columns,
    ).split()
    catalogue = find_catalogue(setting, marks, table, options.jobs, options.progress)
    catalogue = with_tiles(catalogue, tiles, options)
    stop_for(catalogue.doubts, options.despite_doubts)
    if confidence_model:
        catalogue = with_confidence(catalogue, confidence_model)
    if options.doubtful is not None or options.returns == "doubtful":
        catalogue = with_rater(catalogue, options.from_sweep)
    if corrections:
        catalogue = correct(catalogue, corrections)
    catalogue = counted_once(catalogue, listed_before(catalogue, previous))
    if options.field or carried:
        catalogue = with_votes_and_fields(catalogue, options, is_table=_format(options) == "table")
    if previous:
        catalogue = with_previous_numbers(catalogue, previous)
    return catalogue


def _format(options: ApplyOptions) -> str:
    suffix = "" if options.out is None else Path(options.out).suffix.lower()
    if options.out is not None and suffix not in (".csv", ".parquet", *_FORMATS_OF_SUFFIX):
        raise InputError(f"{options.out} must end in .csv or .parquet, or in .gpkg, .geojson or .json.")
    formats = _FORMATS_OF_SUFFIX.get(suffix, ("table",))
    if options.format is None:
        return formats[0]
    require_choice("--format", options.format, FORMATS)
    if options.format not in formats:
        suffixes = [suffix for suffix, own in _FORMATS_OF_SUFFIX.items() if options.format in own]
        endings = " or ".join(suffixes or [".csv", ".parquet"])
        raise InputError(f"--format {options.format} needs an --out that ends in {endings}.")
    return options.format


def _table_paths(options: ApplyOptions) -> dict[str, Path]:
    given = {name: getattr(options, "out" if name == "catalogue" else name) for name in _TABLES}
    return {name: Path(path) for name, path in given.items() if path is not None}


def _output_paths(options: ApplyOptions) -> list[Path]:
    """Every file that will be written. Options that do not go together are refused, before any work."""
    require_choice("returns", options.returns, _TABLES)
    if options.keep_columns and options.labels is None and options.returns != "labels":
        raise InputError("--keep-columns concerns the labelled marks, so it needs --labels.")
    if options.image_vote and options.counts is None and options.returns != "counts":
        raise InputError("--image-vote gives a column for each image, so it needs --counts.")
    if options.previous is None and (options.changes is not None or options.returns == "changes"):
        raise InputError("--changes lists what has changed since an earlier catalogue, so it needs --previous.")
    paths = _table_paths(options)
    is_table = _format(options) == "table"
    table_paths(*(path for name, path in paths.items() if name != "catalogue" or is_table))
    if options.out is None:
        return list(paths.values())
    return [*paths.values(), record_path(options.out)]


def _write(catalogue: Catalogue, options: ApplyOptions, findings: Sequence[Finding]) -> pd.DataFrame:
    """Gives the table that the caller wants back."""
    paths = _table_paths(options)
    tables = {name: build(catalogue) for name, build in _TABLES.items() if name in paths or name == options.returns}
    with ThreadPoolExecutor(1) as background, together(_output_paths(options)):
        if options.out is not None:
            # It hashes the input, which the other core can do meanwhile.
            hashing = background.submit(input_of, catalogue, options.volunteers)
        for name, path in paths.items():
            if name == "catalogue" and _format(options) != "table":
                _write_drawn(catalogue, path, options)
            elif name == "labels":
                columns = tables[name].columns.tolist()
                write_table(tables[name], path, kept=columns[columns.index("cluster") + 1 :])
            else:
                write_table(tables[name], path, kept={*catalogue.columns, *catalogue.image_columns})
        if options.out is not None:
            write_json(record_path(options.out), record_of(catalogue, hashing.result(), findings))
    if "previous" in catalogue.record:  # So that this table can be the next `previous`.
        catalogue.frame.attrs["next_numbers"] = catalogue.record["previous"]["next_numbers"]
    return tables[options.returns]


def _write_drawn(catalogue: Catalogue, path: Path, options: ApplyOptions) -> None:
    """In one of the formats that other programs draw."""
    format = _format(options)
    facts = catalogue.table.facts
    is_map = format == "gpkg" or (format == "geojson" and overlapping_tiles(options.volunteers) is not None)
    if is_map and catalogue.tiles is None:
        warn(f"{path} has each object in its own image's pixels. For their places on a map, give --tiles.")
    if format == "gpkg":
        write_geopackage(path, as_layer(catalogue))
    elif format == "coco":
        sizes = facts.sizes or extracted_sizes(options.volunteers)
        document = as_coco(_with_common_class(catalogue, options), catalogue.marks, catalogue.table.coco, sizes)
        write_text(path, json.dumps(document, allow_nan=False) + "\n")
    elif catalogue.tiles:
        write_geojson(path, as_layer(catalogue))
    else:
        document = as_geojson(_with_common_class(catalogue, options), catalogue.marks.shape, facts.planes)
        write_text(path, json.dumps(document, allow_nan=False) + "\n")
        write_by_image(path, document, catalogue.marks.names)


def _with_common_class(catalogue: Catalogue, options: ApplyOptions) -> pd.DataFrame:
    """A table needs no column for a class that every mark has, but a labelling tool shows each object by its class."""
    if "class" in catalogue.frame or options.given.get("ignore_classes"):
        return catalogue.frame
    name = common_class(options.volunteers, catalogue.setting.reading)
    if name is None:
        return catalogue.frame
    return catalogue.frame.assign(**{"class": name})


def input_of(catalogue: Catalogue, volunteers: Source) -> dict[str, str | None]:
    """The name of the volunteers' table, and the hashes of its bytes and of its marks."""
    return identify(volunteers) | {"marks_sha256": catalogue.marks.content_hash}


def record_of(catalogue: Catalogue, source: dict[str, str | None], findings: Sequence[Finding]) -> dict[str, Any]:
    """How the catalogue was made, so that it can be made again."""
    setting = catalogue.setting
    return {
        "crowdsweep_version": __version__,
        "input": source,
        "algorithm": setting.plan.algorithm,
        **({"code": setting.plan.code, "seed": setting.plan.seed} if setting.plan.code else {}),
        "settings": catalogue.model.combination,
        "sweep": setting.origin,
        "classes": setting.plan.classes,
        "reading": asdict(setting.reading),
        "chosen": setting.chosen,
        "doubts": texts_of(findings, Severity.DOUBT),
        "findings": [{"severity": finding.severity, "text": finding.text} for finding in findings],
        **catalogue.record,
    }
