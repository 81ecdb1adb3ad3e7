"""What is one image: the rule that finds it under all its spellings.

Each tool names an image in its own way. These are all `beach.jpg`:

    https://example.org/survey/beach.jpg?signature=1f     an address, as in Mechanical Turk
    /data/upload/3/0a1b2c3d-beach.jpg                     an upload to Label Studio
    C:\\survey\\beach.jpg                                   a path
    beach                                                 the name of a file of its marks, as from ImageJ or QuPath

Two spellings *agree* if neither says anything against the other: one may only lack the suffix, or the outer folders.
So `north/1.jpg` and `south/1.jpg` are two images, and so are `1.jpg` and `1.png`. Two names that one file lists are
always two images, and a spelling that could be either of two images is taken for neither.
"""

import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple
from urllib.parse import unquote

# Those of cameras and browsers, telescopes, and microscopes and slide scanners.
_SUFFIX = re.compile(
    r"(\.ome)?\.(png|jpe?g|jfif|gif|bmp|tga|webp|avif|heic|jp2|p[bgpn]m|tiff?|fits?|fts"
    r"|svs|ndpi|mrxs|scn|bif|qptiff|vsi|czi|nd2|lif|lsm|oib|ims|dcm|zarr)$",
    re.IGNORECASE,
)
# Label Studio keeps an upload in its project's folder, and puts eight random digits before the name.
_UPLOAD = re.compile(r"^(.*/)?upload/\d+/([0-9a-f]{8}-)?")
# It serves the files of a local folder under this address.
_LOCAL_FILE = re.compile(r"^.*/data/local-files/?\?d=")
_ADDRESS = re.compile(r"^[a-z][a-z0-9]+://[^/]*", re.IGNORECASE)


class Spelling(NamedTuple):
    """What a name says of its picture's file."""

    folders: tuple[str, ...]
    stem: str
    # With its dot, or blank.
    suffix: str

    @classmethod
    def of(cls, name: str) -> "Spelling":
        path = name
        if _LOCAL_FILE.match(name):
            path = unquote(_LOCAL_FILE.sub("", name))
        elif _UPLOAD.match(name):
            path = unquote(_UPLOAD.sub("", name))
        elif _ADDRESS.match(name):
            path = unquote(_without_signature(_ADDRESS.sub("", name)))
        # macOS writes an accent apart from its letter.
        *folders, file = re.split(r"[/\\]", unicodedata.normalize("NFC", path))
        stem = _SUFFIX.sub("", file)
        return cls(tuple(folder for folder in folders if folder not in ("", ".")), stem, file.removeprefix(stem))

    def agrees_with(self, other: "Spelling") -> bool:
        inner_first = zip(reversed(self.folders), reversed(other.folders), strict=False)
        same_folders = all(own == theirs for own, theirs in inner_first)
        return same_folders and self.has_the_file_name_of(other)

    def has_the_file_name_of(self, other: "Spelling") -> bool:
        suffixes = {self.suffix.lower(), other.suffix.lower()} - {""}
        return self.has_the_stem_of(other) and len(suffixes) <= 1

    def has_the_stem_of(self, other: "Spelling") -> bool:
        return self.stem == other.stem


def _without_signature(path: str) -> str:
    """The query after a picture's name only gives access. Any other query may be what tells the pictures apart."""
    before = path.partition("?")[0]
    return before if _SUFFIX.search(before) else path


def is_picture(name: object) -> bool:
    """Whether this is the name, path or address of a picture."""
    return isinstance(name, str) and bool(Spelling.of(name).suffix)


def name_of_plane(image: str, **positions: int) -> str:
    """Each plane of a stack is an image. A position of 0 is left out, as some tools do not write it.

    >>> name_of_plane("stack", z=20, t=0), name_of_plane("stack", z=0)
    ('stack_z20', 'stack')
    """
    return image + "".join(f"_{axis}{position}" for axis, position in positions.items() if position)


