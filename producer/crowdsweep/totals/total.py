"""`total`: how many objects there are, with an interval."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from crowdsweep.catalogue.apply import input_of, record_of
from crowdsweep.catalogue.catalogue import Catalogue, find_catalogue
from crowdsweep.catalogue.corrections import Corrections, correct, files_of
from crowdsweep.catalogue.record import record_path
from crowdsweep.catalogue.setting import Setting, choose_setting, reading_of_review
from crowdsweep.catalogue.survey import counted_once, tile_table_of, with_tiles
from crowdsweep.options import verb
from crowdsweep.reading.mark_table import MarkTable
from crowdsweep.reading.study import identify, read_both, read_volunteers
from crowdsweep.reading.tables import MissingColumnsError, Source
from crowdsweep.reading.tiles import TileTable
from crowdsweep.store.draw import Draw
from crowdsweep.store.overwriting import check_outputs
from crowdsweep.store.review_folder import ReviewFolder, expert_table, review_at
from crowdsweep.totals.doubts import examine_draw, examine_sample, warn_of_review, warn_of_sample
from crowdsweep.totals.options import TotalOptions
from crowdsweep.totals.sample import SCENE, Sample, Survey
from crowdsweep.totals.summary import answer, methods
from crowdsweep.totals.table import corrected_totals, plain_sums
from crowdsweep.writing.files import together, write_json
from crowdsweep.writing.tables import table_paths, write_table
from crowdsweep_common.errors import InputError, option_name
from crowdsweep_common.findings import Finding, Severity, gathering, note, say, stop_for, texts_of, warn
from crowdsweep_common.study.study import Study


@verb(TotalOptions)
def total(options: TotalOptions) -> pd.DataFrame:
    """Estimate what the expert would have counted on all the volunteers' images, as `crowdsweep total` does.

    `experts` is a review's folder, or has marks or counts on a random sample of the images, empty ones included.
    Without it, the totals are the crowd's own, uncorrected. The setting is as in `apply`.

    Returns
    -------
    DataFrame
        group, class (if both tables have classes), images, checked, crowd, total, and the 95% interval from low to
        high. The last row is the whole study, under the group "all". `attrs` has the sentences of the `answer`, the
        `methods` paragraph, and the `warnings`, with any doubts.

    Raises
    ------
    InputError
        For bad options or input, and for a total that is probably wrong.

    Examples
    --------
    >>> sample = experts[experts.file_rad.isin(experts.file_rad.unique()[::2])]
    >>> whole = crowdsweep.total(volunteers, sample).iloc[-1]
    >>> bool(whole.low <= len(experts) <= whole.high)
    True
    """
    paths = _output_paths(options)
    with gathering() as findings:
        experts = None if options.experts is None else expert_table(options.experts)
        earlier = reading_of_review(options.experts, *options.correction_sources)
        setting = choose_setting(options, experts, earlier)
        check_outputs([options.volunteers, experts, *files_of(options.correction_sources)], paths, setting.inputs)
        corrections = None
        if options.correction_sources:
            corrections = Corrections.read(options.correction_sources, setting.reading)
        tiles = tile_table_of(options, [options.by] if options.by else [])

        if experts is None:
            catalogue = _catalogue_alone(options, setting, corrections, tiles)
            sample = None
            table = plain_sums(Survey.of(catalogue, options.by))
        else:
            catalogue, sample = _catalogue_and_sample(options, experts, setting, corrections, tiles)
            table = corrected_totals(sample)

    table.attrs["answer"] = answer(table)
    table.attrs["methods"] = methods(catalogue, sample, table, options.by, findings)
    table.attrs["warnings"] = texts_of(findings, Severity.DOUBT) + texts_of(findings, Severity.WARNING)
    with together(paths):
        _write(options, table, catalogue, sample, experts, findings)
    return table


def _catalogue_alone(
    options: TotalOptions, setting: Setting, corrections: Corrections | None, tiles: TileTable | None
) -> Catalogue:
    """Just what `apply` gives."""
    for name in "count_column", "pool_experts":
        if options.given.get(name):
            raise InputError(f"{option_name(name)} concerns the experts' table, and none is given.")
    carried = _carried(options, tiles)
    reading = setting.reading
    marks, table = read_volunteers(options.volunteers, reading, inherited=setting.inherited, carried=carried).split()
    catalogue = with_tiles(find_catalogue(setting, marks, table, options.jobs, options.progress), tiles, options)
    stop_for(catalogue.doubts, options.despite_doubts)
    if corrections:
        catalogue = correct(catalogue, corrections)
    return counted_once(catalogue)


def _catalogue_and_sample(
    options: TotalOptions, experts: Source, setting: Setting, corrections: Corrections | None, tiles: TileTable | None
) -> tuple[Catalogue, Sample]:
    review = review_at(options.experts)
    draw = Draw(seed=0)
    if review:
        record = review.read_record()
        review.require_study(record, setting.reading)
        review.require_tiles(record, options.tiles is not None)
        draw = review.read_draw(record)

    study, table = _read(options, experts, setting, _carried(options, tiles))
    table = table.without_marks()
    catalogue = find_catalogue(setting, study.volunteers, table, options.jobs, options.progress)
    catalogue = with_tiles(catalogue, tiles, options)
    study = study.aligned
    doubts = list(catalogue.doubts)
    verdicts = _fair_to_the_sample(corrections, review)
    if verdicts:
        catalogue = correct(catalogue, verdicts)
    catalogue = counted_once(catalogue)
    sample = Sample.of(Survey.of(catalogue, options.by), catalogue, study, draw)

    signed_off_in = review or (corrections and corrections.review)
    if signed_off_in:
        warn_of_review(signed_off_in, sample.study.experts.names)
    warn_of_sample(sample, study)
    if setting.reading.pool_experts and study.has_several_experts:
        warn(
            "The sweep took an image's several experts as one, and here their counts are averaged. If each marked "
            "only a part of the image, give --pool-experts."
        )
    if review:
        doubts += examine_draw(review, draw, sample)
    judged = verdicts.judged if verdicts else ()
    for finding in examine_sample(sample.survey, sample.design, catalogue.marks.sizes, judged):
        if finding.severity is Severity.DOUBT:
            doubts.append(finding)
        else:
            say(finding)
    stop_for(doubts, options.despite_doubts)
    return catalogue, sample


def _fair_to_the_sample(corrections: Corrections | None, review: ReviewFolder | None) -> Corrections | None:
    """The corrections, if the checked images can have been corrected like the others.

    A review asks nothing about a signed-off image, so an error that verdicts mend elsewhere would be measured there,
    and taken off twice. And with the expert's own objects, those images would make the crowd seem flawless.
    """
    if corrections is None or not (review or corrections.signed_off):
        return corrections
    if corrections.judged:
        note(
            "The total does not use the verdicts. The signed-off images measure the same errors, "
            "which would otherwise be corrected twice."
        )
    return None


def _carried(options: TotalOptions, tiles: TileTable | None) -> list[str]:
    """The further columns of the volunteers' table that are needed."""
    if options.by is None:
        return []
    if tiles is not None and options.by in (SCENE, *tiles.fields):
        return []
    return [options.by]


