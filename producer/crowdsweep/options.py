"""Options: each is declared once, as a field of a group, and its flag, its keyword and its help all follow from that.

A verb's own class of options inherits from the groups that it takes. A command passes on what was typed as keywords,
and the verb turns those into one value of that class.
"""

import inspect
import shlex
import textwrap
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import wraps
from inspect import Parameter
from typing import Any, ClassVar, ForwardRef, ParamSpec, Self, TypeAlias, TypeVar, cast, dataclass_transform, get_args

from crowdsweep_common.errors import InputError, option_name
from crowdsweep_common.log import log

# The type of an option that may be repeated. A caller gives one value or several, and the verb finds a tuple of text.
# A mapping, which is Python's way to give NAME=VALUE, stays as it is.
Repeated: TypeAlias = tuple[str, ...] | Any


@dataclass(frozen=True, eq=False)
class Option:
    meaning: str
    # What stands for the value in --help. FILE and DIR are paths.
    value: str = "NAME"
    choices: Collection[str] = ()
    # What applies when it is not given, where the field's own default does not say.
    otherwise: object = None
    # These concern the command line. A flag that starts with --no- gives False.
    flag: str | None = None
    required: bool = False
    variable: str | None = None
    python_only: bool = False
    # Whether it takes several tables. A command gives them as a tuple, and Python may give one, or a list.
    several: bool = False
    # The least and the greatest whole number that a command takes, where no verb checks it.
    limits: tuple[int, int | None] | None = None
    # `options_in` takes the rest from the field that declares the option.
    hint: Any = None
    default: Any = Parameter.empty
    heading: str | None = None
    positional: bool = False

    @property
    def kind(self) -> type:
        """Of its value: bool, int, float, tuple or, for all else, str."""
        if self.hint == Repeated:
            return tuple
        for kind in (bool, int, float):
            if self.hint in (kind, kind | None):
                return kind
        return str

    @property
    def may_repeat(self) -> bool:
        return self.several or self.kind is tuple

    @property
    def help(self) -> str:
        text = self.meaning
        if self.choices:
            text += f" One of {', '.join(self.choices)}."
        if self.may_repeat:
            text += " May be repeated."
        return text

    @property
    def shown_default(self) -> str | None:
        default = self.otherwise or self.default
        if default in (None, Parameter.empty) or self.kind in (bool, tuple):
            return None
        return str(default)


Group = TypeVar("Group")
# Every command declares all the groups, and would wait for their methods to be generated.
_FIELDS_ONLY = {"frozen": True, "init": False, "repr": False, "eq": False}


@dataclass_transform(kw_only_default=True, frozen_default=True)
def group(heading: str | None = None, further: Mapping[str, Any] = {}) -> Callable[[type[Group]], type[Group]]:
    """Makes a class's fields options under this heading, with `further` annotations that come from a registry."""

    def declare(kind: Any) -> Any:
        kind.__annotations__ |= further
        for name in further:
            setattr(kind, name, None)
        kind._heading = heading
        return dataclass(kw_only=True, **_FIELDS_ONLY)(kind)

    return declare


@dataclass_transform(frozen_default=True)
def arguments(kind: type[Group]) -> type[Group]:
    """Makes a class's fields the positional arguments."""
    return dataclass(**_FIELDS_ONLY)(kind)


def options_in(kind: type) -> Mapping[str, Option]:
    """By name: the arguments, then the class's own options, then those of its groups in their order."""
    positional = [field.name for field in fields(kind) if not field.kw_only]
    found: dict[str, Option] = {}
    for owner in kind.__mro__:
        for name, annotation in inspect.get_annotations(owner).items():
            if name not in found and hasattr(annotation, "__metadata__"):
                hint, option = get_args(annotation)
                default = vars(owner).get(name, Parameter.empty)
                heading = vars(owner).get("_heading")
                found[name] = replace(
                    option, hint=hint, default=default, heading=heading, positional=name in positional
                )
    return {name: found[name] for name in positional} | found


