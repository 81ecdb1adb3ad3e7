"""The worst case of consensus with no setting against a tuned DBSCAN, on each kind of simulated crowd."""

from benchmarks.workloads import Workload
from tests.support.crowds import KINDS, Crowd, contest
from tests.support.processes import Lab

_MOST_BEHIND = 0.03
_ROW = "  {:<34}{:>7}{:>8}{:>8}{:>8}{:>8}  {}"


def _described(crowd: Crowd) -> str:
    return ", ".join(f"{name}={value}" for name, value in vars(crowd).items() if value != getattr(Crowd, name))


def measure(lab: Lab, workloads: list[Workload]) -> None:
    """The gaps are in pooled F1. A crowd is behind if its gap is too wide and no doubt is raised."""
    print(_ROW.format("", "crowds", "best", "worst", "behind", "doubts", ""))
    for kind, crowds in KINDS.items():
        results = [contest(crowd) for crowd in crowds]
        gaps = [result.consensus - result.dbscan for result in results]
        behind = [
            crowd
            for crowd, gap, result in zip(crowds, gaps, results, strict=True)
            if gap < -_MOST_BEHIND and not result.doubted
        ]
        doubts = sum(result.doubted for result in results)
        verdict = "MISSED: " + "; ".join(map(_described, behind)) if behind else "met"
        row = kind, len(crowds), f"{max(gaps):+.3f}", f"{min(gaps):+.3f}", len(behind), doubts, verdict
        print(_ROW.format(*row), flush=True)
