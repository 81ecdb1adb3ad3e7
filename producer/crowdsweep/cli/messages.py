"""What a command says on standard error: progress, findings, and the next step."""

import logging
import os
import shlex
import sys

from crowdsweep_common.findings import Severity
from crowdsweep_common.log import log

_RULE = "!" * 79


class ToStandardError(logging.Handler):
    """Prints the log, with each doubt set off so that nobody scrolls past it."""

    saw_a_doubt = False

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if getattr(record, "severity", None) is Severity.DOUBT:
            self.saw_a_doubt = True
            text = f"{_RULE}\nDoubt: {text}\n{_RULE}"
        elif record.levelno >= logging.WARNING:
            text = f"Warning: {text}"
        # sys.stderr is looked up each time, as a progress bar swaps it to print above itself.
        print(text, file=sys.stderr)


def suggest(step: str, *words: object) -> None:
    """End with the next step and its command, unless this result should not be built on."""
    sys.stdout.flush()
    if any(getattr(handler, "saw_a_doubt", False) for handler in log.handlers):
        log.warning("Do not use this result yet. It is probably wrong, for the reason between the lines of ! above.")
    elif words:
        log.info(f"Next, {step}:\n  crowdsweep {shlex.join(map(_as_typed, words))}")
    else:
        log.info(f"Next, {step}.")


def _as_typed(word: object) -> str:
    """A path that begins with a dash would be taken for an option."""
    if isinstance(word, os.PathLike) and str(word).startswith("-"):
        return f".{os.sep}{word}"
    return str(word)
