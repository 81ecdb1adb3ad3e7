"""The `crowdsweep` command: its parts, its messages and its exit statuses."""

import logging
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from crowdsweep.cli import compare as tables
from crowdsweep.cli import fleet as fleets
from crowdsweep.cli import sweep as sweeps
from crowdsweep.cli.extract import extract
from crowdsweep.cli.option_groups import command_with, without_flag_metavars
from crowdsweep_common import __version__
from crowdsweep_common.errors import IncompleteSweepError, InputError


class _Commands(TyperGroup):
    def get_params(self, context: Any) -> list[Any]:
        return without_flag_metavars(super().get_params(context))


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    # Rich tracebacks can show local variables, and among them a password.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_PANELS: dict[str, list[Callable[..., None]]] = {
    "Sweeps": [sweeps.demo, sweeps.sweep, sweeps.collect, sweeps.report, sweeps.rank],
    "Before and after a sweep": [extract, tables.evaluate, tables.apply, tables.compare],
    "Fleet": [fleets.fleet, fleets.worker, fleets.flower, fleets.status, fleets.cancel],
}
_OPTION_GROUPS: dict[object, dict[str, type]] = {
    sweeps.sweep: sweeps.SWEEP_OPTIONS,
    tables.evaluate: tables.EVALUATE_OPTIONS,
    tables.apply: tables.APPLY_OPTIONS,
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel, cls=command_with(_OPTION_GROUPS.get(command, {})))(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"crowdsweep {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Find the clustering settings under which a crowd's marks best agree with experts' marks."""


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # sys.stderr is looked up each time, as a progress bar swaps it to print above itself.
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    log = logging.getLogger("crowdsweep")
    log.setLevel(logging.INFO)
    log.handlers = [_ToStandardError()]
    try:
        app(arguments, prog_name="crowdsweep")
    except (InputError, IncompleteSweepError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except MemoryError:
        print("Error: This machine ran out of memory. Split the table by image, or use a larger one.", file=sys.stderr)
        sys.exit(1)
