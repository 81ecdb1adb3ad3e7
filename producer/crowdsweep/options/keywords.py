"""A verb's Python keywords, and their documentation, from its declared options."""

import inspect
import textwrap
from collections.abc import Callable
from functools import wraps
from inspect import Parameter
from typing import Any, ForwardRef, ParamSpec, TypeVar, cast

from crowdsweep.options.declaring import Declared, Options, declared_in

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
