"""Finding the estimator or function that a user names, and telling one state of its code from another.

A folder and a task hold only its name, MODULE:NAME, and a digest of its code. Neither ever makes a process import
anything: a module is imported only when the user of this process names it, in --algorithm or --include.
"""

import hashlib
import importlib
import importlib.util
import inspect
import pickle
import sys
import traceback
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from crowdsweep_common.clustering.own_source import HASH_LENGTH, digest_of_module, outdated_modules
from crowdsweep_common.errors import InputError

# The modules that a worker includes, with commas between them.
INCLUDE_VARIABLE = "CROWDSWEEP_INCLUDE"
_NEEDS_NO_INCLUDE = "sklearn.cluster"


@dataclass(frozen=True)
class OwnCode:
    """A user's own algorithm, ready to be called."""

    name: str
    # A hash of its source, after its package's version if there is one, as in 1.8.0+3f2a9c01b7de.
    digest: str
    # A class or an object with `fit_predict`, or else a function of one image's marks.
    target: Any


class _Included(NamedTuple):
    module: ModuleType
    digest: str
    # Python gives a module a new one whenever it runs its source again.
    spec: object


_included: dict[str, _Included] = {}
# What cannot be imported by its name, such as a lambda. It goes by its digest.
_given_in_python: dict[str, OwnCode] = {}


def is_own(algorithm: str) -> bool:
    return ":" in algorithm


def module_of(algorithm: str) -> str:
    return algorithm.partition(":")[0]


def is_importable(algorithm: str) -> bool:
    """Whether another process could find it by this name."""
    module, _, attribute = algorithm.partition(":")
    return module != "__main__" and all(word.isidentifier() for word in (*module.split("."), attribute))


def require_importable(algorithm: str) -> None:
    """Workers are never sent code."""
    if is_own(algorithm) and not is_importable(algorithm):
        raise InputError(
            f"A fleet cannot run {algorithm}, which exists only in the Python session that made it. Define it at the "
            "top level of a file, such as mylab.py, give it as 'mylab:NAME', and start the workers with "
            "--include mylab. Or sweep without a broker."
        )


def include_flags(algorithm: str) -> list[str]:
    """What a command needs, to run the algorithm that a folder names."""
    if is_own(algorithm) and module_of(algorithm) != _NEEDS_NO_INCLUDE:
        return ["--include", module_of(algorithm)]
    return []


def load(algorithm: object) -> OwnCode:
    """What the user has given as the algorithm: MODULE:NAME, or the estimator or function itself."""
    name = algorithm if isinstance(algorithm, str) else _name_of(algorithm)
    if is_importable(name):
        include(module_of(name))
        return _from_module(name)
    if isinstance(algorithm, str):
        raise InputError(f"Your own --algorithm must be MODULE:NAME, as in mylab:merge for mylab.py; got {name!r}.")
    code = OwnCode(name, _digest_of_object(algorithm), _checked(name, algorithm))
    _given_in_python[code.digest] = code
    return code


def present(name: str, digest: str | None) -> OwnCode:
    """The algorithm that a folder or a task names, as this process has it now. Its digest may be another."""
    if not is_importable(name):
        if digest in _given_in_python:
            return _given_in_python[digest]
        raise InputError(
            f"{name} existed only in the Python session that swept it. Give it again as `algorithm`, "
            "with its setting as `axes`."
        )
    module = module_of(name)
    if module == _NEEDS_NO_INCLUDE and module not in _included:
        include(module)
    if module not in _included:
        raise InputError(f"{name} is your own code, which is imported only if you say so. Give --include {module}.")
    return _from_module(name)


def find(name: str, digest: str | None) -> OwnCode:
    """Exactly the code that a folder or a task names."""
    code = present(name, digest)
    if code.digest != digest:
        raise InputError(
            f"{module_of(name)} is other code here ({in_words(code.digest)}) than the sweep began with "
            f"({in_words(digest or 'unknown')}). Bring back that code, or run the sweep again with this."
        )
    return code


def objection_to(name: str, digest: str | None) -> str | None:
    """Why a worker cannot run this code, and the remedy. None if it can."""
    module = module_of(name)
    if module not in (*_included, _NEEDS_NO_INCLUDE):
        return f"it lacks the module {module}. Start it with --include {module}"
    try:
        own_digest = present(name, digest).digest
    except InputError as error:
        return f"it has other code. {error} Give it the same files, and start it again"
    if own_digest != digest:
        return (
            f"it has other code for {module} ({in_words(own_digest)}, not {in_words(digest or 'unknown')}). "
            "Give it the same files, and start it again"
        )
    return None


def pack(code: OwnCode) -> bytes:
    """For a child of this process, and never for a queue or a folder: unpacking runs code."""
    import cloudpickle

    return bytes(cloudpickle.dumps(code))


