"""The bytes that carry a study to a folder or a worker: an .npz archive of plain arrays, with its text as JSON.

What a study lacks is left out of the archive and of the hash. So an archive of format 1, which has only
positions, users and groups, is also one of format 2, under the same hash.
"""

import hashlib
import io
import json
from dataclasses import replace
from typing import Any

import numpy as np

from crowdsweep_common.shapes.point import POINT
from crowdsweep_common.shapes.registry import SHAPES
from crowdsweep_common.study.marks import Marks, Viewers
from crowdsweep_common.study.study import LEARNED, Fitted, Study

_TABLES = ("volunteers", "experts")


class DamagedStudyError(ValueError):
    """Stored bytes are not the study that they should be."""


def _tables(study: Study) -> list[tuple[str, Marks]]:
    return list(zip(_TABLES, (study.volunteers, study.experts), strict=True))


def _optional_parts(study: Study) -> tuple[dict[str, Any], dict[str, Any]]:
    """The text and the arrays that only some studies have."""
    text: dict[str, Any] = {}
    arrays: dict[str, Any] = {} if study.counts is None else {"counts": np.asarray(study.counts, "<i8")}
    if study.turns is not None:
        arrays["turns"] = np.asarray(study.turns, "<i8")
    for table, marks in _tables(study):
        if marks.shape != POINT:
            text[f"{table}_shape"] = marks.shape.name
        if marks.user_names:
            text[f"{table}_user_names"] = marks.user_names
        if marks.classes is not None:
            text[f"{table}_class_names"] = marks.class_names
            arrays[f"{table}_classes"] = np.asarray(marks.classes, "<i4")
        if marks.scores is not None:
            arrays[f"{table}_scores"] = np.asarray(marks.scores, "<f8")
        if marks.frames is not None:
            arrays[f"{table}_frames"] = np.asarray(marks.frames, "<i4")
        if marks.viewers.counts.any():
            arrays[f"{table}_viewer_starts"] = np.asarray(marks.viewers.starts, "<i8")
            arrays[f"{table}_viewer_users"] = np.asarray(marks.viewers.users, "<i4")
            arrays[f"{table}_viewer_counts"] = np.asarray(marks.viewers.counts, "<i8")
    return text, arrays | (study.fitted.arrays() if study.fitted else {})


def hash_study(study: Study, **further_arrays: Any) -> str:
    parts: list[Any] = [study.volunteers.content_hash, study.experts.content_hash, study.groups]
    text, arrays = _optional_parts(study)
    arrays |= further_arrays
    optional = text | {name: hashlib.sha256(array.tobytes()).hexdigest() for name, array in arrays.items()}
    return hashlib.sha256(json.dumps(parts + sorted(optional.items())).encode()).hexdigest()


def encode_study(study: Study) -> bytes:
    text, arrays = _optional_parts(study)
    text["groups"] = study.groups
    for table, marks in _tables(study):
        text[table] = marks.names
        arrays |= {
            f"{table}_starts": marks.starts,
            f"{table}_xy": marks.shape.packed(marks.geometry),
            f"{table}_users": marks.users,
        }
    archive = io.BytesIO()
    np.savez(archive, text=np.frombuffer(json.dumps(text).encode(), np.uint8), **arrays)
    return archive.getvalue()


def decode_study(stored: bytes, study_hash: str) -> Study:
    try:
        with np.load(io.BytesIO(stored), allow_pickle=False) as archive:
            arrays = dict(archive)
        text = json.loads(arrays["text"].tobytes())
        volunteers, experts = (_decode_marks(table, text, arrays) for table in _TABLES)
        study = Study(volunteers, experts, tuple(text["groups"]), arrays.get("counts"), turns=arrays.get("turns"))
        learned = {name: array for name, array in arrays.items() if LEARNED in name}
        if hash_study(study, **learned) == study_hash:
            return replace(study, fitted=Fitted.restored(learned))
    except MemoryError:
        raise
    except Exception as error:  # One flipped bit can raise nearly anything, from zipfile, zlib or NumPy's parser.
        raise DamagedStudyError("it is not an archive of marks") from error
    raise DamagedStudyError("its hash is wrong")


def _decode_marks(table: str, text: dict[str, Any], arrays: dict[str, Any]) -> Marks:
    names, shape = tuple(text[table]), SHAPES[text.get(f"{table}_shape", POINT.name)]
    viewers = Viewers.unknown(len(names))
    if f"{table}_viewer_counts" in arrays:
        viewers = Viewers(*(arrays[f"{table}_viewer_{part}"] for part in ("starts", "users", "counts")))
    return Marks(
        names=names,
        starts=arrays[f"{table}_starts"],
        geometry=shape.unpacked(arrays[f"{table}_xy"]),
        users=arrays[f"{table}_users"],
        viewers=viewers,
        shape=shape,
        classes=arrays.get(f"{table}_classes"),
        user_names=tuple(text.get(f"{table}_user_names", ())),
        class_names=tuple(text.get(f"{table}_class_names", ())),
        scores=arrays.get(f"{table}_scores"),
        frames=arrays.get(f"{table}_frames"),
    )
