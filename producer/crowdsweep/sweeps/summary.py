"""A finished sweep in a few lines of text."""

import math
from collections.abc import Iterable
from typing import Any

from crowdsweep.sweeps.finished import FinishedSweep
from crowdsweep.sweeps.statistics import Findings
from crowdsweep.sweeps.tables import ranked_table, score_text
from crowdsweep_common.arrays import Floats
from crowdsweep_common.clustering.registry import ALGORITHMS
from crowdsweep_common.grid import describe

_FRONTIER_ROWS_SHOWN = 30


def _range_line(name: str, values: Floats) -> str:
    known = [value for value in values.tolist() if not math.isnan(value)]
    span = f"{score_text(name, min(known))} to {score_text(name, max(known))}" if known else "none, as nothing matched"
    return f"{name} range: {span}"


def summary_lines(sweep: FinishedSweep, findings: Findings) -> list[str]:
    ranking, validation = sweep.ranking, findings.validation
    name, passing = ranking.objective.name, ranking.passing
    lines = [*_doubt_lines(validation["doubts"]), f"Combinations: {len(ranking.grid):,}"]
    if ranking.min_f1 is not None:
        lines.append(f"With {name} > {ranking.min_f1:g}: {len(passing):,}")
    if len(passing):
        lines += [_range_line(each, ranking.scores[each][passing]) for each in (name, ranking.error.name)]
    else:
        lines.append("No combination passes the filter. A lower --min-f1 shows the best of them.")
    setting = ", which is in doubt" if validation["doubts"] else f", at {describe(sweep.best)}"
    lines.append(f"Best {name}: {ranking.score[ranking.best]:.5f}{setting}")
    return lines + _validation_lines(name, validation) + _suggestions(sweep, findings)


def _doubt_lines(doubts: list[str]) -> list[str]:
    if not doubts:
        return []
    return ["Do not rely on these scores. No setting is recommended.", *(f"- {doubt}" for doubt in doubts), ""]


def _validation_lines(name: str, validation: dict[str, Any]) -> list[str]:
    lines = []
    if validation["held_out"] is not None:
        ends = validation["held_out_interval"]
        interval = f", 95% interval {ends[0]:.3f} to {ends[1]:.3f}" if ends else ""
        lines.append(f"Held-out {name}: {validation['held_out']:.5f} ({len(validation['folds'])} folds){interval}")
    if validation["chance"] is not None:
        lines.append(f"{name} by chance: {validation['chance']:.5f}")
    if "expert_agreement" in validation:
        lines.append(f"The experts' F1 against each other: {validation['expert_agreement']:.5f}")
    return lines


def _suggestions(sweep: FinishedSweep, findings: Findings) -> list[str]:
    if findings.validation["doubts"]:
        return []
    lines = [findings.offset.advice] if findings.offset and findings.offset.advice else []
    used = ALGORITHMS[sweep.manifest.plan.algorithm]
    for other in ALGORITHMS.values():
        if used.merges and other is not used and other.appeal and (reason := other.appeal(sweep.study.volunteers)):
            lines.append(f"Also try --algorithm {other.name}, which {reason}.")
    return lines


def frontier_lines(sweep: FinishedSweep, findings: Findings) -> list[str]:
    ranking, uncertainty = sweep.ranking, findings.uncertainty
    shown = ranking.frontier[:_FRONTIER_ROWS_SHOWN]
    if not len(shown):
        return []
    columns = {"row": [str(row + 1) for row in range(len(shown))]}
    for name, values in ranked_table(ranking, shown).items():
        columns[name] = [score_text(name, value) if name in ranking.scores else str(value) for value in values]
    if uncertainty:
        columns |= uncertainty_columns(uncertainty.score[: len(shown)], uncertainty.like_best[: len(shown)])
    lines = ["", "Pareto frontier:", *table_lines(columns)]
    if more := len(ranking.frontier) - len(shown):
        lines.append(f"... and {more:,} more, in pareto.csv")
    return lines


def uncertainty_columns(intervals: Iterable[Iterable[float]], like_best: Iterable[bool]) -> dict[str, list[str]]:
    return {
        "95% interval": [f"{low:.3f} to {high:.3f}" for low, high in intervals],
        "like the best": ["yes" if like else "no" for like in like_best],
    }


def table_lines(columns: dict[str, list[str]]) -> list[str]:
    padded = [[cell.rjust(max(map(len, [name, *cells]))) for cell in [name, *cells]] for name, cells in columns.items()]
    return ["  ".join(row) for row in zip(*padded, strict=True)]
