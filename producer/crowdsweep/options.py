"""A verb's Python keywords, and their documentation, from its declared options."""

import inspect
import shlex
import textwrap
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, fields
from functools import wraps
from inspect import Parameter
from typing import (
    Any,
    ClassVar,
    ForwardRef,
    NamedTuple,
    ParamSpec,
    Self,
    TypeAlias,
    TypeVar,
    cast,
    dataclass_transform,
    get_args,
)

from crowdsweep_common.errors import InputError, option_name
from crowdsweep_common.log import log

# How an option is declared: as a field of a group, whose annotation says what it means.

Group = TypeVar("Group")
# The type of an option that may be repeated. A caller gives one value or several, and the verb finds a tuple of text.
Repeated: TypeAlias = tuple[str, ...] | Any
# Every command declares all the groups, and would wait for their methods to be generated.
_FIELDS_ONLY = {"frozen": True, "init": False, "repr": False, "eq": False}


@dataclass(frozen=True, eq=False)
class Option:
    meaning: str
    # What stands for the value in --help. FILE and DIR are paths.
    value: str = "NAME"
    choices: Collection[str] = ()
    # What applies when it is not given, where the field's own default does not say.
    otherwise: object = None
    # The rest concern the command line. A flag that starts with --no- gives False.
    flag: str | None = None
    required: bool = False
    variable: str | None = None
    python_only: bool = False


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


class Declared(NamedTuple):
    """All that is known of one option."""

    hint: Any
    option: Option
    heading: str | None
    # `inspect.Parameter.empty` if there is none.
    default: Any
    positional: bool

    @property
    def kind(self) -> type:
        """Of its value: bool, int, float, tuple or, for all else, str."""
        members = set(get_args(self.hint) or [self.hint]) - {type(None)}
        return tuple if self.hint == Repeated else next((one for one in (bool, int, float) if members == {one}), str)

    @property
    def help(self) -> str:
        choices = f" One of {', '.join(self.option.choices)}." if self.option.choices else ""
        return self.option.meaning + choices + (" May be repeated." if self.kind is tuple else "")

    @property
    def shown_default(self) -> str | None:
        default = self.option.otherwise or self.default
        return None if default in (None, inspect.Parameter.empty) or self.kind in (bool, tuple) else str(default)


def declared_in(kind: type) -> dict[str, Declared]:
    """The arguments, then the class's own options, then those of its groups in their order."""
    positional = [each.name for each in fields(kind) if not each.kw_only]
    found: dict[str, Declared] = {}
    for owner in kind.__mro__:
        for name, annotation in inspect.get_annotations(owner).items():
            if name not in found and hasattr(annotation, "__metadata__"):
                hint, option = get_args(annotation)
                default = vars(owner).get(name, inspect.Parameter.empty)
                found[name] = Declared(hint, option, vars(owner).get("_heading"), default, name in positional)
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
        declared = declared_in(cls)
        keywords |= {name: bool(value) for name, value in keywords.items() if declared[name].default is True}
        given = {name: _plain(value, declared[name].kind) for name, value in keywords.items() if value is not None}
        if missing := [name for name in declared if name not in given and not hasattr(cls, name)]:
            raise InputError(f"Give {' and '.join(missing)}.")
        options = cls(**given)
        object.__setattr__(options, "given", given)
        return options

    def choosing(self, chosen: Mapping[str, Any]) -> Self:
        """The same options, as if what was chosen for those left out had been given."""
        return self.of(**{**self.given, **chosen})

    def among(self, kind: type) -> dict[str, Any]:
        """The given options that are fields of this dataclass."""
        return {each.name: self.given[each.name] for each in fields(kind) if each.name in self.given}


def _plain(value: Any, kind: type) -> Any:
    if kind is tuple:
        several = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        return tuple(dict.fromkeys(map(str, several)))
    return bool(value) if kind is bool else value


Keywords = ParamSpec("Keywords")
Own = TypeVar("Own", bound=Options)
Result = TypeVar("Result")


def verb(kind: Callable[Keywords, Own]) -> Callable[[Callable[[Own], Result]], Callable[Keywords, Result]]:
    """Turns a function of one `kind` of options into a function of each, for callers, editors and `help()`."""
    options = cast(type[Own], kind)
    declared = declared_in(options)
    inherited = {name for each in options.inherited for name in declared_in(each)}
    parameters = [_parameter(name, each, name in inherited) for name, each in declared.items()]
    explained = "Parameters\n----------\n" + "\n".join(_explain(name, each) for name, each in declared.items())

    def publish(function: Callable[[Own], Result]) -> Callable[Keywords, Result]:
        signature = inspect.signature(function).replace(parameters=parameters)

        @wraps(function)
        def public(*arguments: Any, **keywords: Any) -> Result:
            try:
                given = signature.bind(*arguments, **keywords).arguments
            except TypeError as error:
                raise TypeError(f"{function.__name__}() {error}") from None
            return function(options.of(**given))

        vars(public)["__signature__"] = signature
        public.__annotations__ = {each.name: each.annotation for each in parameters}
        public.__doc__ = (inspect.getdoc(function) or "").replace("\nReturns\n", f"\n{explained}\n\nReturns\n", 1)
        return public

    return publish


def _parameter(name: str, each: Declared, inherited: bool) -> Parameter:
    return Parameter(
        name,
        Parameter.POSITIONAL_OR_KEYWORD if each.positional else Parameter.KEYWORD_ONLY,
        default=None if inherited or each.kind is tuple else each.default,
        annotation=each.hint.__forward_arg__ if isinstance(each.hint, ForwardRef) else each.hint,
    )


def _explain(name: str, each: Declared) -> str:
    default = f" : default {each.shown_default}" if each.shown_default else ""
    return f"{name}{default}\n" + textwrap.indent(textwrap.fill(each.help, 100), "    ")


def say_chosen(chosen: Mapping[str, object]) -> None:
    """Say in one line what was chosen for the options that were left out, as the user would have typed it."""
    words = []
    for name, value in chosen.items():
        for each in value if isinstance(value, tuple) else [value]:  # A tuple is an option that is repeated.
            words.append(option_name(name))
            if each is not True:
                words.append(f"{each:g}" if isinstance(each, float) else str(each))
    if words:
        log.info(f"Chosen for this study: {shlex.join(words)}")
