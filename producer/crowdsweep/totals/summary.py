"""A total in words: the answer, the table as people read it, and the methods paragraph."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from crowdsweep.catalogue.catalogue import Catalogue
from crowdsweep.reading.study import crowd_in_words
from crowdsweep.report.words import amount
from crowdsweep.totals import estimator
from crowdsweep.totals.doubts import NOT_RANDOM
from crowdsweep.totals.sample import Sample
from crowdsweep.totals.table import more_to_halve
from crowdsweep_common import __version__
from crowdsweep_common.errors import counted
from crowdsweep_common.findings import Finding, Severity, texts_of
from crowdsweep_common.grid import describe

Row = Mapping[Any, Any]

_DIGITS = 3


def whole_study(table: pd.DataFrame) -> Row:
    return table.tail(1).to_dict("records")[0]


def answer(table: pd.DataFrame) -> list[str]:
    """Two lines, of which the first is the total."""
    row = whole_study(table)
    images = counted(row["images"], "image")
    if not row["checked"]:
        return [
            f"On {images}, the crowd found {counted(row['crowd'], 'object')}.",
            "This plain sum is uncorrected for what a crowd misses and adds, so it has no interval. For both, have an "
            "expert check 20 or more images in `crowdsweep review`, and give its folder after the volunteers' table.",
        ]
    crowd = f"The crowd found {row['crowd']:,}."
    if row["checked"] == row["images"]:
        return [f"The expert checked all {images}, and counted {_estimate(row)}.", crowd]
    more = counted(more_to_halve(row["images"], row["checked"]), "more image")
    return [
        f"On all {images}, the expert would have counted {_estimate(row)}.",
        f"{crowd} Checking about {more}, beyond the {row['checked']:,} so far, would halve the interval.",
    ]


def _estimate(row: Row) -> str:
    total, interval = rounded(row)
    if row["checked"] == row["images"]:
        return f"exactly {total} objects"
    return f"about {total} objects (95% interval {interval})"


def rounded(row: Row) -> tuple[str, str]:
    """A total and its interval, to three digits unless the interval is too narrow for that. The ends round outwards."""
    if row["low"] == row["high"]:
        return amount(row["total"]), "exact"
    by_size = math.floor(math.log10(max(row["total"], 1))) + 1 - _DIGITS
    by_width = math.floor(math.log10(row["high"] - row["low"])) - 1
    unit = 10 ** max(min(by_size, by_width), 0)
    low = math.floor(row["low"] / unit) * unit
    high = math.ceil(row["high"] / unit) * unit
    return f"{round(row['total'] / unit) * unit:,}", f"{low:,} to {high:,}"


def shown_columns(table: pd.DataFrame) -> dict[str, list[str]]:
    """The table as text, with what matters most on the left."""
    columns = {name: table[name].tolist() for name in ("group", "class") if name in table}
    counts = ["crowd", "images"]
    if table["checked"].any():
        estimates = [rounded(row) for row in table.to_dict("records")]
        columns["total"] = [total for total, _ in estimates]
        columns["95% interval"] = [interval for _, interval in estimates]
        counts.append("checked")
    for name in counts:
        columns[name] = [f"{count:,}" for count in table[name].tolist()]
    return columns


def table_lines(table: pd.DataFrame) -> list[str]:
    """The table for a terminal."""
    columns = []
    for name, cells in shown_columns(table).items():
        width = max(map(len, [name, *cells]))
        columns.append([cell.rjust(width) for cell in [name, *cells]])
    return ["  ".join(row) for row in zip(*columns, strict=True)]


def methods(
    catalogue: Catalogue, sample: Sample | None, table: pd.DataFrame, by: str | None, findings: Sequence[Finding]
) -> str:
    """A paragraph for a paper."""
    row = whole_study(table)
    sentences = [
        f"With crowdsweep {__version__}, {crowd_in_words(catalogue.marks)} on {counted(row['images'], 'image')} gave "
        f"{counted(row['crowd'], 'object')} ({_how_made(catalogue)})."
    ]
    if catalogue.tiles:
        sentences.append("The images are tiles of larger scenes, and each object was counted on only one of them.")
    if sample is None:
        sentences.append("That count was not corrected for the crowd's bias against an expert's sample.")
    else:
        sentences.append(_what_was_checked(sample))
        if not sample.is_complete:
            sentences += _how_predicted(sample, by, findings)
        sentences.append(f"The total was {_estimate(row)}.")
    for severity, heading in (Severity.DOUBT, "This result is in doubt."), (Severity.WARNING, "Warnings were given."):
        if texts_of(findings, severity):
            sentences += [heading, *texts_of(findings, severity)]
    return " ".join(sentences)


def _how_made(catalogue: Catalogue) -> str:
    setting = f"algorithm {catalogue.setting.plan.algorithm}"
    if catalogue.model.combination:
        setting += f", {describe(catalogue.model.combination)}"
    if catalogue.rulings:
        return f"{setting}; then corrected by an expert's verdicts"
    return setting


def _what_was_checked(sample: Sample) -> str:
    experts = "An expert"
    if sample.study.has_several_experts:
        experts = "Experts, whose counts we averaged on each image,"
    checked = sample.design.checked
    return (
        f"{experts} checked {len(checked):,} of the images, and counted {amount(sample.expert.on_each().sum())} "
        f"objects where the crowd had {sample.survey.counts[checked].sum():,.0f}."
    )


def _how_predicted(sample: Sample, by: str | None, findings: Sequence[Finding]) -> Iterator[str]:
    if np.ptp(sample.design.weights):
        yield (
            "The images were drawn with chances in proportion to the crowd's count plus its mean (after Perez et al. "
            "2024), and the estimate allows for that."
        )
    premise = "Taking those as a random sample"
    if any(finding.topic == NOT_RANDOM for finding in findings):
        premise = "Although those do not seem to represent the rest"
    yield f"{premise}, we predicted the others from the crowd's counts by {estimator.METHOD}."
    if by:
        yield f"Each {by} had a further correction, shrunk towards the others' where it had few checked images."
    if sample.class_names:
        yield "Each class was predicted alone, and the classes were scaled to add up to the total."
    yield f"The 95% interval {estimator.INTERVAL}."
    if sample.folds:
        yield "As the setting was tuned on checked images, we widened it by way of their cross-validated counts."
