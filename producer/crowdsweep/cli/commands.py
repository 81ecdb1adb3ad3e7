"""A command's flags and its help, from its declared options."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import click

from crowdsweep.options import Option, options_in
from crowdsweep_common.errors import option_name

_ALL_HELP = "--help-all"


class Command(click.Command):
    """Its function gets, by name, only what the user gave, so that each default stands in one place."""

    def __init__(self, function: Callable[..., None], options: type, usual: Collection[str]) -> None:
        self.function = function
        self.options = {name: option for name, option in options_in(options).items() if not option.python_only}
        self.usual = usual or self.options
        parameters = [_parameter(name, option) for name, option in self.options.items()]
        parameters.append(
            click.Option([_ALL_HELP], is_flag=True, is_eager=True, expose_value=False, callback=_show_all_help)
        )
        super().__init__(function.__name__, callback=self._run, params=parameters, help=function.__doc__)

    def _run(self, **values: Any) -> None:
        given = {name: value for name, value in values.items() if value not in (None, ())}
        self.function(**given)

    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        """--help has the few options that most people need, and --help-all has them all under their headings."""
        shows_all = context.meta.get(_ALL_HELP)
        sections: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for name, option in self.options.items():
            if option.positional:
                sections["Arguments"].append((spelling(name, option), option.help))
            elif shows_all:
                sections[option.heading or "Options"].append((spelling(name, option), _with_default(option)))
        if not shows_all:
            usual = [(name, self.options[name]) for name in self.usual if not self.options[name].positional]
            sections["Options"] = [(spelling(name, option), _with_default(option)) for name, option in usual]
            hidden = len(self.options) - len(usual) - len(sections["Arguments"])
            if hidden:
                sections["Options"].append((_ALL_HELP, f"Show the other {hidden} options."))
        for heading, rows in sections.items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)


def command(options: type, usual: str = "") -> Callable[[Callable[..., None]], Command]:
    """Makes a function a command with these options. `usual` names those that --help shows, if not all."""
    return lambda function: Command(function, options, usual.split())


def _show_all_help(context: click.Context, parameter: click.Parameter, wanted: bool) -> None:
    if wanted:
        context.meta[_ALL_HELP] = True
        click.echo(context.get_help())
        context.exit()


def flag_of(name: str, option: Option) -> str:
    return option.flag or option_name(name)


def spelling(name: str, option: Option) -> str:
    """As in `--out FILE`."""
    if option.positional:
        return "DIR" if option.value == "DIR" else name.upper()
    if option.kind is bool:
        return flag_of(name, option)
    return f"{flag_of(name, option)} {option.value}"


def meaning(option: Option) -> str:
    """What giving its flag does."""
    text = option.help
    if _turns_off(option):
        text = f"Do not {text[0].lower()}{text[1:]}"
    if option.variable:
        text += f" Or set {option.variable}."
    return text


def _with_default(option: Option) -> str:
    if option.required:
        return f"{meaning(option)} [required]"
    if option.shown_default:
        return f"{meaning(option)} [default: {option.shown_default}]"
    return meaning(option)


def _turns_off(option: Option) -> bool:
    return (option.flag or "").startswith("--no-")


def _parameter(name: str, option: Option) -> click.Parameter:
    kind: Any = str if option.kind is tuple else option.kind
    if option.value in ("FILE", "DIR") or (option.positional and option.kind is not tuple):
        kind = click.Path(path_type=Path, readable=False)
    if option.limits:
        kind = click.IntRange(*option.limits)
    if option.positional:
        count = 1
        metavar = spelling(name, option)
        if option.kind is tuple:
            count = -1  # For click, any number.
            metavar += "..."
        is_required = option.default is not None
        if not is_required:
            metavar = f"[{metavar}]"
        return click.Argument([name], is_required, type=kind, nargs=count, metavar=metavar)
    names = [flag_of(name, option), name]
    if option.kind is bool:
        return click.Option(names, is_flag=True, flag_value=not _turns_off(option), default=None)
    return click.Option(names, type=kind, multiple=option.may_repeat, required=option.required, envvar=option.variable)


def as_flags(given: Mapping[str, Any], options: type) -> list[str]:
    """What was given of these options, as it is typed."""
    words = []
    for name, option in options_in(options).items():
        if name not in given or option.positional:
            continue
        flag = flag_of(name, option)
        if option.kind is bool:
            words.append(flag)
        else:
            values = given[name] if option.may_repeat else [given[name]]
            words += [word for value in values for word in (flag, str(value))]
    return words
