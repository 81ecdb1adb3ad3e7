"""Findings: what crowdsweep noticed about a study, and how much it matters.

A finding is said once, through this module. A verb gathers what was said while it ran, so the terminal, the record,
the report and the methods paragraph all show the same list.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from enum import StrEnum

from crowdsweep_common.errors import InputError
from crowdsweep_common.log import log


class Severity(StrEnum):
    NOTE = "note"  # Worth knowing. Nothing is wrong.
    WARNING = "warning"  # Something may be wrong, and the data cannot tell.
    DOUBT = "doubt"  # The result is probably wrong.


@dataclass(frozen=True)
class Finding:
    severity: Severity
    # Whole sentences: what was seen, and what to do about it.
    text: str
    # Set only where a later step treats one kind of finding differently from the rest.
    topic: str = ""

    @property
    def is_doubt(self) -> bool:
        return self.severity is Severity.DOUBT


_open_lists: ContextVar[tuple[list[Finding], ...]] = ContextVar("open_lists", default=())


@contextmanager
def gathering() -> Iterator[list[Finding]]:
    """A list that receives each finding that is said inside the block."""
    findings: list[Finding] = []
    token = _open_lists.set((*_open_lists.get(), findings))
    try:
        yield findings
    finally:
        _open_lists.reset(token)


def say(finding: Finding) -> None:
    """Log a finding, and add it to the lists that are being gathered."""
    for findings in _open_lists.get():
        if finding not in findings:
            findings.append(finding)
    level = logging.INFO if finding.severity is Severity.NOTE else logging.WARNING
    log.log(level, finding.text, extra={"severity": finding.severity})


def note(text: str) -> None:
    say(Finding(Severity.NOTE, text))


def warn(text: str) -> None:
    say(Finding(Severity.WARNING, text))


def doubt(text: str, topic: str = "") -> Finding:
    """A doubt that has not been said yet: the verb decides whether it stops the work."""
    return Finding(Severity.DOUBT, text, topic)


def texts_of(findings: Iterable[Finding], *severities: Severity) -> list[str]:
    return [finding.text for finding in findings if finding.severity in severities]


def stop_for(doubts: Sequence[Finding], despite_doubts: bool) -> None:
    """Refuse to go on with a result that is in doubt. If the user insists, the doubts go with the result."""
    if doubts and not despite_doubts:
        reasons = "\n".join(finding.text for finding in doubts)
        raise InputError(
            f"The result would probably be wrong, so nothing was written.\n{reasons}\n"
            "To go on all the same, give --despite-doubts."
        )
    for finding in doubts:
        say(finding)