class Options:
    """The options of one call. Each has its value or its default, and `given` has those that the caller named."""

    given: Mapping[str, Any]
    # Groups whose options come from a sweep unless they are given, so that Python shows None as their default.
    inherited: ClassVar[tuple[type, ...]] = ()

    def __init__(self, **values: Any) -> None:
        vars(self).update(values)

    @classmethod
    def of(cls, **keywords: Any) -> Self:
        """A keyword that is None is not given, unless it turns off what is on by default."""
        declared = options_in(cls)
        given = {}
        for name, value in keywords.items():
            if value is not None or declared[name].default is True:
                given[name] = _as_kind(value, declared[name].kind)
        missing = [name for name in declared if name not in given and not hasattr(cls, name)]
        if missing:
            raise InputError(f"Give {' and '.join(missing)}.")
        options = cls(**given)
        object.__setattr__(options, "given", given)  # The class is frozen.
        return options

    def choosing(self, chosen: Mapping[str, Any]) -> Self:
        """The same options, as if what was chosen for those left out had been given."""
        return self.of(**{**self.given, **chosen})

    def among(self, kind: type) -> dict[str, Any]:
        """The given options that are fields of this dataclass."""
        return {field.name: self.given[field.name] for field in fields(kind) if field.name in self.given}


def _as_kind(value: Any, kind: type) -> Any:
    if kind is bool:
        return bool(value)
    if kind is not tuple or isinstance(value, Mapping):
        return value
    if isinstance(value, str) or not isinstance(value, Iterable):
        return (str(value),)
    return tuple(dict.fromkeys(map(str, value)))


Keywords = ParamSpec("Keywords")
Own = TypeVar("Own", bound=Options)
Result = TypeVar("Result")


def verb(kind: Callable[Keywords, Own]) -> Callable[[Callable[[Own], Result]], Callable[Keywords, Result]]:
    """Turns a function of one `kind` of options into a function of each, for callers, editors and `help()`."""
    options = cast(type[Own], kind)

    def publish(function: Callable[[Own], Result]) -> Callable[Keywords, Result]:
        signature = inspect.signature(function).replace(parameters=_parameters(options))

        @wraps(function)
        def public(*arguments: Any, **keywords: Any) -> Result:
            try:
                given = signature.bind(*arguments, **keywords).arguments
            except TypeError as error:
                raise TypeError(f"{function.__name__}() {error}") from None
            return function(options.of(**given))

        vars(public)["__signature__"] = signature
        public.__annotations__ = {name: parameter.annotation for name, parameter in signature.parameters.items()}
        public.__doc__ = (inspect.getdoc(function) or "").replace("\nReturns\n", f"\n{_explained(options)}\nReturns\n")
        return public

    return publish


def _parameters(options: type[Options]) -> list[Parameter]:
    inherited = {name for each in options.inherited for name in options_in(each)}
    parameters = []
    for name, option in options_in(options).items():
        kind = Parameter.POSITIONAL_OR_KEYWORD if option.positional else Parameter.KEYWORD_ONLY
        default = None if name in inherited or option.kind is tuple else option.default
        hint = option.hint
        if isinstance(hint, ForwardRef):
            hint = hint.__forward_arg__
        parameters.append(Parameter(name, kind, default=default, annotation=hint))
    return parameters


def _explained(options: type[Options]) -> str:
    """The section of a docstring that lists the parameters."""
    lines = ["Parameters", "----------"]
    for name, option in options_in(options).items():
        lines.append(f"{name} : default {option.shown_default}" if option.shown_default else name)
        lines.append(textwrap.indent(textwrap.fill(option.help, 100), "    "))
    return "\n".join(lines) + "\n"


def say_chosen(chosen: Mapping[str, object]) -> None:
    """Say in one line what was chosen for the options that were left out, as the user would have typed it."""
    words = []
    for name, value in chosen.items():
        repeats = value if isinstance(value, tuple) else [value]
        for each in repeats:
            words.append(option_name(name))
            if each is not True:
                words.append(f"{each:g}" if isinstance(each, float) else str(each))
    if words:
        log.info(f"Chosen for this study: {shlex.join(words)}")
