"""`total`: how many objects there are, with an interval."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from crowdsweep.catalogue.catalogue import Catalogue, find_catalogue
from crowdsweep.catalogue.corrections import Corrections, correct, files_of
from crowdsweep.catalogue.setting import Setting, choose_setting
from crowdsweep.options import verb
from crowdsweep.reading.mark_table import MarkTable
from crowdsweep.reading.study import identify, read_both
from crowdsweep.reading.tables import MissingColumnsError, Source
from crowdsweep.store.overwriting import check_outputs
from crowdsweep.store.review_folder import expert_table, review_at
from crowdsweep.totals.doubts import find_cautions
from crowdsweep.totals.options import TotalOptions
from crowdsweep.totals.page import answer, methods, write_total_page
from crowdsweep.totals.sample import Sample, sample_of
from crowdsweep.totals.table import total_table
from crowdsweep.writing.files import together
from crowdsweep.writing.tables import table_paths, write_table
from crowdsweep_common.errors import InputError
from crowdsweep_common.grid import describe
from crowdsweep_common.log import log
from crowdsweep_common.study.study import Study


@verb(TotalOptions)
def total(options: TotalOptions) -> pd.DataFrame:
    """Estimate what the expert would have counted on all the volunteers' images, as `crowdsweep total` does.

    `experts` has marks or counts on a random sample of the images, empty ones included. The setting is as in `apply`.

    Returns
    -------
    DataFrame
        group, class (if both tables have classes), images, checked, crowd, total, and the 95% interval from low to
        high. The last row is the whole study, under the group "all". `attrs` has the sentences of the `answer`, the
        `methods` paragraph, and the `warnings`.

    Examples
    --------
    >>> sample = experts[experts.file_rad.isin(experts.file_rad.unique()[::2])]
    >>> whole = crowdsweep.total(volunteers, sample, algorithm="consensus").iloc[-1]
    >>> bool(whole.low <= len(experts) <= whole.high)
    True
    """
    setting, paths = choose_setting(options), _output_paths(options)
    review, experts = review_at(options.experts), expert_table(options.experts)
    check_outputs([options.volunteers, experts, *files_of(options.corrections)], paths, setting.inputs)
    if review:
        review.require_study(review.read_record(), setting.reading)
    corrections = None if options.corrections is None else Corrections.read(options.corrections, setting.reading)

    study, table = _read(options, experts, setting)
    catalogue = find_catalogue(setting, table)
    if corrections:  # Were a signed-off image to have the expert's objects, the crowd would seem flawless.
        catalogue = correct(catalogue, replace(corrections, signed_off={}))
    sample = sample_of(catalogue, study, options.by)
    for caution in (cautions := _cautions(options, setting, sample, study, corrections)):
        log.warning(caution)

    columns = total_table(sample)
    said = {
        "answer": answer(columns),
        "methods": " ".join(methods(sample, columns, _how_made(catalogue), options.by)),
        "warnings": [*_known_doubts(catalogue), *cautions],
    }
    frame = pd.DataFrame(columns)
    with together(paths):
        if options.out is not None:
            write_table(frame, options.out)
        if options.report is not None:
            names = [identify(each)["name"] for each in (options.volunteers, experts)]
            write_total_page(Path(options.report), sample, columns, said | {"names": names})
    frame.attrs.update(said.items())
    return frame


def _read(options: TotalOptions, experts: Source, setting: Setting) -> tuple[Study, MarkTable]:
    """This expert table need not be the sweep's, nor of its kind."""
    carried = [options.by] if options.by else []
    read = partial(
        read_both, options.volunteers, experts, inherited=setting.inherited, carried=carried, mean_counts=True
    )
    reading = replace(setting.reading, group_by=None)
    # To pool experts who each marked everything would multiply the total.
    if (
        setting.inputs
        and "pool_experts" not in options.given
        and setting.inputs["experts"]["sha256"] != identify(experts)["sha256"]
    ):
        reading = replace(reading, pool_experts=False)
    try:
        return read(reading)
    except MissingColumnsError as error:
        if reading.count_column not in setting.inherited.intersection(error.missing):
            raise
    log.info(f"The expert table has no column {reading.count_column!r}, as the sweep's had, so it is read as marks.")
    return read(replace(reading, count_column=None))


def _cautions(
    options: TotalOptions, setting: Setting, sample: Sample, study: Study, corrections: Corrections | None
) -> list[str]:
    signed_off_in = review_at(options.experts)
    review = signed_off_in or review_at(options.corrections)
    record = review.read_record() if review else None
    draw = signed_off_in.read_draw(record) if record and signed_off_in else None
    passed_over = draw.passed_over(sample.names, set(study.experts.names)) if draw else []
    judged, led = corrections.judged if corrections else (), record.led if record else ()
    cautions = find_cautions(sample, study, judged, led, passed_over)
    if setting.reading.pool_experts and study.has_several_experts:
        cautions.append(
            "The sweep took an image's several experts as one, and here their counts are averaged. If each marked "
            "only a part of the image, give --pool-experts."
        )
    return cautions


def _output_paths(options: TotalOptions) -> list[Path]:
    if options.report is not None and Path(options.report).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report {options.report} must end in .html.")
    return table_paths(options.out) + ([] if options.report is None else [Path(options.report)])


def _how_made(catalogue: Catalogue) -> str:
    verdicts = "; then corrected by an expert's verdicts" if catalogue.uncorrected else ""
    return f"algorithm {catalogue.setting.plan.algorithm}, {describe(catalogue.model.combination)}{verdicts}"


def _known_doubts(catalogue: Catalogue) -> list[str]:
    setting = catalogue.setting
    doubts = [doubt.text for doubt in catalogue.doubts]
    return doubts + ([warning] if setting.viewers and (warning := setting.viewers.warning(catalogue.marks)) else [])