def _read(options: TotalOptions, experts: Source, setting: Setting, carried: Sequence[str]) -> tuple[Study, MarkTable]:
    """This expert table need not be the sweep's, nor of its kind."""
    read = partial(
        read_both, options.volunteers, experts, inherited=setting.inherited, carried=carried, mean_counts=True
    )
    reading = replace(setting.reading, group_by=None)
    is_another_table = setting.inputs and setting.inputs["experts"]["sha256"] != identify(experts)["sha256"]
    if is_another_table and "pool_experts" not in options.given:
        reading = replace(reading, pool_experts=False)  # To pool experts who each marked all would multiply the total.
    try:
        return read(reading)
    except MissingColumnsError as error:
        if reading.count_column not in setting.inherited.intersection(error.missing):
            raise
    note(f"The expert table has no column {reading.count_column!r}, as the sweep's had, so it is read as marks.")
    return read(replace(reading, count_column=None))


def _output_paths(options: TotalOptions) -> list[Path]:
    paths = table_paths(options.out)
    if options.out is not None:
        paths.append(record_path(options.out))
    if options.report is not None:
        if Path(options.report).suffix.lower() not in (".html", ".htm"):
            raise InputError(f"--report {options.report} must end in .html.")
        paths.append(Path(options.report))
    return paths


def _write(
    options: TotalOptions,
    table: pd.DataFrame,
    catalogue: Catalogue,
    sample: Sample | None,
    experts: "Source | None",
    findings: Sequence[Finding],
) -> None:
    if options.out is not None:
        write_table(table, options.out)
        record = record_of(catalogue, input_of(catalogue, options.volunteers), findings)
        record["experts"] = None if experts is None else identify(experts)
        record["by"] = options.by
        record["answer"] = table.attrs["answer"]
        record["methods"] = table.attrs["methods"]
        write_json(record_path(options.out), record)
    if options.report is not None:
        from crowdsweep.totals.page import write_total_page

        sources = [identify(source)["name"] for source in (options.volunteers, experts) if source is not None]
        write_total_page(Path(options.report), table, sample, sources, findings)
