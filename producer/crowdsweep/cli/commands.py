"""A command's flags and their help, from its declared options."""

from collections.abc import Callable, Mapping
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any

import typer

from crowdsweep.options import Declared, declared_in
from crowdsweep_common.errors import option_name

Command = Callable[..., None]


def command(options: type) -> Callable[[Command], Command]:
    """Names a command's options, for `with_flags`."""

    def note(function: Command) -> Command:
        vars(function)["options"] = options
        return function

    return note


def with_flags(function: Command) -> Command:
    """The function gets, by name, only what the user gave, so that each default stands in one place."""
    if not (options := vars(function).get("options")):  # Its own signature has them.
        return function
    declared = {name: each for name, each in declared_in(options).items() if not each.option.python_only}

    def run(**values: Any) -> None:
        given = {name: value for name, value in values.items() if value is not None}
        function(**given | {name: False for name in given if _turns_off(declared[name])})

    parameters = [_parameter(name, each) for name, each in declared.items()]
    vars(run)["__signature__"] = Signature(parameters)
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def as_flags(given: Mapping[str, Any], options: type) -> list[str]:
    """What was given of these options, as it is typed."""
    words = []
    for name, each in declared_in(options).items():
        if name in given and not each.positional:
            flag, values = each.option.flag or option_name(name), given[name] if each.kind is tuple else [given[name]]
            words += [flag] if each.kind is bool else [word for value in values for word in (flag, str(value))]
    return words


def _turns_off(each: Declared) -> bool:
    return (each.option.flag or "").startswith("--no-")


def _parameter(name: str, each: Declared) -> Parameter:
    option = each.option
    if each.positional:
        argument = typer.Argument(metavar="DIR" if option.value == "DIR" else name.upper(), help=each.help)
        return Parameter(name, Parameter.KEYWORD_ONLY, default=each.default, annotation=Annotated[Path, argument])
    flag = typer.Option(
        option.flag or option_name(name),
        metavar=option.value,
        help=f"Do not {each.help[0].lower()}{each.help[1:]}" if _turns_off(each) else each.help,
        show_default=each.shown_default or False,
        envvar=option.variable,
        rich_help_panel=each.heading,
    )
    kind = list[str] if each.kind is tuple else Path if option.value in ("FILE", "DIR") else each.kind
    default = Parameter.empty if option.required else None
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, flag])
