"""The `crowdsweep` command: its parts and its exit statuses."""

import logging
import sys
from collections.abc import Container
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from crowdsweep.cli import apply, compare, demo, extract, fleet, rank, review, sweep, total
from crowdsweep.cli.commands import Command, with_flags
from crowdsweep.cli.messages import ToStandardError
from crowdsweep_common import __version__
from crowdsweep_common.errors import IncompleteSweepError, InputError
from crowdsweep_common.log import log


class _PlainFlags:
    def get_params(self, context: Any) -> list[Any]:
        """typer would show a flag as taking a `<bool>`."""
        options: list[Any] = super().get_params(context)  # type: ignore[misc]
        for option in options:
            if getattr(option, "is_flag", False):
                option.metavar = " "
        return options


class _Command(_PlainFlags, TyperCommand):
    pass


class _Commands(_PlainFlags, TyperGroup):
    pass


_PANELS: dict[str, list[Command]] = {
    "A study, step by step": [extract.extract, sweep.sweep, apply.apply, review.review, total.total, sweep.effort],
    "More about sweeps": [demo.demo, sweep.collect, sweep.report, rank.rank, apply.evaluate, compare.compare],
    "Several machines": [fleet.fleet, fleet.worker, fleet.flower, fleet.status, fleet.cancel],
}


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"crowdsweep {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Merge volunteers' marks on images into a catalogue, and check it against experts. To see how: crowdsweep demo"""


def make_app(words: Container[str]) -> typer.Typer:
    """A command that is not among the typed words is only listed, since building its flags takes time."""
    app = typer.Typer(
        cls=_Commands,
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        # Rich tracebacks can show local variables, and among them a password.
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for panel, commands in _PANELS.items():
        for command in commands:
            add = app.command(command.__name__, help=command.__doc__, rich_help_panel=panel, cls=_Command)
            add(with_flags(command) if command.__name__ in words else lambda: None)
    return app


def main(arguments: list[str] | None = None) -> None:
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    log.setLevel(logging.INFO)
    log.handlers = [ToStandardError()]
    try:
        make_app(sys.argv[1:] if arguments is None else arguments)(arguments, prog_name="crowdsweep")
    except (InputError, IncompleteSweepError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except MemoryError:
        print("Error: This machine ran out of memory. Split the table by image, or use a larger one.", file=sys.stderr)
        sys.exit(1)
