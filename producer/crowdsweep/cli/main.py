"""The `crowdsweep` command: its subcommands and its exit statuses."""

import logging
import sys

import click

from crowdsweep.cli import apply, compare, demo, extract, fleet, rank, review, sweep, total
from crowdsweep.cli.messages import ToStandardError
from crowdsweep_common import __version__
from crowdsweep_common.errors import IncompleteSweepError, InputError
from crowdsweep_common.log import log

_SECTIONS = {
    "A study, step by step": [extract.extract, apply.apply, review.review, total.total, sweep.effort],
    "Tuning": [sweep.sweep, sweep.collect, sweep.report, rank.rank, apply.evaluate, compare.compare, demo.demo],
    "Several machines": [fleet.fleet, fleet.worker, fleet.flower, fleet.status, fleet.cancel],
}
COMMANDS = {str(command.name): command for commands in _SECTIONS.values() for command in commands}


class _Sections(click.Group):
    """Lists the subcommands in --help under headings, in the order in which a study needs them."""

    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, commands in _SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(str(command.name), str(command.help)) for command in commands])


@click.group(
    cls=_Sections,
    commands=dict(COMMANDS),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
@click.version_option(__version__, message="crowdsweep %(version)s")
def _crowdsweep() -> None:
    """Merge volunteers' marks on images into a catalogue, and check it against experts. To see how: crowdsweep demo"""


def main(arguments: list[str] | None = None) -> None:
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    log.setLevel(logging.INFO)
    log.handlers = [ToStandardError()]
    sys.exit(_run(arguments))


def _run(arguments: list[str] | None) -> int:
    """Gives the exit status: 2 for a bad option or input, 1 for work that stopped short, and 130 for Ctrl-C."""
    try:
        return int(_crowdsweep.main(arguments, prog_name="crowdsweep", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except click.Abort:
        print("Interrupted.", file=sys.stderr)
        return 130
    except (InputError, IncompleteSweepError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except MemoryError:
        print("Error: This machine ran out of memory. Split the table by image, or use a larger one.", file=sys.stderr)
        return 1