def unpack(packed: bytes) -> None:
    code: OwnCode = pickle.loads(packed)
    if is_importable(code.name):
        include(module_of(code.name))
    else:
        _given_in_python[code.digest] = code


# Modules


def include_all(names: Iterable[str]) -> None:
    """The modules of --include. As for Celery's worker, commas may stand between them."""
    for name in ",".join(names).replace(",", " ").split():
        include(name)


def include(name: str) -> None:
    """Import a module that the user has named, and allow its algorithms to run in this process."""
    module = _import(name)
    digest = digest_of_module(module)
    earlier = _included.get(name)
    if earlier and earlier.spec is module.__spec__ and earlier.digest != digest:
        raise _edited_since_import(name)
    # A notebook may have imported it long before it first gives it to us.
    if outdated := outdated_modules(module):
        raise _edited_since_import(outdated[0])
    _included[name] = _Included(module, digest, module.__spec__)


def _edited_since_import(name: str) -> InputError:
    return InputError(
        f"The files of {name} have changed since it was imported, so Python still runs its old code. "
        f"Start Python again, or call importlib.reload({name})."
    )


def _import(name: str) -> ModuleType:
    if name == "__main__" or name.endswith(".py") or not all(word.isidentifier() for word in name.split(".")):
        raise InputError(f"{name!r} is not a module's name. For the file mylab.py, that is mylab.")
    package = name.partition(".")[0]
    importlib.invalidate_caches()
    if package not in sys.modules and not importlib.util.find_spec(package) and str(Path.cwd()) not in sys.path:
        # Last, so that no other file there, such as numbers.py, is taken for a library.
        sys.path.append(str(Path.cwd()))
    try:
        return importlib.import_module(name)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise InputError(
                f"There is no module {name}: it is not installed, in the working directory, or on PYTHONPATH."
            ) from None
        raise InputError(f"Importing {name} failed.\n{traceback_of(error)}") from error


def traceback_of(error: BaseException) -> str:
    """As Python would print it, but from where the user's code begins."""
    report = traceback.TracebackException.from_exception(error)
    ours = (str(Path(__file__).parent), "<frozen importlib", importlib.__file__)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(ours)]
    return "".join(report.format()).rstrip()


def _from_module(name: str) -> OwnCode:
    module_name, _, attribute = name.partition(":")
    module, digest, _ = _included[module_name]
    if not hasattr(module, attribute):
        raise InputError(f"{module_name} has no {attribute}. It was read from {getattr(module, '__file__', 'Python')}.")
    target = getattr(module, attribute)
    if inspect.isclass(target) or inspect.isroutine(target):
        # The digest would miss its code, and a task could call whatever the module happens to import.
        home = str(getattr(target, "__module__", None))
        if home.partition(".")[0] != module_name.partition(".")[0]:
            raise InputError(f"{module_name} only imports {attribute}. Name it where it belongs: {_name_of(target)}.")
    return OwnCode(name, digest, _checked(name, target))


def _checked(name: str, target: Any) -> Any:
    is_function = callable(target) and not inspect.isclass(target)
    if not (is_function or hasattr(target, "fit_predict")):
        raise InputError(f"{name} is neither an estimator with fit_predict, nor a function (marks, **axes) -> labels.")
    return target


def _name_of(target: Any) -> str:
    """MODULE:NAME, if that leads to this very object. Otherwise a name for people, which `is_importable` refuses."""
    described = target if hasattr(target, "__qualname__") else type(target)
    module = str(described.__module__)
    attribute = described.__qualname__.rpartition(".")[2]

    def is_found_in(module: str) -> bool:
        return getattr(sys.modules.get(module), attribute, None) is target

    # As users know it: sklearn.cluster, and not sklearn.cluster._optics.
    while "._" in module and is_found_in(module.rpartition(".")[0]):
        module = module.rpartition(".")[0]
    if is_found_in(module):
        return f"{module}:{attribute}"
    return f"{module}:<{attribute.strip('<>')}>"


# Digests


def as_number(digest: str) -> int:
    """For the version under which a journal keeps this code's rows."""
    return int(digest[-HASH_LENGTH:], 16)


def in_words(digest: str) -> str:
    version, _, source = digest.rpartition("+")
    if version:
        return f"version {version}, source hash {source}"
    return f"source hash {source}"


def _digest_of_object(target: Any) -> str:
    """Of its code and the values that it uses, and of the module that it comes from."""
    import cloudpickle

    try:
        digest = hashlib.sha256(cloudpickle.dumps(target))
    except Exception as error:
        raise InputError(
            f"{_name_of(target)} cannot be copied to other processes ({error}). Define it at the top level of a file."
        ) from error
    inner = getattr(target, "func", target)  # That of a functools.partial.
    module = sys.modules.get(getattr(inner, "__module__", ""))
    if module and module.__name__ != "__main__":
        digest.update(digest_of_module(module).encode())
    return digest.hexdigest()[:HASH_LENGTH]
