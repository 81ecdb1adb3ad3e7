"""What a command says on standard error: progress, findings, and the next step."""

import logging
import os
import shlex
import sys
from pathlib import Path

from crowdsweep.catalogue.record import earlier_record
from crowdsweep_common.findings import Severity
from crowdsweep_common.log import log

_RULE = "!" * 79
_CATALOGUE = "catalogue.csv"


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


def apply_command(volunteers: object, *options: object) -> list[str]:
    """The words that make the catalogue. If it replaces one of the same table, its numbers and corrections are kept."""
    words = ["apply", *map(_as_typed, [volunteers, *options])]
    record = earlier_record(_CATALOGUE)
    if record.get("input", {}).get("name") == Path(str(volunteers)).name:
        words += ["--previous", _CATALOGUE]
        if "corrections" in record and "--corrections" not in words:
            words += ["--corrections", "REVIEW"]
    return [*words, "--out", _CATALOGUE]


def suggest_apply(volunteers: object, *options: object) -> None:
    suggest("make the catalogue", *apply_command(volunteers, *options))


def _as_typed(word: object) -> str:
    """A path that begins with a dash would be taken for an option."""
    if isinstance(word, os.PathLike) and str(word).startswith("-"):
        return f".{os.sep}{word}"
    return str(word)
