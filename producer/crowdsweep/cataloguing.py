"""`apply`: cluster every image under one setting."""

import logging
from pathlib import Path
from typing import Any

import pandas as pd

from crowdsweep.analysis.catalogue import build_catalogue, label_table, users_are_known
from crowdsweep.completion import rank_finished
from crowdsweep.output import PathLike, replacing, require_distinct, write_json
from crowdsweep.reading.spreadsheet_text import protect
from crowdsweep.reading.study import identify, read_volunteers, split_options
from crowdsweep.reading.tables import Source
from crowdsweep.store.folder import SweepFolder
from crowdsweep.store.settings import Settings, require_number
from crowdsweep_common import __version__
from crowdsweep_common.clustering.labelling import make_labeller
from crowdsweep_common.clustering.registry import find_algorithm
from crowdsweep_common.errors import InputError
from crowdsweep_common.grid import Combination, describe, ranges_of

log = logging.getLogger("crowdsweep")


def apply(
    volunteers: Source,
    *,
    from_sweep: PathLike | None = None,
    row: int | None = None,
    out: PathLike | None = None,
    labels: PathLike | None = None,
    algorithm: str | None = None,
    engine: str = Settings.engine,
    **options: Any,
) -> pd.DataFrame:
    """The catalogue of all the volunteers' images, as `crowdsweep apply` writes it.

    The setting is the best of the sweep in the folder `from_sweep`, or that `row` of its frontier
    (from 1), or is given as in `evaluate`: `min_samples=5, epsilon=18`. `options` also takes the
    reader's options. `out` and `labels` name .csv or .parquet files to write.
    """
    axes, reading = split_options(options)
    if from_sweep is not None:
        if axes or algorithm:
            raise InputError("Give either a sweep (--from) or the settings as options, not both.")
        algorithm, combination = _choice_of_sweep(SweepFolder(from_sweep), row)
    elif row is not None or not axes:
        raise InputError("Name a sweep with --from, or give the settings, as in --min-samples 5 --epsilon 18.")
    else:
        algorithm = algorithm or Settings.algorithm
        combination = find_algorithm(algorithm).combination(axes)
    outputs = [Path(path) for path in (out, labels) if path is not None]
    if unknown := [path for path in outputs if path.suffix.lower() not in (".csv", ".parquet")]:
        raise InputError(f"{unknown[0]} must end in .csv or .parquet.")
    require_distinct([volunteers], outputs)

    table = read_volunteers(volunteers, reading)
    marks = table.by_image()
    mark_labels = make_labeller(marks, algorithm, engine, ranges_of(combination))(combination)
    catalogue = build_catalogue(table, marks, mark_labels)
    log.info(f"Clustered {len(marks.xy):,} marks in {len(marks.names):,} images: {algorithm}, {describe(combination)}")
    if table.user_names and not users_are_known(table):
        log.warning("Some marks have no user, so the columns `volunteers` and `fraction` are left out.")
    if labels is not None:
        _write_table(label_table(table, mark_labels), Path(labels))
    if out is not None:
        _write_table(catalogue, Path(out))
        record = {
            "crowdsweep_version": __version__,
            "input": identify(volunteers) | {"marks_sha256": marks.content_hash},
            "algorithm": algorithm,
            "settings": combination,
            "sweep": None
            if from_sweep is None
            else {"folder": Path(from_sweep).resolve().name, "row": row and int(row)},
        }
        write_json(Path(f"{out}.json"), record)
    return catalogue


def _choice_of_sweep(folder: SweepFolder, row: int | None) -> tuple[str, Combination]:
    manifest = folder.read_manifest()
    ranking = rank_finished(folder, manifest, folder.read_outcomes(manifest))
    if not len(ranking.passing if row is None else ranking.frontier):
        raise InputError(
            f"No combination in {folder.path} passes its filter: the best {ranking.objective} is "
            f"{ranking.score[ranking.best]:.5f}. To use it all the same, lower --min-f1 with `crowdsweep collect`."
        )
    if row is None:
        return manifest.settings.algorithm, manifest.grid[ranking.best]
    require_number("row", row, 1, len(ranking.frontier), whole=True)
    return manifest.settings.algorithm, manifest.grid[int(ranking.frontier[row - 1])]


def spreadsheet_safe(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**{name: table[name].map(protect) for name in ("file_rad", "user") if name in table})


def _write_table(table: pd.DataFrame, path: Path) -> None:
    with replacing(path, "wb") as file:
        if path.suffix.lower() == ".parquet":
            table.to_parquet(file, index=False)
        else:
            spreadsheet_safe(table).to_csv(file, index=False, lineterminator="\n")
