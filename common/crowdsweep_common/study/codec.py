"""The bytes that carry a study to a folder or a worker: an .npz archive of plain arrays, with its text as JSON.

What a study lacks is left out of the archive and of the hash. So an archive of format 1, which has only
positions, users and groups, is also one of format 2, under the same hash. That hash is taken of JSON as Python's own
`json` spells it, so no other encoder may be used here.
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


class DamagedStudyError(ValueError):
    """Stored bytes are not the study that they should be."""


def hash_study(study: Study, **further_arrays: Any) -> str:
    """The name under which a study is stored and sent. It covers all that the archive holds."""
    optional, arrays = _optional_parts(study)
    for name, array in (arrays | further_arrays).items():
        optional[name] = hashlib.sha256(array.ravel().data).hexdigest()
    parts = [study.volunteers.content_hash, study.experts.content_hash, study.groups, *sorted(optional.items())]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def encode_study(study: Study) -> bytes:
    text, arrays = _optional_parts(study)
    text["groups"] = study.groups
    for table, marks in _tables(study).items():
        text[table] = marks.names
        arrays[f"{table}_starts"] = marks.starts
        arrays[f"{table}_xy"] = marks.shape.packed(marks.geometry)
        arrays[f"{table}_users"] = marks.users
    archive = io.BytesIO()
    np.savez(archive, text=np.frombuffer(json.dumps(text).encode(), np.uint8), **arrays)
    return archive.getvalue()


def decode_study(stored: bytes, study_hash: str) -> Study:
    """Raises DamagedStudyError unless the bytes are the very study that has this hash."""
    try:
        with np.load(io.BytesIO(stored), allow_pickle=False) as archive:
            arrays = dict(archive)
        text = json.loads(arrays["text"].tobytes())
        study = Study(
            volunteers=_decode_marks("volunteers", text, arrays),
            experts=_decode_marks("experts", text, arrays),
            groups=tuple(text["groups"]),
            counts=arrays.get("counts"),
            turns=arrays.get("turns"),
        )
        # What an earlier release learned is part of the hash, even if this one cannot restore it.
        learned = {name: array for name, array in arrays.items() if LEARNED in name}
        if hash_study(study, **learned) == study_hash:
            return replace(study, fitted=Fitted.restored(learned))
    except MemoryError:
        raise
    except Exception as error:  # One flipped bit can raise nearly anything, from zipfile, zlib or NumPy's parser.
        raise DamagedStudyError("it is not an archive of marks") from error
    raise DamagedStudyError("its hash is wrong")


def _tables(study: Study) -> dict[str, Marks]:
    return {"volunteers": study.volunteers, "experts": study.experts}


def _optional_parts(study: Study) -> tuple[dict[str, Any], dict[str, Any]]:
    """The text and the arrays that only some studies have."""
    text: dict[str, Any] = {}
    arrays: dict[str, Any] = {}
    if study.counts is not None:
        arrays["counts"] = np.asarray(study.counts, "<i8")
    if study.turns is not None:
        arrays["turns"] = np.asarray(study.turns, "<i8")
    for table, marks in _tables(study).items():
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
    if study.fitted:
        arrays |= study.fitted.arrays()
    return text, arrays


def _decode_marks(table: str, text: dict[str, Any], arrays: dict[str, Any]) -> Marks:
    names = tuple(text[table])
    shape = SHAPES[text.get(f"{table}_shape", POINT.name)]
    if f"{table}_viewer_counts" in arrays:
        viewers = Viewers(
            starts=arrays[f"{table}_viewer_starts"],
            users=arrays[f"{table}_viewer_users"],
            counts=arrays[f"{table}_viewer_counts"],
        )
    else:
        viewers = Viewers.unknown(len(names))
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
