"""A finished sweep in a few lines of text. The number to publish comes first, unless there is a doubt."""

from collections.abc import Iterable

import numpy as np

from crowdsweep.report import words
from crowdsweep.sweeps.frontier import Ranking
from crowdsweep.sweeps.statistics import Statistics
from crowdsweep_common.arrays import Floats
from crowdsweep_common.errors import counted
from crowdsweep_common.grid import describe

_FRONTIER_ROWS_SHOWN = 5


def summary_lines(ranking: Ranking, statistics: Statistics) -> list[str]:
    lines = []
    if statistics.doubts:
        lines.append("Do not rely on these scores. No setting is recommended.")
        lines += [f"- {doubt}" for doubt in statistics.doubts]
        lines.append("")
    return lines + _score_lines(ranking, statistics) + _grid_lines(ranking)


def _score_lines(ranking: Ranking, statistics: Statistics) -> list[str]:
    name = ranking.objective.name
    validation = statistics.validation
    lines = []
    if validation["held_out"] is not None:
        line = f"Held-out {name}: {words.score(validation['held_out'], name)} ({len(validation['folds'])} folds)"
        if validation.get("held_out_interval"):
            line += f", 95% interval {words.interval(validation['held_out_interval'], name)}"
        if not statistics.doubts and len(ranking.passing):
            line += ". This is the score to publish."
        lines.append(line)

    best = f"Best {name}: {words.score(ranking.score[ranking.best], name)}"
    if statistics.doubts:
        lines.append(f"{best}, which is in doubt")
    else:
        lines.append(f"{best}, at {describe(ranking.grid[ranking.best])}")
    if validation.get("chance") is not None:
        lines.append(f"{name} by chance: {words.score(validation['chance'], name)}")
    if "expert_agreement" in validation:
        lines.append(f"The experts' F1 against each other: {words.fixed(validation['expert_agreement'])}")
    return lines


def _grid_lines(ranking: Ranking) -> list[str]:
    lines = [f"Combinations: {len(ranking.grid):,}"]
    if ranking.min_f1 is not None:
        lines.append(f"With {ranking.objective.name} > {ranking.min_f1:g}: {len(ranking.passing):,}")
    if not len(ranking.passing):
        return [*lines, "No combination passes the filter. all.csv has every one."]
    for name in (ranking.objective.name, ranking.error.name):
        lines.append(f"{name} range: {_span(name, ranking.scores[name][ranking.passing])}")
    return lines


def _span(name: str, values: Floats) -> str:
    known = values[~np.isnan(values)]
    if not len(known):
        return "none, as nothing matched"
    return words.interval([known.min(), known.max()], name)


def frontier_lines(ranking: Ranking, statistics: Statistics) -> list[str]:
    """The first rows of the frontier, as a table."""
    shown = ranking.frontier[:_FRONTIER_ROWS_SHOWN].tolist()
    if not shown or statistics.doubts:
        return []
    columns = {"row": [str(row + 1) for row in range(len(shown))]}
    for name in (ranking.objective.name, ranking.error.name):
        columns[name] = [words.score(value, name) for value in ranking.scores[name][shown]]
    for name in ranking.grid.axes:
        columns[name] = [str(ranking.grid[position][name]) for position in shown]
    if statistics.uncertainty:
        intervals = statistics.uncertainty.score[: len(shown)]
        like_best = statistics.uncertainty.like_best[: len(shown)]
        columns |= uncertainty_columns(intervals, like_best, ranking.objective.name)
    lines = ["", "Pareto frontier:", *table_lines(columns)]
    more = len(ranking.frontier) - len(shown)
    if more:
        lines.append(f"... and {counted(more, 'more row')}, in pareto.csv")
    return lines


def uncertainty_columns(
    intervals: Iterable[Iterable[float]], like_best: Iterable[bool], objective: str
) -> dict[str, list[str]]:
    return {
        "95% interval": [words.interval(ends, objective) for ends in intervals],
        "like the best": ["yes" if is_like else "no" for is_like in like_best],
    }


def table_lines(columns: dict[str, list[str]]) -> list[str]:
    """A table for the terminal, with its heading and its columns aligned to the right."""
    padded = []
    for name, cells in columns.items():
        width = max(map(len, [name, *cells]))
        padded.append([cell.rjust(width) for cell in [name, *cells]])
    return ["  ".join(row) for row in zip(*padded, strict=True)]
