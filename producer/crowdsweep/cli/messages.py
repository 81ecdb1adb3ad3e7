"""What a command says on standard error: progress, warnings, and the next step."""

import logging
import shlex
import sys

from crowdsweep_common.findings import Severity
from crowdsweep_common.log import log

_RULE = "!" * 79


class ToStandardError(logging.Handler):
    """A warning that is logged with `extra={"grave": True}` says that the result is probably wrong."""

    saw_grave = False

    def emit(self, record: logging.LogRecord) -> None:
        text = ("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()
        if getattr(record, "grave", False) or getattr(record, "severity", None) is Severity.DOUBT:
            self.saw_grave, text = True, f"\n{_RULE}\n{text}\n{_RULE}\n"
        # sys.stderr is looked up each time, as a progress bar swaps it to print above itself.
        print(text, file=sys.stderr)


def suggest(step: str, *words: object) -> None:
    """End with the next step and its command, unless this result should not be built on."""
    sys.stdout.flush()
    if any(getattr(handler, "saw_grave", False) for handler in log.handlers):
        log.warning("Do not use this result yet. It is probably wrong, for the reason between the lines of ! above.")
    else:
        log.info(f"Next, {step}" + (f":\n  crowdsweep {shlex.join(map(str, words))}" if words else "."))