def one_name_each(names_of_files: Iterable[Collection[str]]) -> dict[str, str]:
    """For the files of a folder: the name to give each image that they spell in several ways, by its spellings.

    >>> one_name_each([["/data/upload/1/0a1b2c3d-reef.png", "north/1.png"], ["reef", "south/1.png"]])
    {'/data/upload/1/0a1b2c3d-reef.png': 'reef.png', 'reef': 'reef.png'}
    """
    files_of: defaultdict[str, set[int]] = defaultdict(set)
    for file, names in enumerate(names_of_files):
        for name in names:
            files_of[name].add(file)
    renamed: dict[str, str] = {}
    for spellings in _by_stem(files_of).values():
        for names in _sets_that_agree(spellings):
            files = [file for name in names for file in files_of[name]]
            if len(names) > 1 and len(set(files)) == len(files):
                renamed |= dict.fromkeys(names, _fullest(names, spellings))
    return renamed


def _by_stem(names: Iterable[str]) -> dict[str, dict[str, Spelling]]:
    found: defaultdict[str, dict[str, Spelling]] = defaultdict(dict)
    for name in names:
        spelling = Spelling.of(name)
        found[spelling.stem][name] = spelling
    return found


def _sets_that_agree(spellings: dict[str, Spelling]) -> list[list[str]]:
    """The sets of names that agree with each other, and with no further name."""
    if len(spellings) == 1:
        return []
    index = _Index(spellings)
    sets: defaultdict[frozenset[str], list[str]] = defaultdict(list)
    for name, spelling in spellings.items():
        sets[frozenset(index.find(spelling, Spelling.agrees_with))].append(name)
    return [names for agreeing, names in sets.items() if len(names) == len(agreeing)]


def _fullest(names: list[str], spellings: dict[str, Spelling]) -> str:
    """The spelling that says the most."""
    name = max(sorted(names), key=lambda name: (bool(spellings[name].suffix), len(spellings[name].folders)))
    return plain_name(name)


def plain_name(name: str) -> str:
    """Without the folder and the random digits of an upload to Label Studio."""
    return _UPLOAD.sub("", name)


_Test = Callable[[Spelling, Spelling], bool]


class _Index:
    """Names by their stem and innermost folder, since every site of a survey may have an `IMG_0001.JPG`."""

    def __init__(self, spellings: dict[str, Spelling]) -> None:
        self._spellings = spellings
        self._names: defaultdict[str, defaultdict[tuple[str, ...], list[str]]] = defaultdict(lambda: defaultdict(list))
        for name, spelling in spellings.items():
            self._names[spelling.stem][spelling.folders[-1:]].append(name)

    def find(self, spelling: Spelling, test: _Test) -> list[str]:
        by_folder = self._names[spelling.stem]
        candidates: Iterable[str] = itertools.chain.from_iterable(by_folder.values())
        if spelling.folders and test is Spelling.agrees_with:
            candidates = [*by_folder[spelling.folders[-1:]], *by_folder[()]]
        return [name for name in candidates if test(spelling, self._spellings[name])]


def matches(names: Collection[str], others: Collection[str]) -> dict[str, str]:
    """For each of `names` that is also among the `others`, its spelling there. No two get the same.

    The others are another table's images, or a folder's pictures. If no spelling agrees with any of them, they were
    moved or converted as a whole. Then the file's name alone decides or, failing that, its stem.

    >>> matches(["beach", "1.jpg"], ["https://example.org/beach.jpg", "north/1.jpg", "south/1.jpg"])
    {'beach': 'https://example.org/beach.jpg'}
    """
    known = set(others)
    found = {name: name for name in names if name in known}
    rest = {name: Spelling.of(name) for name in names if name not in known}
    if not rest:
        return found
    index = _Index({name: Spelling.of(name) for name in others if name not in found})
    for test in (Spelling.agrees_with, Spelling.has_the_file_name_of, Spelling.has_the_stem_of):
        found |= _one_to_one({name: index.find(spelling, test) for name, spelling in rest.items()})
        if found:
            break
    return found


def _one_to_one(candidates: dict[str, list[str]]) -> dict[str, str]:
    """The names that have one candidate, which no other name has."""
    claims: defaultdict[str, int] = defaultdict(int)
    for other in itertools.chain.from_iterable(candidates.values()):
        claims[other] += 1
    return {name: own[0] for name, own in candidates.items() if len(own) == 1 and claims[own[0]] == 1}
