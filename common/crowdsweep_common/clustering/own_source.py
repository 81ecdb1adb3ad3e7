"""Which files make up a user's module, and a digest of them that any edit changes."""

import ast
import hashlib
import importlib.metadata
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import SourceFileLoader
from itertools import product
from pathlib import Path
from types import CodeType, ModuleType

import psutil

HASH_LENGTH = 12


def digest_of_module(module: ModuleType) -> str:
    """Of the package's version, and the source of the module and of its neighbours, which it may well call."""
    version = _version_of(module.__name__.partition(".")[0])
    digest = hashlib.sha256(version.encode())
    for name, file in sorted(_source_files(module).items()):
        digest.update(name.encode())
        digest.update(file.read_bytes().replace(b"\r\n", b"\n"))  # Git changes these from one system to another.
    return f"{version}+{digest.hexdigest()[:HASH_LENGTH]}".removeprefix("+")


def outdated_modules(module: ModuleType) -> list[str]:
    """The names of it and its helpers, if Python runs a function of theirs that their file no longer has."""
    started = psutil.Process().create_time()
    edited = {str(file) for file in _source_files(module).values() if file.stat().st_mtime > started}
    if not edited:
        return []
    names = []
    for name, each in list(sys.modules.items()):
        loader = inspect.getattr_static(each, "__loader__", None)  # Asking a lazy module would load it.
        if type(loader) is SourceFileLoader and loader.path in edited and not _is_as_its_file(each, loader.path):
            names.append(name)
    return names


def _is_as_its_file(module: ModuleType, file: str) -> bool:
    try:
        in_file = set(_code_within(compile(Path(file).read_bytes(), file, "exec", dont_inherit=True)))
    except SyntaxError:
        return False
    classes = filter(inspect.isclass, vars(module).values())
    members = [member for owner in (module, *classes) for member in vars(owner).values()]
    running = [function.__code__ for function in members if inspect.isfunction(function)]
    return all(code in in_file for code in running if code.co_filename == file)


def _code_within(code: CodeType) -> Iterator[CodeType]:
    for inner in filter(inspect.iscode, code.co_consts):
        yield inner
        yield from _code_within(inner)


def _source_files(module: ModuleType) -> dict[str, Path]:
    """The Python files of the innermost package that holds a module or, for a lone one, it and those that it uses."""
    if module.__package__:
        files: dict[str, Path] = {}
        for folder in sys.modules[module.__package__].__path__:
            files |= _files_under(Path(folder))
        return files
    file = Path(getattr(module, "__file__", None) or "")
    if not file.is_file():
        return {}
    is_installed = file.parent.name in ("site-packages", "dist-packages")
    if is_installed or file.suffix != ".py":
        return {module.__name__: file}
    return _with_neighbours(file)


def _files_under(folder: Path) -> dict[str, Path]:
    files = {}
    for file in folder.rglob("*.py"):
        words = file.relative_to(folder).with_suffix("").parts
        if all(word.isidentifier() for word in words):  # An editor's backups are not.
            files[".".join([folder.name, *words])] = file
    return files


def _with_neighbours(first: Path) -> dict[str, Path]:
    """A file, and the modules and packages in its folder that it imports, directly or through each other."""
    # A subfolder such as lib may have been put on the path.
    subfolders = [place for entry in sys.path if (place := Path(entry).resolve()).parent == first.parent.resolve()]
    folders = [first.parent, *subfolders]
    files = {first.stem: first}
    unread = [first]
    while unread:
        for name, folder in product(_imported_by(unread.pop()), folders):
            # Any folder is a package, even without an __init__.py.
            found = _files_under(folder / name) | {name: folder / f"{name}.py"}
            new = {key: file for key, file in found.items() if key not in files and file.is_file()}
            files |= new
            unread += new.values()
    return files


def _imported_by(file: Path) -> Iterator[str]:
    """The top-level names in its import statements, those inside functions too."""
    with suppress(SyntaxError):  # Python will say so, if it ever runs that file.
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module.partition(".")[0]


def _version_of(package: str) -> str:
    version = getattr(sys.modules[package], "__version__", None)
    if version is None:
        return " ".join(sorted({importlib.metadata.version(name) for name in _distributions().get(package, ())}))
    return str(version)


@cache
def _distributions() -> dict[str, list[str]]:
    return dict(importlib.metadata.packages_distributions())
