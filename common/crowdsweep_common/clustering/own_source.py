"""Which files make up a user's module, and a digest of them that any edit changes."""

import ast
import hashlib
import importlib.metadata
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType

HASH_LENGTH = 12


def digest_of_module(module: ModuleType) -> str:
    """Of the package's version, and the source of the module and of its neighbours, which it may well call."""
    version = _version_of(module.__name__.partition(".")[0])
    digest = hashlib.sha256(version.encode())
    for name, file in sorted(_source_files(module).items()):
        digest.update(name.encode())
        digest.update(file.read_bytes().replace(b"\r\n", b"\n"))  # Git changes these from one system to another.
    return f"{version}+{digest.hexdigest()[:HASH_LENGTH]}".removeprefix("+")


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
    files = {first.stem: first}
    unread = [first]
    while unread:
        for name in _imported_by(unread.pop()):
            place = first.parent / name
            is_package = (place / "__init__.py").is_file()
            found = _files_under(place) if is_package else {name: place.with_suffix(".py")}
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
